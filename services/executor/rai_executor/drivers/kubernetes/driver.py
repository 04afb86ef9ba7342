"""Kubernetes behind the port."""

import contextlib
import dataclasses
import shutil
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Sequence, Set
from functools import partial
from typing import Any, NoReturn, Self

from rai_executor.drivers import Health, Image, Notify, OnPending, RegistryAuth, SandboxConfig, VolumeCaching, registry
from rai_executor.drivers.data_sets import refuse_overlaps
from rai_executor.drivers.kubernetes.api import Api
from rai_executor.drivers.kubernetes.cluster import Cluster
from rai_executor.drivers.kubernetes.helper import commands
from rai_executor.drivers.kubernetes.images import reference_of, reference_to
from rai_executor.drivers.kubernetes.network.interface import InterfaceIsolation
from rai_executor.drivers.kubernetes.network.job_networks import JobNetworks
from rai_executor.drivers.kubernetes.network.policy import PolicyIsolation
from rai_executor.drivers.kubernetes.pods import labels, status
from rai_executor.drivers.kubernetes.pods.manifest import Manifests
from rai_executor.drivers.kubernetes.pods.pod import Pods
from rai_executor.drivers.kubernetes.requirements import check_access, largest_job, refusal_of, smallest_job
from rai_executor.drivers.kubernetes.sandbox import PodSandbox
from rai_executor.drivers.kubernetes.shapes import Shapes
from rai_executor.drivers.warm_pool import WarmPool
from rai_executor.work_directory import WorkDirectory
from rai_shared.errors import Unavailable
from rai_shared.loops import every
from rai_shared.models.fleet import Machine, Pool, SharedImage
from rai_shared.models.messages import AttemptId
from rai_shared.models.output import Kind
from rai_shared.settings import Settings
from rai_shared.units import MINUTE

_JOBS_IN_FLIGHT = 500
_WARM_PODS = 4
_TIME_TO_ADOPT = 10  # seconds, for a boot that has come at the very end of its lease


class KubernetesDriver:
    image_building = None  # it takes a privileged pod
    image_import = None  # its nodes only pull
    takes_published_images = False
    image_names: Set[str] = frozenset()  # which node has what is the cluster's matter

    def __init__(self, settings: Settings, api: Api, directory: WorkDirectory) -> None:
        self._settings, self._api = settings, api
        self._pods, manifests = Pods(api, directory.name), Manifests(settings, directory.name)
        self._sandboxes: dict[AttemptId, PodSandbox] = {}
        self._policy = PolicyIsolation(self._pods, manifests) if settings.kubernetes_isolation == "policy" else None
        self.isolation = self._policy or InterfaceIsolation()
        policies = self._policy.policies if self._policy else None
        self.multi_node = JobNetworks(api, directory.name, policies, self._sandboxes) if policies else None
        shapes = Shapes(api, settings.kubernetes_shapes)
        self._cluster = Cluster(self._pods, manifests, self.isolation, shapes, directory.folder)
        warm_pods = _WARM_PODS if settings.pool_size is None else settings.pool_size
        self._warm = WarmPool(partial(PodSandbox, self._cluster), warm_pods, settings.keep_pool)
        if shared := settings.kubernetes_cache_folder:
            self.volume_caching = VolumeCaching(shared / directory.name)
        else:
            self.volume_caching = VolumeCaching(directory.folder / "volumes", settings.kubernetes_max_copy)
        self.refusal: str | None = None

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, settings: Settings, directory: WorkDirectory) -> AsyncIterator[Self]:
        async with Api.connect(settings.kubernetes_namespace) as api:
            driver = cls(settings, api, directory)
            await check_access(api, settings)
            await driver._pods.informer.load()
            await driver._cluster.shapes.load()
            await driver.try_admission()
            if driver._policy:
                await driver._policy.prepare()
            yield driver

    @property
    def machine(self) -> Machine:
        return Machine(
            host=f"{self._api.server}/{self._api.namespace}",
            architecture="any",
            cores=0,
            memory=0,
            slots=self._settings.slots or _JOBS_IN_FLIGHT,
            labels=self._settings.labels,
            pool=Pool(engine="kubernetes", shapes=self._cluster.shapes.known),
        )

    async def health(self) -> Health:
        if outage := self._pods.informer.trouble:
            raise Unavailable(outage)
        return Health(shutil.disk_usage(self._cluster.scratch).free, trouble=self.refusal or self.isolation.trouble)

    def background_tasks(self) -> Sequence[Coroutine[Any, Any, NoReturn]]:
        watches = [informer.run() for informer in (self._pods.informer, self._cluster.shapes.informer) if informer]
        sweeps = [every(10, owner.sweep) for owner in (self._pods, self.multi_node) if owner]
        return *watches, *sweeps, every(MINUTE / 4, self.try_admission), *self.isolation.background_tasks()

    async def try_admission(self) -> None:
        """So that Pod Security or a faulty template stops the executor, and not each job."""
        self.refusal = await refusal_of(smallest_job(self._settings), self._api, self._cluster.manifests)

    async def refusal_of_the_largest_job(self) -> str | None:
        return await refusal_of(largest_job(self._settings), self._api, self._cluster.manifests)

    # Images

    async def image(self, name: str, notify: Notify, auth: RegistryAuth | None = None) -> Image:
        return reference_to(name, auth, self._settings.kubernetes_always_pull)

    async def with_command(self, image: Image, notify: Notify) -> Image:
        try:
            program = await registry.program_of(image.id, reference_of(image).auth)
        except registry.Unreadable as cause:
            notify(f"The image's ENTRYPOINT and CMD are not known ({cause}), so the job runs without them.", Kind.NOTE)
            return image
        return dataclasses.replace(image, entrypoint=program.entrypoint or (), command=program.command or ())

    async def share_image(self, image: SharedImage, exported: Callable[[], AsyncIterable[bytes]]) -> None:
        """Each node pulls it for its first job."""
        if image.image_id:
            raise Unavailable("a cluster takes images only from a registry")

    # Sandboxes

    async def create(
        self, attempt: AttemptId, config: SandboxConfig, notify: Notify, on_pending: OnPending
    ) -> PodSandbox:
        refuse_overlaps(config.mounts, (f"/data/{name}" for name in self._settings.kubernetes_datasets))
        if config.needs.exclusive:
            notify("In this cluster, a whole machine is one with no other job. Other pods may be there.", Kind.NOTE)
            self._warm.clear()
        self._sandboxes[attempt] = sandbox = self._warm.take(config) or PodSandbox(self._cluster, config)
        if sandbox.is_taken:
            await sandbox.pod.relabel(labels.of_attempt(attempt))
        else:
            await sandbox.create(attempt, notify, partial(self._make_room, sandbox, on_pending))
        return sandbox

    async def destroy(self, attempt: AttemptId, on_gpus_free: Callable[[], None] = lambda: None) -> None:
        on_gpus_free()  # the cluster counts them
        if sandbox := self._sandboxes.pop(attempt, None):
            await sandbox.destroy()
        if self.multi_node:
            await self.multi_node.remove_network(attempt)

    def prewarm(self, config: SandboxConfig) -> None:
        holds_too_much = config.needs.exclusive or (config.gpu_count and not self._settings.kubernetes_warm_gpus)
        if not (holds_too_much or reference_of(config.image).auth or self._is_short_of_room()):
            self._warm.add(config)

    def discard_warm(self) -> None:
        self._warm.clear()

    async def close(self) -> None:
        await self._warm.close()

    def _make_room(self, sandbox: PodSandbox, on_pending: OnPending, reason: str) -> None:
        if sandbox.pod.waits_for_room:
            self._warm.clear()
        on_pending(reason)

    def _is_short_of_room(self) -> bool:
        return any(sandbox.pod.waits_for_room for sandbox in self._sandboxes.values())

    # Adoption

    @property
    def adoption(self) -> Self:
        return self

    @property
    def lease(self) -> float:
        return self._pods.helper_lease - _TIME_TO_ADOPT

    @lease.setter
    def lease(self, seconds: float) -> None:
        self._pods.helper_lease = seconds + _TIME_TO_ADOPT

    async def adopt(self, attempt: AttemptId, config: SandboxConfig) -> tuple[PodSandbox, float] | None:
        for pod in self._pods.left_by_an_earlier_boot(
            labels.of_attempt(attempt) | {labels.HELPER_VERSION: commands.VERSION}
        ):
            if pod["status"].get("phase") == "Running" and not status.loss(pod):
                self._sandboxes[attempt] = sandbox = PodSandbox(self._cluster, config, pod["metadata"]["name"])
                if began := await sandbox.adopt():
                    return sandbox, began
                await self.destroy(attempt)
        return None

"""Slurm behind the port."""

import asyncio
import contextlib
import dataclasses
import platform
import shutil
import time
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Iterator,
    Mapping,
    Sequence,
    Set,
)
from typing import Any, NoReturn, Self

from rai_executor.drivers import Health, Image, Notify, OnPending, RegistryAuth, SandboxConfig, VolumeCaching
from rai_executor.drivers.data_sets import refuse_overlaps
from rai_executor.drivers.slurm import commands
from rai_executor.drivers.slurm.apptainer import Apptainer
from rai_executor.drivers.slurm.canary import Canary
from rai_executor.drivers.slurm.images import Images, sif_of
from rai_executor.drivers.slurm.node.job_folder import JobFolder
from rai_executor.drivers.slurm.sandbox import BatchSandbox
from rai_executor.drivers.slurm.site import Site
from rai_executor.work_directory import WorkDirectory
from rai_shared.errors import Misconfigured, Unavailable
from rai_shared.loops import every
from rai_shared.models.fleet import Machine, Pool, SharedImage
from rai_shared.models.hardware import architecture_named
from rai_shared.models.messages import AttemptId
from rai_shared.models.output import Kind
from rai_shared.settings import Settings
from rai_shared.units import MINUTE

_JOBS_IN_FLIGHT = 100


class SlurmDriver:
    image_building = None  # a Dockerfile's steps need real root
    multi_node = None  # nodes could reach each other only over the cluster's own network
    takes_published_images = True
    image_names: Set[str] = frozenset()

    def __init__(self, site: Site, apptainer: Apptainer, configuration: Mapping[str, str]) -> None:
        self._site, self._settings = site, site.settings
        self.apptainer, self.configuration = apptainer, configuration
        self._images = Images(site.settings, apptainer, site.folder / "images", architecture_named(platform.machine()))
        self.image_import = self._images
        self._sandboxes: dict[AttemptId, BatchSandbox] = {}
        self.volume_caching = VolumeCaching(site.folder / "volumes")
        self.canary = Canary(site, self._images)
        site.jobs_folder.mkdir(exist_ok=True)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, settings: Settings, directory: WorkDirectory) -> AsyncIterator[Self]:
        if not shutil.which("sbatch"):
            raise Misconfigured("Slurm's sbatch is not on the PATH. Run this on a login node of the cluster.")
        apptainer = await Apptainer.find(settings)
        yield cls(await Site.of(settings, directory), apptainer, await commands.configuration())

    @property
    def machine(self) -> Machine:
        partition, settings = self._site.partition, self._settings
        return Machine(
            host=f"{self.configuration.get('ClusterName')}/{partition.name}",
            architecture=architecture_named(platform.machine()),
            cores=0,
            memory=0,
            slots=settings.slots or _JOBS_IN_FLIGHT,
            labels=settings.labels,
            pool=Pool(
                engine="slurm",
                shapes=partition.shapes,
                max_pending=settings.slurm_max_pending,
                max_time=partition.max_time,
            ),
        )

    async def health(self) -> Health:
        if outage := self._site.queue.trouble:
            raise Unavailable(outage)
        with _as_an_outage():
            usage = await asyncio.to_thread(shutil.disk_usage, self._site.folder)
        return Health(usage.free, trouble=self.canary.trouble)

    def background_tasks(self) -> Sequence[Coroutine[Any, Any, NoReturn]]:
        chores = {self._site.queue.cancel_strays: 0, self._sweep: 10, self._reload_partition: 5 * MINUTE}
        loops = self._site.queue.run(), self.canary.run(), every(0.5, self._renew_leases)
        return *loops, *(self._after_adoptions(seconds, chore) for chore, seconds in chores.items())

    # Images

    async def image(self, name: str, notify: Notify, auth: RegistryAuth | None = None) -> Image:
        return await self._images.get(name, notify, auth)

    async def with_command(self, image: Image, notify: Notify) -> Image:
        return image

    async def share_image(self, image: SharedImage, exported: Callable[[], AsyncIterable[bytes]]) -> None:
        await self._images.share(image, exported)

    # Sandboxes

    async def create(
        self, attempt: AttemptId, config: SandboxConfig, notify: Notify, on_pending: OnPending
    ) -> BatchSandbox:
        refuse_overlaps(config.mounts, self._site.operators_folders)
        if config.profiling:
            notify("On Slurm, a profiler reads a GPU's counters only if the cluster lets every user.", Kind.NOTE)
        sandbox = self._new_sandbox(attempt, config, on_pending)
        await sandbox.create()
        if not sandbox.is_adopted:  # or it would wait for a canary that stands behind it in Slurm's queue
            await self.canary.passed()
        return sandbox

    async def destroy(self, attempt: AttemptId, on_gpus_free: Callable[[], None] = lambda: None) -> None:
        on_gpus_free()  # Slurm counts them
        if sandbox := self._sandboxes.pop(attempt, None):
            await sandbox.destroy()

    def prewarm(self, config: SandboxConfig) -> None:
        """An idle job would be charged to the account, and stand in others' way."""

    def discard_warm(self) -> None:
        pass

    async def close(self) -> None:
        await self._images.close()

    def _new_sandbox(self, attempt: AttemptId, config: SandboxConfig, on_pending: OnPending) -> BatchSandbox:
        config = dataclasses.replace(config, profiling=False)  # with its capabilities, root could undo the mounts
        name = f"{attempt.job}-{attempt.number}" + (f"-{attempt.node}" if attempt.node else "")
        self._sandboxes[attempt] = BatchSandbox(self._site, name, config, on_pending)
        return self._sandboxes[attempt]

    # Adoption

    @property
    def adoption(self) -> Self:
        return self

    @property
    def lease(self) -> float:
        return self._site.lease

    @lease.setter
    def lease(self, seconds: float) -> None:
        self._site.lease = seconds

    async def adopt(self, attempt: AttemptId, config: SandboxConfig) -> tuple[BatchSandbox, float] | None:
        sandbox = self._new_sandbox(attempt, config, lambda reason: None)
        return (sandbox, began) if (began := await sandbox.adopt()) else None

    # In the background

    def _all_sandboxes(self) -> list[BatchSandbox]:
        return [*self._sandboxes.values(), *filter(None, [self.canary.sandbox])]

    async def _renew_leases(self) -> None:
        for sandbox in self._all_sandboxes():
            with contextlib.suppress(OSError):  # if that lasts, the job's node says so
                await sandbox.renew_lease()

    async def _after_adoptions(self, seconds: float, chore: Callable[[], Awaitable[None]]) -> NoReturn:
        """For one lease, what an earlier boot has left may yet be wanted."""
        booted_at = time.monotonic()
        while time.monotonic() < booted_at + self.lease:  # noqa: ASYNC110 - the scheduler may name another lease
            await asyncio.sleep(1)
        await every(seconds, chore)

    async def _sweep(self) -> None:
        with _as_an_outage():
            for folder in await asyncio.to_thread(list, self._site.jobs_folder.iterdir()):
                if folder.name not in {sandbox.name for sandbox in self._all_sandboxes()}:
                    await asyncio.to_thread(JobFolder(folder).remove)
            await self._images.expire({sif_of(sandbox.config.image).file for sandbox in self._all_sandboxes()})

    async def _reload_partition(self) -> None:
        with _as_an_outage():
            await self._site.reload_partition()


@contextlib.contextmanager
def _as_an_outage() -> Iterator[None]:
    """A shared file system fails now and then, and a partition may be gone while the staff work on it."""
    try:
        yield
    except (OSError, Misconfigured) as error:
        raise Unavailable(str(error)) from None

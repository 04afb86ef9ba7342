"""Docker behind the port."""

import contextlib
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Sequence
from functools import partial
from typing import Any, NoReturn, Self

from rai_executor.drivers import Health, Image, Notify, OnPending, RegistryAuth, SandboxConfig, VolumeCaching
from rai_executor.drivers.data_sets import refuse_overlaps
from rai_executor.drivers.docker.api import EngineRefused
from rai_executor.drivers.docker.daemon import connected_engine
from rai_executor.drivers.docker.host import Host
from rai_executor.drivers.docker.images.builder import Builder
from rai_executor.drivers.docker.images.catalog import Images
from rai_executor.drivers.docker.machine import describe_machine
from rai_executor.drivers.docker.networks import JobNetworks
from rai_executor.drivers.docker.sandbox import DockerSandbox
from rai_executor.drivers.warm_pool import WarmPool
from rai_executor.verdict import file_in_the_way, unmet_requirement
from rai_executor.work_directory import WorkDirectory
from rai_shared.errors import Unavailable
from rai_shared.loops import every
from rai_shared.models.fleet import Machine, SharedImage
from rai_shared.models.messages import AttemptId
from rai_shared.models.output import Kind
from rai_shared.settings import Settings
from rai_shared.units import MINUTE


class DockerDriver:
    adoption = None  # a container's output is not kept while nobody reads it
    takes_published_images = True

    def __init__(self, settings: Settings, host: Host) -> None:
        self._host = host
        self._images = Images(host.engine, settings.data / "pulled", settings.keep_images)
        pool_size = 2 * host.machine.slots + 2 if settings.pool_size is None else settings.pool_size
        self._pool = WarmPool(partial(DockerSandbox, host), pool_size, settings.keep_pool)
        self._sandboxes: dict[AttemptId, DockerSandbox] = {}
        self.volume_caching = VolumeCaching(host.directory.folder / "volumes")
        self.image_building = self.image_import = Builder(host, self._images)
        self.multi_node = JobNetworks(host, self._sandboxes)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, settings: Settings, directory: WorkDirectory) -> AsyncIterator[Self]:
        async with connected_engine(settings) as engine:
            info = await engine.info()
            host = Host(settings, engine, directory, await describe_machine(settings, info), info)
            # The engine refuses to remove what our forerunner had begun to remove. The next sweep will do.
            with contextlib.suppress(Unavailable):
                await host.sweep()
            yield cls(settings, host)

    @property
    def machine(self) -> Machine:
        return self._host.machine

    @property
    def image_names(self) -> set[str]:
        return self._images.names

    async def health(self) -> Health:
        return Health(foreign_gpus=await self._host.foreign_gpus(), free_disk=self._host.free_disk())

    def background_tasks(self) -> Sequence[Coroutine[Any, Any, NoReturn]]:
        return every(10, self._host.sweep), every(20, self._host.refresh_info), every(MINUTE, self._images.collect)

    async def image(self, name: str, notify: Notify, auth: RegistryAuth | None = None) -> Image:
        return await self._images.get(name, notify, auth)

    async def share_image(self, image: SharedImage, exported: Callable[[], AsyncIterable[bytes]]) -> None:
        await self._images.share(image, exported)

    async def with_command(self, image: Image, notify: Notify) -> Image:
        return image

    async def create(
        self, attempt: AttemptId, config: SandboxConfig, notify: Notify, on_pending: OnPending
    ) -> DockerSandbox:
        refuse_overlaps(config.mounts, (f"/data/{name}" for name in self._host.settings.datasets))
        if config.network and not await self._host.engine.has_network(self._host.settings.job_network):
            notify("This machine's engine has no network to give the job. Tell the operator.", Kind.NOTE)
        self._sandboxes[attempt] = sandbox = self._pool.take(config) or DockerSandbox(self._host, config)
        try:
            await (sandbox.name_after(attempt) if sandbox.is_taken else sandbox.create(attempt))
        except EngineRefused as refusal:
            image, said = config.image_name, refusal.message
            raise unmet_requirement(image, said) or file_in_the_way(image, said) or refusal from None
        return sandbox

    async def destroy(self, attempt: AttemptId, on_gpus_free: Callable[[], None] = lambda: None) -> None:
        if sandbox := self._sandboxes.pop(attempt, None):
            await sandbox.destroy(on_gpus_free)
        on_gpus_free()  # if its container is still there, `health` now tells of them
        await self.multi_node.remove_network(attempt)

    def prewarm(self, config: SandboxConfig) -> None:
        self._pool.add(config)

    def discard_warm(self) -> None:
        self._pool.clear()

    async def close(self) -> None:
        await self._pool.close()

"""The one way to a driver, for the executor and for raid's commands.

The Kubernetes client takes most of a second to import, so it is imported only where it is used.
"""

import contextlib
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from rai_executor.drivers import Driver, Image
from rai_executor.drivers.docker import checks as docker_checks
from rai_executor.drivers.docker import daemon
from rai_executor.drivers.docker.driver import DockerDriver
from rai_executor.drivers.slurm import checks as slurm_checks
from rai_executor.drivers.slurm.driver import SlurmDriver
from rai_executor.work_directory import WorkDirectory
from rai_shared.findings import Finding
from rai_shared.settings import Settings


class LocalImages(Protocol):
    async def image(self, name: str) -> Image | None: ...

    async def image_names(self) -> list[str]: ...

    async def remove_image(self, name: str) -> None: ...

    def export_image(self, image_id: str) -> AsyncIterator[bytes]: ...


def open_driver(settings: Settings, directory: WorkDirectory) -> AbstractAsyncContextManager[Driver]:
    if settings.engine == "kubernetes":
        from rai_executor.drivers.kubernetes.driver import KubernetesDriver

        return KubernetesDriver.open(settings, directory)
    if settings.engine == "slurm":
        return SlurmDriver.open(settings, directory)
    return DockerDriver.open(settings, directory)


def check_engine(settings: Settings) -> AsyncIterator[Finding]:
    if settings.engine == "kubernetes":
        from rai_executor.drivers.kubernetes.checks import check_engine

        return check_engine(settings)
    if settings.engine == "slurm":
        return slurm_checks.check_engine(settings)
    return docker_checks.check_engine(settings)


def open_local_images(settings: Settings) -> AbstractAsyncContextManager[LocalImages]:
    """Those of this machine's Docker, for the operator to publish or remove."""
    return daemon.connected_engine(settings)


@contextlib.asynccontextmanager
async def share_engine(settings: Settings) -> AsyncIterator[dict[str, Any]]:
    """The settings by which a service with another data folder uses the same engine."""
    if settings.engine == "docker":
        async with daemon.engine_url(settings) as url:
            yield {"docker_host": url}
    else:
        yield {name: value for name, value in settings if name.startswith(("engine", settings.engine))}

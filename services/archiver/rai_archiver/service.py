"""Puts the archiver together."""

from typing import NoReturn

from aiohttp import web
from prometheus_client import Gauge

from rai_archiver.expiry import Expiry
from rai_archiver.job_expiry import JobExpiry
from rai_archiver.log_archiving import LogArchiving
from rai_archiver.routes.access import Access
from rai_archiver.routes.downloads import DownloadRoutes
from rai_archiver.routes.handovers import HandoverRoutes
from rai_archiver.routes.job_inputs import JobInputRoutes
from rai_archiver.routes.job_results import JobResultRoutes
from rai_archiver.routes.sources import SourceRoutes
from rai_archiver.routes.volumes import VolumeRoutes
from rai_shared.blobs import Blobs
from rai_shared.bus import Bus
from rai_shared.crypto.links import Signer
from rai_shared.http.server import application
from rai_shared.loops import alongside, every
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import HOUR, MINUTE

FREE_DISK = Gauge("rai_blobs_free_disk_bytes", "Free space on the disk that holds the blobs; infinite on S3")


class Archiver:
    def __init__(self, settings: Settings, store: Store, bus: Bus, blobs: Blobs, signer: Signer) -> None:
        self._settings, self._store, self._bus, self._blobs = settings, store, bus, blobs
        self._access = Access(store, blobs, signer)
        FREE_DISK.set_function(blobs.free_space)

    def app(self) -> web.Application:
        access, settings, store, blobs = self._access, self._settings, self._store, self._blobs
        app = application(settings.idle_timeout, store.check, self._bus.check)
        app.add_routes(SourceRoutes(access, settings, store, blobs).routes())
        app.add_routes(DownloadRoutes(access, blobs).routes())
        app.add_routes(JobInputRoutes(access, store).routes())
        app.add_routes(JobResultRoutes(access, settings, store, self._bus, blobs).routes())
        app.add_routes(HandoverRoutes(access, settings, store, blobs).routes())
        app.add_routes(VolumeRoutes(access, settings, store, blobs).routes())
        return app

    async def run(self) -> NoReturn:
        """Each has a loop of its own, so that nothing holds up what frees a full disk."""
        logs = LogArchiving(self._settings, self._store, self._blobs)
        async with alongside(
            every(2, logs.archive_logs),
            every(10 * MINUTE, self._blobs.delete_abandoned_drafts),
            every(HOUR, JobExpiry(self._settings, self._store).delete_old_jobs),
        ):
            await every(2, Expiry(self._settings, self._store, self._blobs).delete_expired)

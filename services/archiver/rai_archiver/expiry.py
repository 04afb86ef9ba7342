"""Deletes what has expired. It needs no free space to do so, and is safe to repeat."""

import time

from prometheus_client import Counter, Gauge

from rai_archiver.retries import Retries
from rai_shared.blobs import Blobs
from rai_shared.models.retention import life_of_source
from rai_shared.models.volumes import volume_id_in
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import DAY

EXPIRED = Counter("rai_blobs_expired", "Blobs that were deleted at the end of their time")
OVERDUE = Gauge("rai_blobs_overdue_seconds", "How long ago the oldest blob that is left should have been deleted")
_BLOBS_A_ROUND = 1000


class Expiry:
    def __init__(self, settings: Settings, store: Store, blobs: Blobs) -> None:
        self._store, self._blobs, self._life_of_source = store, blobs, life_of_source(settings)
        self._retries = Retries("expired blobs could not be deleted; will try again")

    async def delete_expired(self) -> None:
        # Those that cannot be deleted stay at the head of the list.
        expired = dict(await self._store.expiry.due(time.time(), _BLOBS_A_ROUND + len(self._retries.failed_at)))
        OVERDUE.set(time.time() - min(expired.values()) if expired else 0)
        await self._retries.for_each(expired, self._delete)
        # As long as its blobs, since by the record the removal of a user finds them.
        await self._store.sources.delete_before(time.time() - self._life_of_source)
        await self._store.earlier_versions.delete_before(time.time())
        await self._store.attempts_volumes.delete_before(time.time())

    async def _delete(self, key: str) -> None:
        if volume_id_in(key) and await self._is_still_needed(key):
            return
        await self._blobs.delete(key)
        await self._store.expiry.forget(key)
        EXPIRED.inc()

    async def _is_still_needed(self, key: str) -> bool:
        """A volume's blob lasts a day at a time, so that none is orphaned, whatever breaks off."""
        volume, now = await self._store.volumes.get(id=volume_id_in(key)), time.time()
        if volume and key in volume.blob_keys_at(now):
            await self._store.expiry.keep([key], now + DAY)
        # Read after the volume: a save that has just replaced its version gave that more time first.
        return await self._store.expiry.end_of(key) > now

"""Moves the output of ended jobs from the store to a blob, and deletes what has expired. Safe to repeat."""

import time
from collections.abc import AsyncIterator

import structlog
from prometheus_client import Counter

from rai_archiver.keys import log_key
from rai_shared.blobs import Blobs, MissingBlob
from rai_shared.retention import life_of_log
from rai_shared.settings import Settings
from rai_shared.sources import USABLE_FOR
from rai_shared.store import Store

log = structlog.get_logger()

EXPIRED = Counter("rai_blobs_expired", "Blobs that were deleted at the end of their time")


class _Overtaken(Exception):
    """Another archiver has stored this log and is removing it from the store."""


class Housekeeping:
    def __init__(self, settings: Settings, store: Store, blobs: Blobs) -> None:
        self._settings, self._store, self._blobs = settings, store, blobs

    async def tidy(self) -> None:
        for output_id, attempt in await self._store.attempts_with_output():
            job_id, is_of_a_node, _ = output_id.partition(".")
            job = await self._store.job(job_id)
            if job and job.attempt == attempt:
                if not job.ended_at:
                    continue
                if not is_of_a_node:  # which node 0 has copied into its own
                    await self._archive_log(job_id, attempt, job.ended_at + life_of_log(job, self._settings))
            await self._store.drop_output(output_id, attempt)
        await self._store.forget_sources(time.time() - USABLE_FOR)
        for key, _ in await self._store.blobs_expiring(time.time(), limit=1000):
            await self._blobs.delete(key)
            await self._store.forget_blob(key)
            EXPIRED.inc()

    async def _archive_log(self, job_id: str, attempt: int, kept_until: float) -> None:
        key = log_key(job_id, attempt)
        if await self._exists(key):
            return
        await self._store.keep_blobs([key], kept_until)
        try:
            await self._blobs.put(key, self._frames(job_id, attempt))
        except _Overtaken:
            return
        log.debug("log archived", job=job_id)

    async def _frames(self, job_id: str, attempt: int) -> AsyncIterator[bytes]:
        position = 0
        while batches := await self._store.output(job_id, attempt, position, limit=16):
            for batch in batches:
                yield batch.frames
            position = batches[-1].end
        # Output leaves the store only once its blob exists, so without a blob, what we read was whole.
        if await self._exists(log_key(job_id, attempt)):
            raise _Overtaken

    async def _exists(self, key: str) -> bool:
        try:
            await self._blobs.size(key)
        except MissingBlob:
            return False
        return True

"""Moves the output of ended jobs from the store to a blob. Safe to repeat."""

import time
from collections.abc import AsyncIterator

import structlog
from prometheus_client import Gauge

from rai_archiver.retries import Retries
from rai_shared.blobs import Blobs
from rai_shared.models.blob_keys import log_key
from rai_shared.models.retention import life_of_log
from rai_shared.settings import Settings
from rai_shared.store import Store

log = structlog.get_logger()

STUCK = Gauge("rai_logs_stuck", "Logs that stay in the store because they could not be written to a blob")


class _Overtaken(Exception):
    """Another archiver has stored this log and is removing it from the store."""


class LogArchiving:
    def __init__(self, settings: Settings, store: Store, blobs: Blobs) -> None:
        self._settings, self._store, self._blobs = settings, store, blobs
        warning = "logs could not be archived; they stay in the store, and will be tried again"
        self._retries = Retries(warning, at_once=4)  # one at a time falls behind a large fleet

    async def archive_logs(self) -> None:
        await self._retries.for_each(await self._store.output.attempts(), self._move_out_of_the_store)
        STUCK.set(len(self._retries.failed_at))

    async def _move_out_of_the_store(self, output: tuple[str, int]) -> None:
        output_id, attempt = output
        job_id, is_beside_the_log, _ = output_id.partition(".")
        job = await self._store.jobs.get(job_id)
        if job and job.attempt == attempt:
            if not job.ended_at:
                return
            if not is_beside_the_log:  # a node's output, which node 0 has copied, or the times of steps
                await self._archive_log(job_id, attempt, job.ended_at + life_of_log(job, self._settings))
        await self._store.output.drop(output_id, attempt)

    async def _archive_log(self, job_id: str, attempt: int, kept_until: float) -> None:
        key = log_key(job_id, attempt)
        if kept_until < time.time() or await self._blobs.exists(key):
            return
        await self._store.expiry.keep([key], kept_until)
        try:
            await self._blobs.put(key, self._frames(job_id, attempt))
        except _Overtaken:
            return
        if not await self._store.jobs.get(job_id):  # its owner has been removed meanwhile
            await self._blobs.delete(key)
            await self._store.expiry.forget(key)
        log.debug("log archived", job=job_id)

    async def _frames(self, job_id: str, attempt: int) -> AsyncIterator[bytes]:
        position = 0
        while batches := await self._store.output.read(job_id, attempt, position, limit=16):
            for batch in batches:
                yield batch.frames
            position = batches[-1].end
        # Output leaves the store only once its blob exists, so without a blob, what we read was whole.
        if await self._blobs.exists(log_key(job_id, attempt)):
            raise _Overtaken

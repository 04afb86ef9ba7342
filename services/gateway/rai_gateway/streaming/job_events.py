"""A job's events as they happen: its place in line, each attempt's output in order, and its end."""

import time
from collections.abc import AsyncGenerator, AsyncIterator
from typing import NamedTuple

from rai_gateway.archiver_client import ArchiverClient
from rai_gateway.streaming.watcher import Watcher
from rai_shared.errors import Refusal
from rai_shared.models import output
from rai_shared.models.jobs import Job, State
from rai_shared.store import Store, step_times

KEEP_ALIVE = 5  # seconds; only by writing do we learn that a reader has left


class Cursor(NamedTuple):
    attempt: int
    chunk: int  # the next one to be read


class Waiting(NamedTuple):
    place: int | None
    reason: str


class Restarted(NamedTuple):
    attempt: int
    reason: str


class Output(NamedTuple):
    attempt: int
    chunks: list[output.Chunk]
    steps_began_at: float | None = None


class Changed(NamedTuple):
    job: Job


class Ended(NamedTuple):
    job: Job


Event = Waiting | Restarted | Output | Changed | Ended | None  # None: nothing new, but the connection is alive


class JobEvents:
    def __init__(self, store: Store, archiver: ArchiverClient, watcher: Watcher) -> None:
        self._store, self._archiver, self._watcher = store, archiver, watcher

    async def events(
        self, job: Job, reader: str, cursor: Cursor, *, follow: bool, detail: bool
    ) -> AsyncGenerator[Event, None]:
        """The first event is always None, so that a refusal comes before any byte is sent."""
        with self._watcher.watch(job, reader) as watch:
            yield None
            waiting, revision, alive_at = None, None, time.monotonic()
            while True:
                job = watch.job
                if job.attempt > cursor.attempt:
                    yield Restarted(job.attempt, job.setbacks[-1].reason)
                    cursor, waiting = Cursor(job.attempt, 0), None
                if detail and job.revision != revision and not job.state.is_final:
                    revision, waiting = job.revision, None
                    yield Changed(job)
                if (latest := self._waiting(job)) and latest != waiting:
                    yield (waiting := latest)
                if job.state is not State.QUEUED:
                    async for chunks in self._output_or_notice(job, cursor.chunk):
                        began = await step_times.steps_began_at(self._store.output, job, chunks) if detail else None
                        yield Output(job.attempt, chunks, began)
                        cursor = Cursor(job.attempt, chunks[-1].number + 1)
                if job.state.is_final:
                    yield Ended(job)
                if job.state.is_final or not follow:
                    return
                if time.monotonic() - alive_at >= KEEP_ALIVE:
                    alive_at = time.monotonic()
                    yield None
                await watch.wait(KEEP_ALIVE)

    def _waiting(self, job: Job) -> Waiting | None:
        place, reason = self._watcher.place_of(job)
        if job.state is not State.QUEUED or job.is_blocked:
            return Waiting(None, reason) if reason else None
        if place and reason:
            return Waiting(place, reason)
        # Most jobs start before any snapshot shows them, and need no word about waiting.
        return Waiting(None, reason or "waiting for the scheduler") if time.time() - job.in_line_since > 3 else None

    async def _output_or_notice(self, job: Job, position: int) -> AsyncIterator[list[output.Chunk]]:
        try:
            async for chunks in self.stored_output(job, position):
                yield chunks
        except Refusal as refusal:
            if refusal.status != 410:
                raise
            if job.outcome and job.outcome.chunks:
                yield [output.Chunk(job.outcome.chunks - 1, output.Kind.NOTE, str(refusal).encode())]

    async def stored_output(self, job: Job, position: int = 0) -> AsyncIterator[list[output.Chunk]]:
        """Refused with 410 if it has expired or is damaged."""
        total = job.outcome.chunks if job.outcome else None
        while position != total:
            batches = await self._store.output.read(job.id, job.attempt, position, limit=4)
            if not batches or batches[0].first > position:
                break
            for batch in batches:
                if batch.first <= position:  # else the archiver is removing them, and the blob has the rest
                    yield output.decode(batch.frames)[position - batch.first :]
                    position = batch.end
        if job.outcome and (total is None or position < total):
            async for chunks in self._archiver.log(job.id, job.attempt):
                if unread := [chunk for chunk in chunks if chunk.number >= position]:
                    yield unread

"""Wakes the requests that wait on a job: when the bus says so, and a few each second in case it did not."""

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NoReturn

from rai_shared.errors import Refusal, Unavailable
from rai_shared.loops import Changes, every, wait_for
from rai_shared.models.fleet import FleetSnapshot
from rai_shared.models.jobs import Job, Parent, State
from rai_shared.models.messages import FleetChanged, ForGateways, JobChanged, JobsChanged
from rai_shared.models.usage import QuotaHolder, is_subject_to_quota
from rai_shared.store import Store

Place = tuple[int | None, str | None]  # a waiting job's place in line, and why it waits
_PARENTS_NAMED = 5
_CHECKED_AT_ONCE = 50  # jobs; or the more that wait on a busy gateway, the busier it would get


class Watch:
    def __init__(self, store: Store, job: Job) -> None:
        self._store = store
        self._woken = asyncio.Event()
        self._stale = True  # the job may have changed between its reading and the start of this watch
        self.job = job
        self.place: Place | None = None  # as of when the snapshot last woke it

    def wake(self, *, stale: bool) -> None:
        self._stale |= stale
        self._woken.set()

    async def wait(self, seconds: float) -> None:
        if not self._stale:
            await wait_for(self._woken, seconds)
        self._woken.clear()
        if self._stale:
            self._stale = False
            self.job = await self._store.jobs.get(self.job.id) or self.job


class Watcher:
    def __init__(self, store: Store, max_streams: int) -> None:
        self._store, self._max_streams = store, max_streams
        self._watches: defaultdict[str, set[Watch]] = defaultdict(set)
        self._streams: Counter[str] = Counter()
        self._fleet_changed = asyncio.Event()
        self.snapshot = FleetSnapshot()
        self.snapshot_read = Changes()  # announces each second's try
        self.is_cut_off = False  # the last of them failed

    @contextlib.contextmanager
    def stream_of(self, reader: str) -> Iterator[None]:
        """Counts it against the reader's limit."""
        if self._streams[reader] >= self._max_streams:
            raise Refusal(429, f"You are following {self._max_streams} jobs already. Close some.", retry_after=5)
        self._streams[reader] += 1
        try:
            yield
        finally:
            self._streams[reader] -= 1

    @contextlib.contextmanager
    def watch(self, job: Job, reader: str) -> Iterator[Watch]:
        with self.stream_of(reader):
            watch = Watch(self._store, job)
            self._watches[job.id].add(watch)
            try:
                yield watch
            finally:
                self._watches[job.id].remove(watch)
                if not self._watches[job.id]:
                    del self._watches[job.id]

    def receive(self, message: ForGateways) -> None:
        match message:
            case JobChanged():
                self._wake([message.job])
            case JobsChanged():
                self._wake(message.jobs)
            case FleetChanged():
                self._fleet_changed.set()

    async def run(self) -> NoReturn:
        await every(0.1, self._reconcile)

    async def fleet(self) -> FleetSnapshot:
        """A second old at most, also just after a start."""
        return self.snapshot if self.snapshot.executors else await self.read_snapshot()

    async def read_snapshot(self) -> FleetSnapshot:
        self.snapshot = await self._store.deployment.snapshot()
        return self.snapshot

    def place_of(self, job: Job) -> Place:
        """As far as the snapshot says, or a pool's engine."""
        if job.is_blocked:
            return None, _waiting_for(job.after)
        if job.state is not State.QUEUED:
            return None, job.holdup.reason if job.holdup else None
        if is_subject_to_quota(job) and (why_held := dict(self.snapshot.held).get(str(QuotaHolder.of(job)))):
            return None, why_held
        reason = next((row.reason for row in self.snapshot.waiting if row.needs == job.needs), None)
        return self.snapshot.places.get(job.id), reason

    def _wake(self, job_ids: Iterable[str]) -> None:
        for job_id in job_ids:
            for watch in self._watches.get(job_id, ()):
                watch.wake(stale=True)

    async def _reconcile(self) -> None:
        self._fleet_changed.clear()
        try:
            await self.read_snapshot()
            self.is_cut_off = False
        except Unavailable:
            self.is_cut_off = True
            self._wake(self._watches)  # so that they find it out too
            raise
        finally:
            self.snapshot_read.announce()
        # A thousand jobs that the snapshot shows waiting cost this one read, not one each.
        unplaced = (job_id for job_id in self._watches if job_id not in self.snapshot.places)
        self._wake(in_turn := list(islice(unplaced, _CHECKED_AT_ONCE)))
        for job_id in in_turn:
            self._watches[job_id] = self._watches.pop(job_id)  # to the back
        for watch in [watch for watches in self._watches.values() for watch in watches]:
            if (place := self.place_of(watch.job)) != watch.place:
                watch.place = place
                watch.wake(stale=False)
                await asyncio.sleep(0)  # when the whole line moves up, no request waits until all have been told
        await wait_for(self._fleet_changed, 1)


def _waiting_for(parents: Sequence[Parent]) -> str:
    more = f" and {len(parents) - _PARENTS_NAMED} more" if len(parents) > _PARENTS_NAMED else ""
    return f"waiting for {', '.join(map(str, parents[:_PARENTS_NAMED]))}{more}"

"""Wakes the requests that wait on a job: when the bus says so, and each second in case it did not."""

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NoReturn

from rai_shared.errors import Refusal
from rai_shared.fleet import Board
from rai_shared.jobs import Job
from rai_shared.loops import every, wait_for
from rai_shared.messages import ForGateways, JobChanged
from rai_shared.store import Store


class Watch:
    def __init__(self, store: Store, job: Job) -> None:
        self._store = store
        self._woken = asyncio.Event()
        self._stale = True  # the job may have changed between its reading and the start of this watch
        self.job = job

    def wake(self, *, stale: bool) -> None:
        self._stale |= stale
        self._woken.set()

    async def wait(self, seconds: float) -> None:
        if not self._stale:
            await wait_for(self._woken, seconds)
        self._woken.clear()
        if self._stale:
            self._stale = False
            self.job = await self._store.job(self.job.id) or self.job


class Watcher:
    def __init__(self, store: Store, max_streams: int) -> None:
        self._store, self._max_streams = store, max_streams
        self._watches: defaultdict[str, set[Watch]] = defaultdict(set)
        self._streams: Counter[str] = Counter()
        self._board_changed = asyncio.Event()
        self.board = Board()

    @contextlib.contextmanager
    def watch(self, job: Job) -> Iterator[Watch]:
        if self._streams[job.owner] >= self._max_streams:
            raise Refusal(429, f"You are following {self._max_streams} jobs already. Close some.", retry_after=5)
        watch = Watch(self._store, job)
        self._watches[job.id].add(watch)
        self._streams[job.owner] += 1
        try:
            yield watch
        finally:
            self._streams[job.owner] -= 1
            self._watches[job.id].remove(watch)
            if not self._watches[job.id]:
                del self._watches[job.id]

    def receive(self, message: ForGateways) -> None:
        if isinstance(message, JobChanged):
            for watch in self._watches.get(message.job, ()):
                watch.wake(stale=True)
        else:
            self._board_changed.set()

    async def run(self) -> NoReturn:
        await every(0.1, self._reconcile)

    async def read_board(self) -> Board:
        self.board = await self._store.board()
        return self.board

    def place_of(self, job: Job) -> tuple[int | None, str | None]:
        """Where a waiting job stands, and why it waits, as far as the board says."""
        reason = next((row.reason for row in self.board.waiting if row.needs == job.needs), None)
        return self.board.places.get(job.id), reason

    async def _reconcile(self) -> None:
        self._board_changed.clear()
        before = self.board
        try:
            await self.read_board()
        finally:  # with the store away, the watches must find that out too
            changed = self.board != before
            for job_id, watches in self._watches.items():
                # A thousand jobs that the board shows waiting cost this one read, not one each.
                stale = job_id not in self.board.places or self.board is before
                for watch in watches if stale or changed else ():
                    watch.wake(stale=stale)
        await wait_for(self._board_changed, 1)

"""Wakes the requests that wait for a grade: when the bus says so, and within a second in case it did not.

However many wait, that costs one read of the store a second, and each of them none until it is woken.
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NoReturn

from rai_shared.errors import Unavailable
from rai_shared.loops import every, wait_for
from rai_shared.models.assignments import Submission
from rai_shared.models.messages import ForGateways, JobChanged
from rai_shared.store import Store


class GradeWatch:
    def __init__(self, store: Store, submission: Submission) -> None:
        self._store = store
        self.submission: Submission | None = submission
        self.woken = asyncio.Event()

    async def wait(self, seconds: float) -> None:
        if self.submission and await wait_for(self.woken, seconds):
            self.woken.clear()
            self.submission = await self._store.submissions.get(id=self.submission.id)


class GradeWatcher:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._watches: defaultdict[str, set[GradeWatch]] = defaultdict(set)

    @contextlib.contextmanager
    def watch(self, submission: Submission) -> Iterator[GradeWatch]:
        self._watches[submission.id].add(watch := GradeWatch(self._store, submission))
        watch.woken.set()  # it may have been graded since it was read
        try:
            yield watch
        finally:
            self._watches[submission.id].remove(watch)
            if not self._watches[submission.id]:
                del self._watches[submission.id]

    def receive(self, message: ForGateways) -> None:
        if isinstance(message, JobChanged) and message.is_graded:
            _wake(self._watches.get(message.job, ()))

    async def run(self) -> NoReturn:
        await every(1, self.wake_the_overlooked)

    async def wake_the_overlooked(self) -> None:
        if not (watches := [watch for watches in self._watches.values() for watch in watches]):
            return
        try:
            has_grade = {each.id: each.is_regrade for each in await self._store.submissions.pending()}
        except Unavailable:
            _wake(watches)  # so that they find it out too
            raise
        _wake(each for each in watches if (seen := each.submission) and has_grade.get(seen.id) != bool(seen.grade))


def _wake(watches: Iterable[GradeWatch]) -> None:
    for watch in watches:
        watch.woken.set()

"""Tells open pages that a user's jobs, the queue or a course have changed.

The first two come from the snapshot, which a gateway reads each second anyway. So a page costs no read of the store, it
is told at most as often as the snapshot changes, and a lost message on the bus costs a second.
"""

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncGenerator, Iterator
from typing import NamedTuple, NoReturn

from rai_gateway.api.queue import summary_of
from rai_gateway.streaming.courses import CourseFeed, Interest
from rai_gateway.streaming.formats import ALIVE, framed
from rai_gateway.streaming.watcher import Watcher
from rai_shared.errors import Unavailable
from rai_shared.loops import wait_for
from rai_shared.models.fleet import FleetSnapshot
from rai_shared.units import MINUTE

_LIFETIME = 5 * MINUTE  # on average; the reader then comes back, and its keys are checked again
_KEEP_ALIVE = 10  # seconds; half of the silence after which a reader gives up
_WOKEN_AT_ONCE = 50  # so that no request waits until every page has been told

_Places = dict[str, dict[str, object]]  # by job id


class Topics(NamedTuple):
    queue: bool = False
    fleet: bool = False
    course: Interest | None = None


class _News(NamedTuple):
    """What one reader should know. A stream sends the parts that differ from what it last sent."""

    queue: bytes | None = None
    course: int | None = None  # versions, as are the next two
    fleet: int | None = None
    jobs: tuple[float | None, float | None] | None = None
    places: _Places | None = None


class _Reader:
    def __init__(self, user: str, topics: Topics) -> None:
        self.user, self.topics = user, topics
        self.news = _News(course=0 if topics.course else None)
        self.woken = asyncio.Event()

    def tell_of_course(self) -> None:
        self.news = self.news._replace(course=(self.news.course or 0) + 1)
        self.woken.set()


class ChangeFeed:
    def __init__(self, watcher: Watcher, courses: CourseFeed) -> None:
        self._watcher, self._courses = watcher, courses
        self._readers: set[_Reader] = set()
        self._snapshot, self._fleet_version = FleetSnapshot(), 0
        self._take(self._snapshot)

    async def run(self) -> NoReturn:
        while True:
            next_read = self._watcher.snapshot_read.next
            if self._watcher.is_cut_off or self._watcher.snapshot != self._snapshot:
                self._take(self._watcher.snapshot)
                await self._wake_those_concerned()
            await next_read.wait()

    async def events(self, user: str, topics: Topics) -> AsyncGenerator[bytes, None]:
        """The first is empty, so that a refusal comes before any byte is sent."""
        reader, told = _Reader(user, topics), _News()
        ends_at = time.monotonic() + _LIFETIME * random.uniform(0.8, 1.2)  # or a class would come back all at once
        told_of_course = topics.course and self._courses.telling(topics.course, reader.tell_of_course)
        with self._watcher.stream_of(user), told_of_course or contextlib.nullcontext():
            self._readers.add(reader)
            try:
                reader.news = self._news_for(reader)
                self._check_the_store()
                yield b""
                while time.monotonic() < ends_at:
                    reader.woken.clear()
                    self._check_the_store()
                    told, earlier = reader.news, told
                    yield b"".join(_events_between(earlier, told)) or ALIVE
                    await wait_for(reader.woken, _KEEP_ALIVE)
            finally:
                self._readers.remove(reader)

    def _check_the_store(self) -> None:
        if self._watcher.is_cut_off:  # silence would pass for no change
            raise Unavailable("The snapshot cannot be read.")

    def _take(self, snapshot: FleetSnapshot) -> None:
        self._fleet_version += snapshot.executors != self._snapshot.executors
        self._snapshot = snapshot
        self._changed_at = dict(snapshot.changes)
        self._places: dict[str, _Places] = {}  # by owner
        for job_id, (owner, row) in snapshot.waiters.items():
            place = {"place": snapshot.places[job_id], "reason": snapshot.waiting[row].reason}
            self._places.setdefault(owner, {})[job_id] = place
        self._queue_event = framed("queue", summary_of(snapshot).model_dump(mode="json"))

    async def _wake_those_concerned(self) -> None:
        woken = 0
        for reader in list(self._readers):
            if (news := self._news_for(reader)) != reader.news or self._watcher.is_cut_off:
                reader.news = news
                reader.woken.set()
                if (woken := woken + 1) % _WOKEN_AT_ONCE == 0:
                    await asyncio.sleep(0)

    def _news_for(self, reader: _Reader) -> _News:
        _, known_change = reader.news.jobs or (None, None)  # the scheduler forgets a change, and that is none
        return _News(
            queue=self._queue_event if reader.topics.queue else None,
            course=reader.news.course,
            fleet=self._fleet_version if reader.topics.fleet else None,
            jobs=(self._snapshot.leading_since, self._changed_at.get(reader.user, known_change)),
            places=self._places.get(reader.user, {}),
        )


def _events_between(earlier: _News, news: _News) -> Iterator[bytes]:
    if news.queue and news.queue != earlier.queue:
        yield news.queue
    if news.places != earlier.places:
        yield framed("places", news.places or {})
    if news.course != earlier.course:
        yield framed("course", {})
    if news.fleet != earlier.fleet:
        yield framed("fleet", {})
    if news.jobs != earlier.jobs:
        yield framed("jobs", {})

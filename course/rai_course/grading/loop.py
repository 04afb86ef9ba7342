"""Gives each submission its grade once its job, and its grader if it has one, has ended.

One gateway at a time does this, by a lease. Two that overlap arrive at the same grades, and at the same id for a
grader's job. The bus tells when an awaited job ends, and a look at all that is pending makes up for what it has lost.
"""

import asyncio
import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, NoReturn

import structlog
from prometheus_client import Counter, Gauge

from rai_course.grading.marking import Marker
from rai_course.grading.reports import record_grade
from rai_shared.bus import Bus
from rai_shared.errors import Unavailable
from rai_shared.loops import both, every
from rai_shared.models.messages import ForGateways, JobChanged, JobsChanged
from rai_shared.store import Store
from rai_shared.store.leases import Lease
from rai_shared.units import MINUTE

log = structlog.get_logger()

PENDING = Gauge("rai_submissions_pending", "Submissions that wait for their job, their grader or their grade")
GRADINGS = Counter("rai_gradings", "Grades that this gateway has worked out")

_AT_ONCE = 16
_LEASE = 8  # seconds for which grades wait after a gateway has died
_PATIENCE = 5  # seconds for which a submission's tries fail, before another gateway may try


class _Lane(NamedTuple):
    """Its submissions are graded in turn, so that no team, and no regrade of the class, holds up the others."""

    entrant: str
    is_regrade: bool


class _Pause(NamedTuple):
    seconds: float = 0.25
    until: float = 0
    since: float = math.inf  # its first failure


class GradingLoop:
    def __init__(self, store: Store, bus: Bus, marker: Marker, gateway: str) -> None:
        self._store, self._bus, self._marker = store, bus, marker
        self._lease = Lease(store.leases, "grading", gateway, _LEASE)
        self._lanes: dict[str, _Lane] = {}  # of each pending submission
        self._awaited: dict[str, str] = {}  # by submission: its grader
        self._waiting: dict[str, str] = {}  # by job: the submission that waits for it, which may be its own
        self._pauses: dict[str, _Pause] = {}  # by submission, after a part of the service did not answer
        self._is_stuck = False  # perhaps only this gateway is cut off from the archiver
        self._busy: set[_Lane] = set()
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._changed: set[str] = set()  # among the jobs that are waited for
        self._woken = asyncio.Event()

    def receive(self, message: ForGateways) -> None:
        match message:
            case JobChanged():
                self._changed |= self._waiting.keys() & {message.job}
            case JobsChanged():
                self._changed |= self._waiting.keys() & set(message.jobs)
        if self._changed:
            self._woken.set()

    async def run(self) -> NoReturn:
        def start(ready: Iterable[str]) -> None:
            for lane, submissions in self._by_free_lane(ready).items():
                self._busy.add(lane)
                tasks.create_task(self._grade_in_turn(lane, submissions), name=f"grading for {lane.entrant}")

        async def grade_the_pending() -> None:
            start(await self._ready_among_all())

        async def grade_the_woken() -> None:
            start(await self._ready_among_the_woken())

        try:
            async with asyncio.TaskGroup() as tasks:
                await both(every(0.5, grade_the_pending), every(0.02, grade_the_woken))
        finally:
            with contextlib.suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(1):
                    await self._lease.release()
        raise AssertionError

    async def _ready_among_all(self) -> list[str]:
        if self._is_stuck:
            self._is_stuck = False
            await self._lease.offer()
        ours = await self._store.submissions.pending() if await self._lease.hold() else []
        pending = {each.id: _Lane(each.entrant, each.is_regrade) for each in ours}
        PENDING.set(len(pending))
        self._lanes = pending
        self._awaited = {job_id: grader for job_id, grader in self._awaited.items() if job_id in pending}
        self._pauses = {job_id: pause for job_id, pause in self._pauses.items() if job_id in pending}
        self._waiting = {self._awaited.get(job_id, job_id): job_id for job_id in pending}
        waiting = self._waiting.copy()
        live = await self._store.jobs.live_among(waiting) if waiting else set()
        return [job_id for awaited, job_id in waiting.items() if awaited not in live]

    async def _ready_among_the_woken(self) -> list[str]:
        await self._woken.wait()
        self._woken.clear()
        changed, self._changed = self._changed, set()
        ended = (job.id for job in await self._store.jobs.get_many(changed) if job.state.is_final)
        return [self._waiting.pop(job_id) for job_id in ended if job_id in self._waiting]

    def _by_free_lane(self, ready: Iterable[str]) -> dict[_Lane, list[str]]:
        by_lane = defaultdict(list)
        for job_id in ready:
            is_paused = time.monotonic() < self._pauses.get(job_id, _Pause()).until
            if (lane := self._lanes.get(job_id)) and not (lane in self._busy or is_paused):
                by_lane[lane].append(job_id)
        return by_lane

    async def _grade_in_turn(self, lane: _Lane, ready: list[str]) -> None:
        for job_id in ready:
            structlog.contextvars.bind_contextvars(job=job_id)
            try:
                async with self._turns:
                    await self._grade(job_id)
            except Unavailable as error:
                if job_id not in self._pauses:
                    log.warning("not graded; will try again", cause=str(error))
                last, now = self._pauses.get(job_id, _Pause()), time.monotonic()
                seconds = min(2 * last.seconds, MINUTE)
                self._pauses[job_id] = _Pause(seconds, now + seconds, min(last.since, now))
                self._is_stuck |= now - last.since > _PATIENCE
        self._busy.remove(lane)

    async def _grade(self, job_id: str) -> None:
        if job_id not in self._lanes:  # another gateway has taken over while it waited for its turn
            return
        # The submission is read before the rules: a change of those revises it, and our write then fails.
        submission, job = await self._store.submissions.get(id=job_id), await self._store.jobs.get(job_id)
        if not (submission and submission.is_pending and job and job.state.is_final):
            return
        assignment = await self._store.assignments.get(course=submission.course, name=submission.assignment)
        if not assignment:
            return
        grade, report, awaited = await self._marker.mark(submission, job, assignment)
        if awaited:
            self._awaited[job_id], self._waiting[awaited] = awaited, job_id
        if not grade or (awaited and submission.grade):  # one that it has stands until all of the new one is in
            return
        GRADINGS.inc()
        if await record_grade(self._store, submission, grade, report):
            log.info("submission graded", assignment=submission.assignment, has_score=report.score is not None)
            await self._bus.tell_gateways(JobChanged(job=job_id, is_graded=True))

"""Gives each submission its grade once its job, and its grader if it has one, has ended.

Every gateway does this. They arrive at the same grades, and at the same id for a grader's job.
"""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple, NoReturn

import structlog
from prometheus_client import Gauge

from rai_course.grading.graders import Graders
from rai_course.grading.scorer import NoScore, Scorer
from rai_shared.errors import Refusal, Unavailable
from rai_shared.loops import every
from rai_shared.models.course import Assignment, Grade, Scoring, Submission
from rai_shared.models.jobs import Job, State
from rai_shared.models.output import Chunk, Kind
from rai_shared.store import Store
from rai_shared.units import KIB, MINUTE

log = structlog.get_logger()

PENDING = Gauge("rai_submissions_pending", "Submissions that wait for their job, their grader or their grade")

_AT_ONCE = 16
_OUR_FAULT = "the service failed, which is not your fault; the staff can see that and have it graded again"


class _Lane(NamedTuple):
    """Its submissions are graded in turn, so that no team, and no regrade of the class, holds up the others."""

    entrant: str
    is_regrade: bool


class _Pause(NamedTuple):
    seconds: float = 0.25
    until: float = 0


class GradingLoop:
    def __init__(self, store: Store, graders: Graders, output_of: Callable[[Job], AsyncIterator[list[Chunk]]]) -> None:
        self._store, self._graders, self._output_of = store, graders, output_of
        self._awaited: dict[str, str] = {}  # by submission: its grader
        self._pauses: dict[str, _Pause] = {}  # by submission, after a part of the service did not answer
        self._busy: set[_Lane] = set()
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def run(self) -> NoReturn:
        async def start_grading() -> None:
            for lane, ready in (await self._ready_by_lane()).items():
                self._busy.add(lane)
                tasks.create_task(self._grade_in_turn(lane, ready), name=f"grading for {lane.entrant}")

        async with asyncio.TaskGroup() as tasks:
            await every(0.5, start_grading)
        raise AssertionError

    async def _ready_by_lane(self) -> dict[_Lane, list[str]]:
        pending = {each.id: _Lane(each.entrant, each.is_regrade) for each in await self._store.submissions.pending()}
        PENDING.set(len(pending))
        self._awaited = {job_id: grader for job_id, grader in self._awaited.items() if job_id in pending}
        self._pauses = {job_id: pause for job_id, pause in self._pauses.items() if job_id in pending}
        live, ready = await self._store.jobs.live_revisions() if pending else {}, defaultdict(list)
        for job_id, lane in pending.items():
            is_paused = time.monotonic() < self._pauses.get(job_id, _Pause()).until
            if not (lane in self._busy or is_paused or self._awaited.get(job_id, job_id) in live):
                ready[lane].append(job_id)
        return ready

    async def _grade_in_turn(self, lane: _Lane, ready: list[str]) -> None:
        for job_id in ready:
            structlog.contextvars.bind_contextvars(job=job_id)
            try:
                async with self._turns:
                    await self._grade(job_id)
            except Unavailable as error:
                if job_id not in self._pauses:
                    log.warning("not graded; will try again", cause=str(error))
                seconds = min(2 * self._pauses.get(job_id, _Pause()).seconds, MINUTE)
                self._pauses[job_id] = _Pause(seconds, time.monotonic() + seconds)
        self._busy.remove(lane)

    async def _grade(self, job_id: str) -> None:
        # The submission is read before the rules: a change of those revises it, and our write then fails.
        submission, job = await self._store.submissions.get(id=job_id), await self._store.jobs.get(job_id)
        if not (submission and submission.is_pending and job and job.state.is_final):
            return
        assignment = await self._store.assignments.get(course=submission.course, name=submission.assignment)
        grade = assignment and await self._grade_for(submission, job, assignment)
        if grade and await self._store.submissions.replace(submission.graded(grade)):
            log.info("submission graded", assignment=submission.assignment, has_score=grade.score is not None)

    async def _grade_for(self, submission: Submission, job: Job, assignment: Assignment) -> Grade | None:
        """None while its grader runs."""
        grade, scored = Grade(state=job.state), job
        try:
            _require_results(job, assignment)
            if assignment.grading:
                scored = await self._graders.grader_of(submission, job, assignment, assignment.grading)
                grade = grade.but(grader=scored.id)
                if not scored.state.is_final:
                    self._awaited[job.id] = scored.id
                    return None
                await self._require_success(scored)
            return grade.but(score=assignment.scoring and await self._score(scored, assignment.scoring))
        except NoScore as why:
            return grade.but(note=str(why), failure=why.failure)
        except Refusal as refusal:  # of the archiver
            if refusal.status >= 500 or refusal.status == 408:
                raise Unavailable(str(refusal)) from None
            cause = str(refusal).partition(". ")[0]
            return grade.but(note=f"its results could not be read: {cause.lower()}", failure=cause)
        except Unavailable:
            raise
        except Exception as error:
            log.exception("grading failed")  # one submission's trouble must not reach the others
            return grade.but(note=_OUR_FAULT, failure=f"the gateway failed with {type(error).__name__}; see its log")

    async def _require_success(self, grader: Job) -> None:
        assert grader.outcome
        if grader.state in (State.ERROR, State.CANCELLED):
            raise NoScore(_OUR_FAULT, f"the grader was not run to its end: {grader.outcome.reason}")
        if grader.state is not State.SUCCEEDED:
            said = await self._last_line_of(grader)
            raise NoScore(
                "the grader did not succeed", f"the grader: {grader.outcome.reason}" + f": {said}" * bool(said)
            )

    async def _last_line_of(self, job: Job) -> str:
        """Of stderr, if it has one."""
        tails = {Kind.STDERR: b"", Kind.STDOUT: b""}
        with contextlib.suppress(Refusal):  # it is no longer kept
            async for chunks in self._output_of(job):
                for chunk in (each for each in chunks if each.kind in tails):
                    tails[chunk.kind] = (tails[chunk.kind] + chunk.data)[-KIB:]
        line = (tails[Kind.STDERR].strip() or tails[Kind.STDOUT].strip()).rpartition(b"\n")[2]
        return "".join(filter(str.isprintable, line.decode(errors="replace")))[:200]

    async def _score(self, job: Job, scoring: Scoring) -> float:
        scorer = Scorer(scoring)
        async for chunks in self._whole_output_of(job):
            await asyncio.to_thread(scorer.feed, chunks)
        return await asyncio.to_thread(scorer.score)

    async def _whole_output_of(self, job: Job) -> AsyncIterator[list[Chunk]]:
        """A sum over a part of it would be a wrong score."""
        count = 0
        async for chunks in self._output_of(job):
            count += len(chunks)
            yield chunks
        if job.outcome and job.outcome.chunks not in (None, count):
            raise NoScore(_OUR_FAULT, "a part of its stored output is missing")


def _require_results(job: Job, assignment: Assignment) -> None:
    """With a grader, any job that left a zip has some. Without, only one that succeeded."""
    assert job.outcome
    if job.state is State.CANCELLED:
        raise NoScore("it was cancelled, and does not count")
    if job.state is State.ERROR:
        raise NoScore(_OUR_FAULT, f"the job was not run to its end: {job.outcome.reason}")
    if assignment.grading and not job.outcome.build_size:
        raise NoScore("the job left nothing to grade")
    if not assignment.grading and job.state is not State.SUCCEEDED:
        raise NoScore("the job did not succeed")

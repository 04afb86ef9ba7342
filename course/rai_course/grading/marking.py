"""What a submission earns under an assignment's rules. It starts the graders that this takes, and records no grade."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import NamedTuple

import structlog

from rai_course.grading import suites
from rai_course.grading.excerpts import last_line_of, output_of_failed_step
from rai_course.grading.graders import Graders
from rai_course.grading.gradescope.reader import ResultsReader
from rai_course.grading.scorer import NoScore, Scorer
from rai_shared.errors import Refusal, Unavailable
from rai_shared.models.assignments import Assignment, Grade, Scoring, Submission
from rai_shared.models.autograders import RESULTS_FILE
from rai_shared.models.jobs import Job, State
from rai_shared.models.output import Chunk
from rai_shared.models.reports import Report
from rai_shared.models.suites import SuiteResult

log = structlog.get_logger()

_OUR_FAULT = "the service failed, which is not your fault; the staff can see that and have it graded again"


class Marking(NamedTuple):
    grade: Grade | None  # none while its grader runs
    report: Report = Report()
    awaited: str | None = None  # that grader; or, beside a grade, the job that times it for the contest


class Marker:
    def __init__(
        self,
        graders: Graders,
        output_of: Callable[[Job], AsyncIterator[list[Chunk]]],
        first_file_of: Callable[[Job], AsyncIterator[bytes]],
    ) -> None:
        self._graders, self._output_of, self._first_file_of = graders, output_of, first_file_of
        self._results = ResultsReader(first_file_of, output_of)

    async def mark(self, submission: Submission, job: Job, assignment: Assignment, *, timed: bool = True) -> Marking:
        """Of one whose job has ended. Without `timed`, any contest is left out. It raises only Unavailable."""
        grade = Grade(state=job.state)
        try:
            _require_an_end_of_its_own(job)
            if assignment.tests and job.state is not State.SUCCEEDED:
                said = await output_of_failed_step(job, self._output_of)
                return Marking(grade, suites.unbuilt_report(assignment, job, said))
            if grader := await self._grader_of(submission, job, assignment):
                if not grader.state.is_final:
                    return Marking(None, awaited=grader.id)
                grade = grade.but(grader=grader.id)
                await self._require_success(grader)
            marking = Marking(grade, await self._report(grader or job, assignment))
            if timed and assignment.contest and all(test.passed for test in marking.report.tests):
                return await self._with_timing(marking, submission, job, assignment)
            return marking
        except NoScore as why:
            return Marking(grade.but(note=str(why), failure=why.failure))
        except Refusal as refusal:  # of the archiver
            if refusal.status >= 500 or refusal.status == 408:
                raise Unavailable(str(refusal)) from None
            cause = str(refusal).partition(". ")[0]
            return Marking(grade.but(note=f"its results could not be read: {cause.lower()}", failure=cause))
        except Unavailable:
            raise
        except Exception as error:
            log.exception("grading failed")  # one submission's trouble must not reach the others
            failure = f"the gateway failed with {type(error).__name__}; see its log"
            return Marking(grade.but(note=_OUR_FAULT, failure=failure))

    async def _grader_of(self, submission: Submission, job: Job, assignment: Assignment) -> Job | None:
        """With a grader, any job that left a zip has results. Without, only one that succeeded."""
        if not (assignment.tests or assignment.grading):
            if job.state is not State.SUCCEEDED:
                raise NoScore("the job did not succeed")
            return None
        if not (job.outcome and job.outcome.build_size):
            raise NoScore("the job left nothing to grade")
        if assignment.grading and assignment.autograder:
            return await self._graders.autograder_of(submission, job, assignment, assignment.grading)
        if assignment.grading:
            return await self._graders.grader_of(submission, job, assignment, assignment.grading)
        return await self._graders.runner_of(submission, job, assignment, suites.tests_of(assignment))

    async def _report(self, scored: Job, assignment: Assignment) -> Report:
        """From the grader, or else from the submission's own job."""
        if assignment.tests:
            return suites.report_from(await self._suite_result_of(scored), assignment)
        if not assignment.scoring and RESULTS_FILE in (scored.work.outputs or ()):
            return await self._results.report_of(scored, assignment)
        return Report(score=assignment.scoring and await self._score(scored, assignment.scoring))

    async def _with_timing(self, marking: Marking, submission: Submission, job: Job, assignment: Assignment) -> Marking:
        """The points stand whatever comes of it."""
        assert marking.grade
        timer = await self._graders.runner_of(submission, job, assignment, suites.contest_of(assignment))
        if not timer.state.is_final:
            return marking._replace(grade=marking.grade.but(is_being_timed=True), awaited=timer.id)
        try:
            await self._require_success(timer)
        except NoScore as why:
            grade = marking.grade.but(grader=timer.id, failure=f"in the contest, {why.failure}")
            return Marking(grade, marking.report.but(output=f"It has no time in the contest: {_OUR_FAULT}."))
        return marking._replace(report=suites.with_timing(marking.report, await self._suite_result_of(timer)))

    async def _require_success(self, grader: Job) -> None:
        assert grader.outcome
        if grader.state in (State.ERROR, State.CANCELLED):
            raise NoScore(_OUR_FAULT, f"the grader was not run to its end: {grader.outcome.reason}")
        if grader.state is not State.SUCCEEDED:
            if grader.work.autograder:
                raise await self._results.lack_of(grader)
            said = "" if grader.work.suite else await last_line_of(grader, self._output_of)
            raise NoScore(
                "the grader did not succeed", f"the grader: {grader.outcome.reason}" + f": {said}" * bool(said)
            )

    async def _suite_result_of(self, runner: Job) -> SuiteResult:
        """Its executor has written that file, and no sandbox."""
        return SuiteResult.model_validate_json(b"".join([block async for block in self._first_file_of(runner)]))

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


def _require_an_end_of_its_own(job: Job) -> None:
    assert job.outcome
    if job.state is State.CANCELLED:
        raise NoScore("it was cancelled, and does not count")
    if job.state is State.ERROR:
        raise NoScore(_OUR_FAULT, f"the job was not run to its end: {job.outcome.reason}")

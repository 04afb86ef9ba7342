"""Fetches the results.json of a grader that has ended, or finds out why there is none."""

import asyncio
from collections.abc import AsyncIterator, Callable

from rai_course.grading.excerpts import OutputOf, last_line_of, output_of_failed_step
from rai_course.grading.gradescope.results import GRADERS_FAULT, MAX_SIZE, report_from, unusable
from rai_course.grading.scorer import NoScore
from rai_shared.errors import Refusal
from rai_shared.models.assignments import Assignment
from rai_shared.models.autograders import RUN_SCRIPT
from rai_shared.models.jobs import Job, State
from rai_shared.models.reports import Report, Visibility


class ResultsReader:
    def __init__(self, first_file_of: Callable[[Job], AsyncIterator[bytes]], output_of: OutputOf) -> None:
        self._first_file_of, self._output_of = first_file_of, output_of

    async def report_of(self, grader: Job, assignment: Assignment) -> Report:
        """Of one that has succeeded. A `grade.run` need not write the file, and then passes with no score."""
        if (content := await self._content(grader)) is None:
            if grader.work.autograder:
                raise await self.lack_of(grader)
            return Report()
        points = assignment.autograder.points if assignment.autograder else None
        report = await asyncio.to_thread(report_from, content, points)
        if report.stdout_visibility is Visibility.HIDDEN:
            return report
        return report.but(stdout=await output_of_failed_step(grader, self._output_of))

    async def lack_of(self, autograder: Job) -> NoScore:
        outcome = autograder.outcome
        assert outcome
        if outcome.run_seconds is None:  # it never began, as when its setup has failed
            return NoScore(GRADERS_FAULT, f"the grader: {outcome.reason}")
        if outcome.state not in (State.SUCCEEDED, State.FAILED):  # most often by the student's own code
            return NoScore(f"the grader was stopped, as {outcome.reason}", f"the grader: {outcome.reason}")
        said = await last_line_of(autograder, self._output_of)
        ending = f"{RUN_SCRIPT} ended with status {outcome.exit_code}"
        return unusable(f"is missing, and {ending}" + f": {said}" * bool(said))

    async def _content(self, grader: Job) -> bytes | None:
        """It stops once it has more than may be read."""
        content = bytearray()
        try:
            async for block in self._first_file_of(grader):
                content += block
                if len(content) > MAX_SIZE:
                    break
        except Refusal as refusal:
            if refusal.status == 404:
                return None
            raise
        return bytes(content)

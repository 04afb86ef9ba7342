"""Grading that changes nothing: of a solution, or of the class under rules that are not published yet.

Nothing is stored of a trial but its jobs. Their ids follow from the rules, so asking again goes on where it was, and a
regrade under those rules finds its graders finished.
"""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

from rai_course.grading.marking import Marker, Marking
from rai_course.results.overrides import score_of
from rai_course.results.standings import Standings
from rai_shared.errors import Refusal
from rai_shared.models.assignments import Assignment, Submission
from rai_shared.store import Store
from rai_shared.units import counted

_AT_ONCE = 8
_PATIENCE = 10  # seconds for which one question waits
_PAUSE = 0.2


class Change(NamedTuple):
    user: str
    before: float | None
    after: float | None


class Forecast(NamedTuple):
    submissions: int
    waiting: int  # for their graders. What follows is known once none does
    changes: Sequence[Change] = ()
    failures: Sequence[str] = ()  # why, for each that would get no new score

    @property
    def summary(self) -> str:
        if self.waiting:
            return f"Tried {self.submissions - self.waiting:,} of {counted(self.submissions, 'submission')}."
        changes = f"{counted(len(self.changes), 'grade')} would change." if self.changes else "No grade would change."
        if not self.failures:
            return changes
        failed = f"{counted(len(self.failures), 'submission')} would get no new score, and keep any earlier one"
        return f"{changes} {failed}, such as for this reason: {self.failures[0]}."


class Trials:
    def __init__(self, store: Store, marker: Marker) -> None:
        self._store, self._marker = store, marker

    async def of_solution(self, solution: Submission, assignment: Assignment) -> Marking | None:
        """None while it is not all in."""
        return (await self._markings([solution], assignment, timed=True)).get(solution.id)

    async def of_class(self, before: Assignment, after: Assignment) -> Forecast:
        submissions = await self._store.submissions.find(course=before.course, assignment=before.name)
        graded = [each for each in submissions if each.grade and not each.by_staff]
        markings = await self._markings(graded, after, timed=False)
        if len(markings) < len(graded):
            return Forecast(len(graded), waiting=len(graded) - len(markings))
        regraded = [as_marked(each, markings[each.id]) for each in graded]
        old, new = Standings(before, graded), Standings(after, regraded)
        scores = (Change(user, score_of(user, old), score_of(user, new)) for user in sorted(old.people))
        failed = (each.latest_grade for each in regraded if each.failed_regrade or (each.grade and each.grade.failure))
        return Forecast(
            len(graded),
            waiting=0,
            changes=[each for each in scores if each.before != each.after],
            failures=[grade.failure or grade.note for grade in failed if grade],
        )

    async def _markings(
        self, submissions: Sequence[Submission], assignment: Assignment, *, timed: bool
    ) -> dict[str, Marking]:
        """Those that are in after a while."""

        async def mark(submission: Submission) -> None:
            async with turns:
                if not (job := await self._store.jobs.get(submission.id)):
                    raise Refusal(409, "A submission has been removed meanwhile. Try again.")
                marking = await self._marker.mark(submission, job, assignment, timed=timed)
            if marking.awaited:
                awaited[submission.id] = marking.awaited
            else:
                markings[submission.id] = marking

        markings: dict[str, Marking] = {}
        awaited = {each.id: each.id for each in submissions}
        turns, until = asyncio.Semaphore(_AT_ONCE), time.monotonic() + _PATIENCE
        while True:
            live = await self._store.jobs.live_among(awaited.values())
            ready = [each for each in submissions if each.id not in markings and awaited[each.id] not in live]
            await asyncio.gather(*map(mark, ready))
            if len(markings) == len(submissions) or time.monotonic() > until:
                return markings
            await asyncio.sleep(_PAUSE)


def as_marked(submission: Submission, marking: Marking) -> Submission:
    assert marking.grade
    return submission.graded(marking.grade.from_report(marking.report))

"""Receipts: one person's, and for staff everyone's. Only the submissions of those concerned are read."""

import time
from collections.abc import Sequence

from pydantic import BaseModel, Field

from rai_course.lookup import assignment_named, standings_around, standings_for
from rai_course.results.disclosure import Disclosure
from rai_course.results.reasons import why
from rai_course.results.standings import Choice, Result
from rai_course.results.tallies import Tallies
from rai_gateway.api import responses
from rai_gateway.api.route import Call, route
from rai_gateway.auth.courses import assignment_for, candidates_for
from rai_gateway.auth.grades import disclosure_for, no_such_submission, submission_named
from rai_gateway.auth.policy import Action
from rai_gateway.streaming.grades import GradeWatcher
from rai_gateway.streaming.job_events import KEEP_ALIVE
from rai_gateway.streaming.watcher import Watcher
from rai_shared.models.assignments import Assignment, Submission, name_of
from rai_shared.store import Store
from rai_shared.units import HOUR


class Page(BaseModel):
    limit: int = Field(200, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)
    counted: bool = Field(False, description="Only those that count: for a team, or for someone who has left one.")


class Own(BaseModel):
    assignment: str = Field("", description="Only those to the assignment of this name.")


class Wait(BaseModel):
    wait: float = Field(
        0, ge=0, allow_inf_nan=False, description="Hold the answer until it is graded; an hour at most."
    )
    timed: bool = Field(False, description="Hold it until it is no longer `being_timed`, too.")

    def is_over_for(self, submission: Submission) -> bool:
        return bool(submission.grade and not (self.timed and submission.grade.is_being_timed))


class ReceiptRoutes:
    def __init__(self, store: Store, tallies: Tallies, watcher: Watcher, grades: GradeWatcher) -> None:
        self._store, self._tallies, self._watcher, self._grades = store, tallies, watcher, grades

    @route("GET", "/v1/assignments/{name}/submissions", Action.SUPERVISE, takes_course=True)
    async def all_submissions(self, call: Call, query: Page) -> responses.PageOfSubmissions:
        """Everyone's submissions, for staff."""
        _, assignment = await assignment_for(self._store, call, call["name"], Action.SUPERVISE)
        newest = self._newest_that_count if query.counted else self._store.submissions.newest
        page, total = await newest(assignment, query.limit, query.offset)
        receipts = await self._of_anyone(assignment, page, call, Disclosure.to_staff())
        return responses.PageOfSubmissions(submissions=receipts, total=total)

    @route("GET", "/v1/submissions", Action.READ, takes_course=True)
    async def own_submissions(self, call: Call, query: Own) -> responses.Submissions:
        """The submissions that you are credited with: in all your courses, unless you name one."""
        receipts = []
        for participant in await candidates_for(self._store, call):
            named = {"name": query.assignment.lower()} if query.assignment else {}
            for assignment in await self._store.assignments.find(course=participant.course.name, **named):
                receipts += await self._own(assignment, call, disclosure_for(call, assignment, participant.course))
        return responses.Submissions(submissions=sorted(receipts, key=lambda each: each.submitted_at, reverse=True))

    @route("GET", "/v1/submissions/{job}", Action.READ)
    async def submission(self, call: Call, query: Wait) -> responses.Submission:
        """The receipt for one.

        For a rerun, which only staff can see, that of the submission that was run again.
        """
        found = await submission_named(self._store, call, call["job"])
        assignment = await assignment_named(self._store, found.course, found.assignment)
        disclosure = disclosure_for(call, assignment, found)
        if query.wait and not query.is_over_for(disclosure.submission(found)):
            await self._hold(call, found, query, disclosure)
        if call.user.name in found.members:
            receipts = await self._own(assignment, call, disclosure)
        else:
            receipts = await self._of_anyone(assignment, [found], call, disclosure)
        for receipt in receipts:
            if receipt.id == (found.rerun_of or found.id):
                return receipt
        raise no_such_submission(found.id)

    async def _hold(self, call: Call, submission: Submission, query: Wait, disclosure: Disclosure) -> None:
        deadline = time.monotonic() + min(query.wait, HOUR)
        with self._watcher.stream_of(call.user.name), self._grades.watch(submission) as watch:
            while call.request.transport and (left := deadline - time.monotonic()) > 0:
                await watch.wait(min(left, KEEP_ALIVE))  # to see whether the reader is still there
                if not watch.submission or query.is_over_for(disclosure.submission(watch.submission)):
                    return

    async def _own(self, assignment: Assignment, call: Call, disclosure: Disclosure) -> list[responses.Submission]:
        standings = await standings_for(self._store, call.user.name, assignment, disclosure)
        choice = standings.people.get(call.user.name)
        return [_receipt(assignment, each, choice, call, disclosure) for each in standings.results]

    async def _of_anyone(
        self, assignment: Assignment, submissions: Sequence[Submission], call: Call, disclosure: Disclosure
    ) -> list[responses.Submission]:
        """Newest first."""
        standings = await standings_around(self._store, submissions, assignment, disclosure)
        ids = {each.id for each in submissions}
        results = (each for each in reversed(standings.results) if each.submission.id in ids)
        return [_receipt(assignment, each, standings.choice_about(each), call, disclosure) for each in results]

    async def _newest_that_count(self, assignment: Assignment, limit: int, offset: int) -> tuple[list[Submission], int]:
        tally = (await self._tallies.of(assignment)).tally
        lines = *tally.teams.values(), *tally.people.values()
        counted = sorted({(line.counted.submitted_at, line.counted.id) for line in lines}, reverse=True)
        return await self._store.submissions.get_many([job_id for _, job_id in counted[offset:][:limit]]), len(counted)


def _receipt(
    assignment: Assignment, result: Result, choice: Choice | None, call: Call, disclosure: Disclosure
) -> responses.Submission:
    submission, grade = result.submission, result.submission.grade
    extension = assignment.extension_for(submission.owner, submission.team)
    sees_grading = call.may(Action.SUPERVISE, submission)
    return responses.Submission(
        **dict(submission) | {"team": name_of(submission.entrant), "free_days": result.lateness.free_days},
        submitted_by=submission.owner,
        deadline=result.deadline,
        extended_for=extension and extension.entrant,
        late=result.is_late,
        late_by=result.late_by,
        days_late=result.lateness.days,
        penalty=result.penalty,
        counts=bool(choice and choice.counted is result),
        best=bool(choice and choice.best is result),
        why=why(assignment, result, choice),
        state=grade.state if grade else "pending",
        score=result.score,
        partial=disclosure.is_partial(result.best_run.grade),
        being_timed=bool(grade and grade.is_being_timed),
        has_report=any(run.grade and run.grade.report for run in result.runs),
        first_score=grade and grade.score,
        note=(grade and result.score is None and grade.note) or None,
        reruns=len(result.reruns),
        grader=grade.grader if grade and sees_grading else None,
        failure=(sees_grading and result.failure) or None,
    )

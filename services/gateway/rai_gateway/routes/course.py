"""Assignments, submissions and rankings. A student learns no other team's name from any of these."""

import hmac
import re

from pydantic import BaseModel, Field

from rai_course.lookup import RecentStandings, assignment_named
from rai_course.results.standings import Result, Standings
from rai_gateway.api import responses
from rai_gateway.api.route import Call, route
from rai_gateway.auth.courses import assignment_for, candidates_for
from rai_gateway.auth.policy import Action
from rai_shared.courses import likeliest
from rai_shared.errors import Refusal
from rai_shared.models.course import Assignment, Submission, name_of
from rai_shared.models.courses import Participant
from rai_shared.models.users import DEFAULT_COURSE
from rai_shared.store import Store


class Page(BaseModel):
    limit: int = Field(200, ge=1, le=1000)
    offset: int = Field(0, ge=0)
    counted: bool = Field(False, description="Only the one that counts for each team.")


class CourseRoutes:
    def __init__(self, store: Store, alias_key: bytes) -> None:
        self._store, self._alias_key = store, alias_key
        self._standings = RecentStandings(store)

    @route("GET", "/v1/assignments", Action.READ, takes_course=True)
    async def assignments(self, call: Call) -> responses.Assignments:
        """The assignments by name, with your deadlines.

        Where several of your courses fit, those of each.
        """
        candidates = await candidates_for(self._store, call)
        found = {each.course.name: await self._store.assignments.find(course=each.course.name) for each in candidates}
        meant = likeliest([each for each in candidates if found[each.course.name]])
        return responses.Assignments(
            assignments=[_assignment(each, one) for each in meant for one in found[each.course.name]]
        )

    @route("GET", "/v1/assignments/{name}", Action.READ, takes_course=True)
    async def assignment(self, call: Call) -> responses.Assignment:
        """One assignment."""
        return _assignment(*await assignment_for(self._store, call, call["name"]))

    @route("GET", "/v1/assignments/{name}/ranking", Action.READ, takes_course=True)
    async def ranking(self, call: Call) -> responses.Ranking:
        """Each team's best score, the best first.

        Other teams are anonymous, except to staff. Past 2,000 submissions, it may be 10 seconds old.
        """
        asker, assignment = await assignment_for(self._store, call, call["name"])
        standings = await self._standings.of(assignment)
        own, sees_names = assignment.entrant(asker.name, asker.team), call.may(Action.SUPERVISE, asker.course)
        ranks = []
        for rank, (submission, is_late, score, _) in standings.ranking():
            is_own = submission.entrant == own
            team = name_of(submission.entrant) if is_own or sees_names else self._alias(submission)
            ranks.append(responses.Rank(rank=rank, team=team, score=score, you=is_own, late=is_late))
        return responses.Ranking(ranking=ranks)

    @route("GET", "/v1/assignments/{name}/submissions", Action.SUPERVISE, takes_course=True)
    async def all_submissions(self, call: Call, query: Page) -> responses.PageOfSubmissions:
        """Everyone's submissions, for staff."""
        _, assignment = await assignment_for(self._store, call, call["name"], Action.SUPERVISE)
        standings = await self._standings.of(assignment)
        counted = {result.submission.id for result in standings.counted()}
        results = [each for each in reversed(standings.results) if each.submission.id in counted or not query.counted]
        page = [_receipt(each, each.submission.id in counted, call) for each in results[query.offset :][: query.limit]]
        return responses.PageOfSubmissions(submissions=page, total=len(results))

    @route("GET", "/v1/submissions", Action.READ, takes_course=True)
    async def own_submissions(self, call: Call) -> responses.Submissions:
        """The submissions that you are credited with: in all your courses, unless you name one."""
        receipts = []
        for participant in await candidates_for(self._store, call):
            for assignment in await self._store.assignments.find(course=participant.course.name):
                receipts += await self._receipts(assignment, call.user.name, call)
        return responses.Submissions(submissions=sorted(receipts, key=lambda each: each.submitted_at, reverse=True))

    @route("GET", "/v1/submissions/{job}", Action.READ)
    async def submission(self, call: Call) -> responses.Submission:
        """The receipt for one."""
        job_id = call["job"]
        found = await self._store.submissions.get(id=job_id) if re.fullmatch("[a-z0-9]{1,64}", job_id) else None
        if not found or found.rerun_of or not call.may(Action.READ, found):
            raise Refusal(404, f"You have no submission {job_id[:64]!r}. `rai submitted` lists yours.")
        member = call.user.name if call.user.name in found.members else found.owner
        receipts = await self._receipts(
            await assignment_named(self._store, found.course, found.assignment), member, call
        )
        return next(receipt for receipt in receipts if receipt.id == job_id)

    async def _receipts(self, assignment: Assignment, member: str, call: Call) -> list[responses.Submission]:
        standings = Standings(assignment, await self._store.submissions.credited_to(member, assignment))
        counted = standings.counted_for(member)
        return [_receipt(result, result is counted, call) for result in standings.results]

    def _alias(self, submission: Submission) -> str:
        """Keyed, so that nobody can try names, and different for each assignment."""
        course = "" if submission.course == DEFAULT_COURSE else f"{submission.course}/"  # its aliases stay as they were
        text = f"alias {course}{submission.assignment} {submission.entrant}"
        return "anonymous-" + hmac.digest(self._alias_key, text.encode(), "sha256").hex()[:6]


def _assignment(asker: Participant, assignment: Assignment) -> responses.Assignment:
    return responses.Assignment(
        **dict(assignment) | {"deadline": assignment.deadline_for(asker.name, asker.team)},
        graded=bool(assignment.grading),
        best=assignment.scoring and assignment.scoring.best,
    )


def _receipt(result: Result, counts: bool, call: Call) -> responses.Submission:
    submission, grade = result.submission, result.submission.grade
    sees_grading = call.may(Action.SUPERVISE, submission)
    return responses.Submission(
        **dict(submission) | {"team": name_of(submission.entrant)},
        submitted_by=submission.owner,
        late=result.is_late,
        counts=counts,
        state=grade.state if grade else "pending",
        score=result.score,
        note=(grade and result.score is None and grade.note) or None,
        reruns=len(result.reruns),
        grader=grade.grader if grade and sees_grading else None,
        failure=(sees_grading and result.failure) or None,
    )

"""The assignments as one person sees them: their own deadline, and how they stand."""

import time

from rai_course.lookup import standings_for
from rai_course.results.disclosure import Disclosure
from rai_course.results.free_days import free_days_of
from rai_course.results.gradebook import cell_of
from rai_course.results.reasons import why
from rai_course.results.tallies import Tallies
from rai_course.submissions import submissions_left
from rai_gateway.api import responses
from rai_gateway.api.responses.assignments import GivenScore, Standing
from rai_gateway.api.route import Call, route
from rai_gateway.auth.courses import assignment_for, candidates_for
from rai_gateway.auth.grades import disclosure_for
from rai_gateway.auth.policy import Action
from rai_shared.courses import likeliest
from rai_shared.models.assignments import Assignment
from rai_shared.models.courses import Participant
from rai_shared.store import Store


class AssignmentRoutes:
    def __init__(self, store: Store, tallies: Tallies) -> None:
        self._store, self._tallies = store, tallies

    @route("GET", "/v1/assignments", Action.READ, takes_course=True)
    async def assignments(self, call: Call) -> responses.Assignments:
        """The assignments by name, with your deadlines and how you stand.

        Where several of your courses fit, those of each.
        """
        candidates = await candidates_for(self._store, call)
        found = {each.course.name: await self._store.assignments.find(course=each.course.name) for each in candidates}
        meant = likeliest([each for each in candidates if found[each.course.name]])
        return responses.Assignments(
            assignments=[await self._as_seen_by(call, each, one) for each in meant for one in found[each.course.name]]
        )

    @route("GET", "/v1/assignments/{name}", Action.READ, takes_course=True)
    async def assignment(self, call: Call) -> responses.Assignment:
        """One assignment."""
        return await self._as_seen_by(call, *await assignment_for(self._store, call, call["name"]))

    async def _as_seen_by(self, call: Call, asker: Participant, assignment: Assignment) -> responses.Assignment:
        deadline = assignment.deadline_for(asker.name, asker.team)
        extension = assignment.extension_for(asker.name, asker.team)
        return responses.Assignment(
            **dict(assignment) | {"deadline": deadline, "contest": bool(assignment.contest)},
            closes=assignment.refuses_after(asker.name, asker.team),
            percent_off_a_day=assignment.percent_off_a_day,
            free_days_left=await self._free_days_left(asker, assignment),
            submissions_left=await submissions_left(self._store, assignment, asker),
            leaderboard=assignment.leaderboard_at(time.time()),
            class_deadline=assignment.deadline,
            extended_for=extension and extension.entrant,
            graded=bool(assignment.grading or assignment.tests),
            best=assignment.best or (assignment.grading and (await self._tallies.of(assignment)).best),
            standing=await self._standing(asker, assignment, disclosure_for(call, assignment, asker.course)),
        )

    async def _free_days_left(self, asker: Participant, assignment: Assignment) -> int | None:
        if not (assignment.percent_off_a_day and asker.course.free_days):
            return None
        return (await free_days_of(self._store, asker.course, asker.name)).left

    async def _standing(self, asker: Participant, assignment: Assignment, disclosure: Disclosure) -> Standing:
        choice = (await standings_for(self._store, asker.name, assignment, disclosure)).people.get(asker.name)
        cell = cell_of(assignment, asker, line := choice and choice.line, time.time())
        return Standing(
            status=cell.status,
            score=cell.score,
            partial=bool(choice and not cell.override and disclosure.is_partial(choice.counted.best_run.grade)),
            late=cell.is_late,
            submission=line and line.counted.id,
            submissions=line.submissions if line else 0,
            why=choice and why(assignment, choice.counted, choice),
            best=line and line.best and line.best.id,
            best_score=line and line.best and line.best.score,
            override=cell.override and GivenScore(score=cell.override.score, reason=cell.override.reason),
        )

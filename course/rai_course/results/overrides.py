"""Scores that the staff give by hand."""

import time

from rai_course.actor import Actor
from rai_course.assignments.changes import revise
from rai_course.results.standings import Standings
from rai_shared.errors import Refusal
from rai_shared.models.assignments import Assignment, Override
from rai_shared.models.audit import Values

MAX_REASON = 500  # characters


async def override(actor: Actor, name: str, kind: str, whom: str, score: float | None, reason: str) -> str:
    """For a user, or each member of a team. With no score, it is taken back. Returns what holds now, in sentences."""
    assignment, reason = await actor.assignment(name), " ".join(reason.split())
    if score is not None and not 0 < len(reason) <= MAX_REASON:
        raise Refusal(422, f"An override needs a reason, of at most {MAX_REASON} characters. The student reads it.")
    students = [
        each.name
        for each in await actor.people()
        if not each.role.is_staff and whom.casefold() == ((each.name if kind == "user" else each.team) or "").casefold()
    ]
    if not students:
        raise Refusal(
            422, f"No student of {actor.course.name} is {'in the team ' * (kind == 'team')}{whom}. See the roster."
        )

    def changed(stored: Assignment) -> Assignment:
        overrides = [each for each in stored.overrides if each.user not in students]
        if score is not None:
            overrides += (
                Override(user=each, score=score, reason=reason, by=actor.name, at=time.time()) for each in students
            )
        return stored.but(overrides=tuple(overrides))

    revision, sentences = await revise(actor.store, assignment, changed), []
    for student in students:
        submissions = await actor.store.submissions.credited_to(student, assignment)
        before, after = (_grade_of(student, Standings(each, submissions)) for each in revision)
        now = "no override" if score is None else f"the score {score:.12g}"
        sentences.append(f"{student} has {now} in {assignment.name}.")
        if before != after:
            await actor.record(
                "override", sentences[-1], assignment=assignment.name, user=student, before=before, after=after
            )
    return " ".join(sentences)


def score_of(student: str, standings: Standings) -> float | None:
    """The one that goes into the gradebook."""
    given = standings.assignment.override_for(student) or standings.counted_for(student)
    return given.score if given else None


def _grade_of(student: str, standings: Standings) -> Values:
    given = standings.assignment.override_for(student)
    return {"score": score_of(student, standings), "reason": given.reason if given else None}

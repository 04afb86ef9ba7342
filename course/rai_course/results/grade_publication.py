"""Publishing an assignment's grades, which shows the tests that waited for it and thaws a frozen leaderboard."""

import time

from rai_course.actor import Actor
from rai_course.assignments.changes import revise
from rai_course.assignments.deadlines import moment_text
from rai_shared.models.assignments import Assignment


async def publish_grades(actor: Actor, name: str, *, published: bool) -> str:
    """Returns what holds now, in sentences."""
    assignment = await actor.assignment(name)
    before, after = await revise(actor.store, assignment, lambda stored: stored.but(grades_published=published))
    summary = f"The grades of {after.name} are {'published' if published else 'not published'}."
    if before.grades_published != published:
        await actor.record("grades", summary, assignment=after.name)
    return summary + _caution(after) * published


def _caution(assignment: Assignment) -> str:
    if not (end := assignment.closes_for_all) or end < time.time():
        return ""
    return f" Some can still hand in, until {moment_text(end, assignment.zone)}."

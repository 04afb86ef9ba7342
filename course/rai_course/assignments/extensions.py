"""Later deadlines for a user or a team."""

from rai_course.actor import Actor
from rai_course.assignments.changes import Revision, revise
from rai_course.assignments.deadlines import due_text, moment_text, parse_extension
from rai_course.assignments.reader import entrant_for
from rai_shared.errors import Refusal
from rai_shared.models.assignments import Assignment, Extension, user_of


async def extend(actor: Actor, name: str, kind: str, whom: str, until: str | None) -> str:
    """`kind` is user or team. With no moment, the extension is taken back. Returns what holds now, in a sentence."""
    assignment = await actor.assignment(name)
    try:
        entrant = entrant_for(kind, whom, await actor.people())
        deadline = None if until is None else parse_extension(until, assignment)
    except ValueError as error:
        raise Refusal(422, f"{error}.") from None

    def changed(stored: Assignment) -> Assignment:
        if deadline is None:
            return stored.but(extensions=tuple(each for each in stored.extensions if each.entrant != entrant))
        if stored.deadline is None or deadline <= stored.deadline:
            raise Refusal(422, f"That is no extension: {stored.name} is {due_text(stored)}.")
        return extended(stored, Extension(entrant=entrant, deadline=deadline))

    revision = await revise(actor.store, assignment, changed)
    await record_extensions(actor, revision)
    return _sentence(revision.after, entrant)


def extended(assignment: Assignment, *extensions: Extension) -> Assignment:
    latest = {each.entrant: each for each in (*assignment.extensions, *extensions)}
    return assignment.but(extensions=tuple(latest.values()))


async def record_extensions(actor: Actor, revision: Revision) -> None:
    """An entry of the audit log for each that has changed."""
    before, after = map(deadlines_in, revision)
    for entrant in before | after:
        if before.get(entrant) != after.get(entrant):
            await actor.record(
                "extend",
                _sentence(revision.after, entrant),
                assignment=revision.after.name,
                user=user_of(entrant),
                before={"deadline": _deadline_text(revision.before, entrant)},
                after={"deadline": _deadline_text(revision.after, entrant)},
            )


def deadlines_in(assignment: Assignment) -> dict[str, float]:
    """By entrant."""
    return {each.entrant: each.deadline for each in assignment.extensions}


def _deadline_text(assignment: Assignment, entrant: str) -> str | None:
    deadline = deadlines_in(assignment).get(entrant, assignment.deadline)
    return moment_text(deadline, assignment.zone) if deadline else None


def _sentence(assignment: Assignment, entrant: str) -> str:
    if entrant not in deadlines_in(assignment):
        return f"The {entrant} has no extension for {assignment.name}."
    return f"For the {entrant}, {assignment.name} is due {_deadline_text(assignment, entrant)}."

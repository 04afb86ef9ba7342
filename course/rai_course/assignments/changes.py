"""What staff change of a published assignment. Two at once lose neither's change."""

from typing import NamedTuple

from rai_shared.models.course import Assignment, Extension
from rai_shared.store import Store


class Revision(NamedTuple):
    before: Assignment
    after: Assignment

    @property
    def changed_keys(self) -> list[str]:
        """As the assignment's file names them."""
        before = self.before.model_dump()
        return [key for key, value in self.after.model_dump().items() if value != before[key]]

    @property
    def needs_a_regrade(self) -> bool:
        return (self.before.grading, self.before.scoring) != (self.after.grading, self.after.scoring)


async def revise(store: Store, wanted: Assignment) -> Revision:
    """Earlier extensions stay. New rules for grading apply to what is in already."""
    tries = []

    def replaced(stored: Assignment) -> Assignment:
        kept = wanted.but(revision=stored.revision, extensions=stored.extensions)
        tries.append(Revision(stored, _extended(kept, *wanted.extensions)))
        return tries[-1].after

    await store.assignments.update(replaced, course=wanted.course, name=wanted.name)
    if tries[-1].needs_a_regrade:
        await store.submissions.request_regrade(wanted)
    return tries[-1]


async def extend(store: Store, assignment: Assignment, extension: Extension) -> None:
    await store.assignments.update(
        lambda stored: _extended(stored, extension), course=assignment.course, name=assignment.name
    )


async def withdraw_extension(store: Store, assignment: Assignment, entrant: str) -> None:
    def without(stored: Assignment) -> Assignment:
        return stored.but(extensions=tuple(each for each in stored.extensions if each.entrant != entrant))

    await store.assignments.update(without, course=assignment.course, name=assignment.name)


def _extended(assignment: Assignment, *extensions: Extension) -> Assignment:
    latest = {each.entrant: each for each in (*assignment.extensions, *extensions)}
    return assignment.but(extensions=tuple(latest.values()))

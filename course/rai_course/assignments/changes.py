"""The one way in which a stored assignment changes, so that two people at once lose neither's change."""

from collections.abc import Callable
from typing import NamedTuple

from rai_shared.models.assignments import Assignment
from rai_shared.store import Store


class Revision(NamedTuple):
    before: Assignment  # as the write found it, which may be later than what the caller had read
    after: Assignment


async def revise(store: Store, assignment: Assignment, change: Callable[[Assignment], Assignment]) -> Revision:
    tries = []

    def noted(stored: Assignment) -> Assignment:
        tries.append(Revision(stored, change(stored)))
        return tries[-1].after

    await store.assignments.update(noted, course=assignment.course, name=assignment.name)
    return tries[-1]

"""The late days that cost a person nothing, over all the assignments of a course.

A submission is given its free days when it is accepted. So its score depends on no other assignment, as tallies need.
"""

from typing import NamedTuple

from rai_course.lookup import standings_for
from rai_course.results.disclosure import Disclosure
from rai_shared.models.courses import Course
from rai_shared.store import Store


class FreeDays(NamedTuple):
    given: int
    used: dict[str, int]  # by assignment

    @property
    def left(self) -> int:
        return max(self.given - sum(self.used.values()), 0)

    def usable_in(self, assignment: str) -> int:
        """Those that were used there serve again: a second submission on a late day takes no further one."""
        return self.left + self.used.get(assignment, 0)


async def free_days_of(store: Store, course: Course, user: str) -> FreeDays:
    used = {}
    for assignment in await store.assignments.find(course=course.name) if course.free_days else ():
        if assignment.percent_off_a_day:
            results = (await standings_for(store, user, assignment, Disclosure.to_staff())).credited_to(user)
            used[assignment.name] = max((each.lateness.free_days for each in results), default=0)
    return FreeDays(course.free_days, used)

"""Who is changing a course. Each operation of the staff takes one, whether `raid` or a request has asked for it."""

from typing import NamedTuple

from rai_course import audit
from rai_course.lookup import assignment_named, participants_of, standings_of
from rai_course.results.standings import Standings
from rai_shared.models.assignments import Assignment
from rai_shared.models.audit import OPERATOR, Values
from rai_shared.models.courses import Course, Participant
from rai_shared.settings import Settings
from rai_shared.store import Store


class Actor(NamedTuple):
    """Whether they may is settled before: by the gateway's policy, or by their holding the store."""

    name: str
    course: Course
    store: Store
    settings: Settings

    @property
    def is_operator(self) -> bool:
        return self.name == OPERATOR

    async def people(self) -> list[Participant]:
        return await participants_of(self.store, self.course)

    async def assignment(self, name: str) -> Assignment:
        return await assignment_named(self.store, self.course.name, name)

    async def standings(self, name: str) -> Standings:
        return await standings_of(self.store, self.course.name, name)

    async def record(
        self,
        action: str,
        summary: str,
        *,
        assignment: str = "",
        user: str = "",
        before: Values | None = None,
        after: Values | None = None,
    ) -> None:
        course, actor = self.course.name, self.name
        await audit.record(
            self.store, course, actor, action, summary, assignment=assignment, user=user, before=before, after=after
        )

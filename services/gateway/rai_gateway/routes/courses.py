"""The caller's courses, and what an instructor changes of one as a whole."""

from pydantic import BaseModel, ConfigDict, Field

from rai_course.courses import changes
from rai_gateway.api import responses
from rai_gateway.api.presenter import Presenter, summary_of_course
from rai_gateway.api.route import Call, route
from rai_gateway.auth.policy import Action
from rai_gateway.routes.staff.requests import StaffRoutes
from rai_shared.courses import participations_of
from rai_shared.models.courses import Course
from rai_shared.settings import Settings
from rai_shared.store import Store


class LimitsRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    limits: dict[str, str | bool | float | None] = Field(
        max_length=100, description="By the setting's name, such as `max_time`: `20m`. Null takes one back."
    )


class FreeDaysRequest(BaseModel):
    days: int = Field(ge=0, le=365)


class CourseRoutes(StaffRoutes):
    def __init__(self, settings: Settings, store: Store, show: Presenter) -> None:
        super().__init__(settings, store)
        self._show = show

    @route("GET", "/v1/courses", Action.READ)
    async def courses(self, call: Call) -> responses.Courses:
        """The courses that you are in."""
        return responses.Courses(courses=list(map(summary_of_course, await participations_of(self._store, call.user))))

    @route("GET", "/v1/courses/{course}", Action.READ)
    async def course(self, call: Call) -> responses.Course:
        """One of them, with your limits in it."""
        return self._shown(call, call.course)

    @route("POST", "/v1/courses/{course}/limits", Action.TEACH)
    async def set_limits(self, call: Call, body: LimitsRequest) -> responses.Course:
        """Change some limits of the course's jobs, within the operator's ceilings."""
        return self._shown(call, await changes.set_limits(self._actor(call), body.limits))

    @route("POST", "/v1/courses/{course}/free-days", Action.TEACH)
    async def set_free_days(self, call: Call, body: FreeDaysRequest) -> responses.Course:
        """Say how many late days cost a student nothing, over the whole term."""
        return self._shown(call, await changes.set_free_days(self._actor(call), body.days))

    @route("POST", "/v1/courses/{course}/archive", Action.TEACH)
    async def archive(self, call: Call) -> responses.Course:
        """Keep the course for reading only. Only the operator can open it again."""
        return self._shown(call, await changes.set_archived(self._actor(call), archived=True))

    def _shown(self, call: Call, course: Course) -> responses.Course:
        participant = call.participant._replace(course=course)
        return responses.Course(
            **dict(summary_of_course(participant)),
            limits=self._show.limits(participant),
            queues=course.queues,
            free_days=course.free_days,
            chosen=course.limits.as_text(),
            ceilings=changes.ceilings_of(course, self._settings).as_text(),
        )

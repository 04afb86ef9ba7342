"""The caller's courses."""

from rai_gateway.api import responses
from rai_gateway.api.presenter import Presenter, summary_of_course
from rai_gateway.api.route import Call, route
from rai_gateway.auth.policy import Action
from rai_shared.courses import participations_of
from rai_shared.store import Store


class MembershipRoutes:
    def __init__(self, store: Store, show: Presenter) -> None:
        self._store, self._show = store, show

    @route("GET", "/v1/courses", Action.READ)
    async def courses(self, call: Call) -> responses.Courses:
        """The courses that you are in."""
        return responses.Courses(courses=list(map(summary_of_course, await participations_of(self._store, call.user))))

    @route("GET", "/v1/courses/{course}", Action.READ)
    async def course(self, call: Call) -> responses.Course:
        """One of them, with your limits in it."""
        summary, limits = summary_of_course(call.participant), self._show.limits(call.participant)
        return responses.Course(**dict(summary), limits=limits, queues=call.course.queues)

"""Fixing a submission's time before its files are sent."""

from rai_course.lookup import find_assignment
from rai_course.submissions import HandIn
from rai_gateway.api import responses
from rai_gateway.api.route import Call, route
from rai_gateway.auth.courses import assignment_for
from rai_gateway.auth.policy import Action
from rai_gateway.jobs.job_request import StampRequest, extras_of
from rai_shared.courses import participant_in
from rai_shared.errors import Refusal
from rai_shared.http.rate_limits import RateLimit
from rai_shared.models.stamps import Stamp
from rai_shared.settings import Settings
from rai_shared.store import Store


class StampRoutes:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._stamps = RateLimit(settings, store, "begin to hand in")

    @route("POST", "/v1/assignments/{name}/stamps", Action.SUBMIT, status=201, takes_course=True)
    async def stamp(self, call: Call, body: StampRequest) -> responses.Stamp:
        """Announce a submission, which then has the time of this request.

        It must name the stamp, bring what was announced, and be in within 10 minutes. A stamp counts as a submission
        until its own has come.
        """
        submitter, assignment = await assignment_for(self._store, call, call["name"], Action.SUBMIT)
        await self._stamps.use(call.user)
        hand_in = HandIn(self._store, self._settings, assignment, submitter, call.received_at)
        return _shown(await hand_in.stamp(body.digest, extras_of(body)))

    @route("DELETE", "/v1/stamps/{stamp}", Action.SUBMIT)
    async def withdraw(self, call: Call) -> responses.Stamp:
        """Give up a stamp, which then counts as nothing. A submission that has used it stays as it is.

        Once your deadline has passed, a stamp from before it cannot be given up.
        """
        stamp = await self._store.stamps.get(id=call["stamp"])
        submitter = await participant_in(self._store, call.user, stamp.course) if stamp else None
        assignment = await find_assignment(self._store, stamp.course, stamp.assignment) if stamp else None
        if not (stamp and stamp.owner == call.user.name and submitter and assignment):
            raise Refusal(404, f"You have no stamp {call['stamp'][:64]!r}. Use the id that came with it.")
        await HandIn(self._store, self._settings, assignment, submitter, call.received_at).give_up(stamp)
        return _shown(stamp)


def _shown(stamp: Stamp) -> responses.Stamp:
    return responses.Stamp(id=stamp.id, at=stamp.at, holds_until=stamp.holds_until)

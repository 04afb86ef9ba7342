"""The caller: who that is, and sealing a password."""

import time

from pydantic import BaseModel, Field

from rai_gateway.api import responses
from rai_gateway.api.presenter import Presenter, summary_of_course
from rai_gateway.api.route import Call, route
from rai_gateway.auth.policy import Action
from rai_gateway.jobs.registry_credentials import MAX_PASSWORD
from rai_shared.courses import likeliest, participations_of
from rai_shared.crypto.sealing import seal_for_user
from rai_shared.gpu_quota import gpu_hours_used
from rai_shared.loops import both
from rai_shared.models.usage import QuotaHolder, week_of
from rai_shared.store import Store
from rai_shared.volumes import stored_bytes


class SealRequest(BaseModel):
    text: str = Field(min_length=1, max_length=MAX_PASSWORD)


class AccountRoutes:
    def __init__(self, store: Store, sealing_key: bytes, show: Presenter) -> None:
        self._store, self._sealing_key, self._show = store, sealing_key, show

    @route("GET", "/v1/whoami", Action.READ, takes_course=True)
    async def whoami(self, call: Call) -> responses.Account:
        """Whose keys these are, that user's courses and limits, and what is used of the quotas."""
        user, given, now = call.user, call.credential, time.time()
        theirs, stored = await both(participations_of(self._store, user), stored_bytes(self._store, user.name))
        likely = [call.named] if call.named else likeliest(theirs)
        meant = likely[0] if len(likely) == 1 else None
        hours = await gpu_hours_used(self._store, QuotaHolder(user.name, meant.course.name), now) if meant else 0
        return responses.Account(
            username=user.name,
            access_key=given.id if given.kind == "key" else user.access_key,
            scope="keys" if given.kind == "key" else given.scope,
            course=meant.course.name if meant else None,
            team=meant.team if meant else None,
            role="staff" if likely and all(each.role.is_staff for each in likely) else "student",
            course_role=meant.role if meant else None,
            courses=list(map(summary_of_course, theirs)),
            sees_fleet=call.may(Action.SEE_FLEET),
            limits=self._show.limits(meant),
            usage=responses.Usage(gpu_hours=round(hours, 6), week_ends_at=week_of(now).end, storage=stored),
        )

    @route("POST", "/v1/seal", Action.SUBMIT)
    async def seal(self, call: Call, body: SealRequest) -> responses.Sealed:
        """Seal a password, so that only this service opens it, and only for you."""
        return responses.Sealed(sealed=seal_for_user(self._sealing_key, call.user.identity, body.text))

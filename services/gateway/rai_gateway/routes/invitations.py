"""Handing out invitations, and accepting one."""

from pydantic import BaseModel, Field

from rai_course import audit
from rai_course.lookup import participants_of
from rai_gateway.api.presenter import Presenter
from rai_gateway.api.responses.credentials import InvitationLink, Invitations, Invited, NotInvited, Session
from rai_gateway.api.route import Call, route
from rai_gateway.auth import invitations
from rai_gateway.auth.invitations import Invitation
from rai_gateway.auth.policy import Action
from rai_gateway.routes.sessions import new_session
from rai_shared.models.courses import Participant
from rai_shared.models.credentials import Credential
from rai_shared.settings import Settings
from rai_shared.store import Store


class Invitees(BaseModel):
    users: list[str] | None = Field(None, max_length=20_000, description="By default, all who have not got in yet.")


class Token(BaseModel):
    token: str = Field(max_length=200, description="From the invitation's link.")


class InvitationRoutes:
    def __init__(self, settings: Settings, store: Store, show: Presenter) -> None:
        self._store, self._show, self._has_provider = store, show, bool(settings.oidc_issuer)

    @route("POST", "/v1/courses/{course}/invitations", Action.TEACH, status=201)
    async def invite(self, call: Call, body: Invitees) -> Invitations:
        """Make links that let people on the roster in. Each works once, for 14 days, and replaces an earlier one."""
        course, links, skipped = call.course.name, [], []
        roster = {each.name: each for each in await participants_of(self._store, call.course)}
        waiting = [name for name, each in roster.items() if not each.user.has_joined(course)]
        for name in waiting if body.users is None else dict.fromkeys(body.users):
            if not (person := roster.get(name)):
                skipped.append(NotInvited(user=name, reason="They are not on this course's roster."))
            elif reason := invitations.reason_not_to_invite(person.user, course, has_provider=self._has_provider):
                skipped.append(NotInvited(user=name, reason=reason))
            else:
                links.append(await self._link_for(person, call))
        return Invitations(invitations=links, skipped=skipped)

    @route("POST", "/v1/sign-in/invitation/check", Action.VISIT)
    async def check(self, call: Call, body: Token) -> Invited:
        """Whom an invitation is for. This does not use it up."""
        user, credential = invitation = await self._invitation(body)
        return Invited(user=user.name, course=credential.course or None, needs_sign_in=not invitation.opens_the_account)

    @route("POST", "/v1/sign-in/invitation", Action.VISIT, status=201)
    async def enter(self, call: Call, body: Token) -> Session:
        """Trade an invitation for a session's token."""
        return await self._accept(call, body, None)

    @route("POST", "/v1/account/invitation", Action.MANAGE_ACCOUNT, status=201)
    async def join(self, call: Call, body: Token) -> Session:
        """Accept an invitation to a further course. All your keys and sessions end, and this new one begins."""
        return await self._accept(call, body, call.credential)

    async def _link_for(self, person: Participant, call: Call) -> InvitationLink:
        user, course = person.user, person.course.name
        url, until = await invitations.invite(self._store, user, self._show.public_url(call.request), course)
        await audit.record(self._store, course, call.user.name, "invite", f"Invited {user.name}.", user=user.name)
        # Not the account's own address, which another course's instructor may have chosen.
        email = person.membership.email
        return InvitationLink(user=user.name, name=user.full_name, email=email, url=url, expires_at=until)

    async def _accept(self, call: Call, body: Token, signed_in_by: Credential | None) -> Session:
        user = await invitations.accept(self._store, await self._invitation(body), signed_in_by)
        return await new_session(self._store, call.request, user)

    async def _invitation(self, body: Token) -> Invitation:
        return await invitations.invitation_of(self._store, body.token, has_provider=self._has_provider)

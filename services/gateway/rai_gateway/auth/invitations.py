"""Invitations: links that work once, for a service with no campus sign-in.

An instructor can follow any link that they hand out. So a course's invitation opens only an account that its own roster
has made, and that nobody has entered yet. Any other must be accepted from within the account, and adds only that
course. The operator's invitation opens any account.
"""

from typing import NamedTuple

from rai_gateway.auth.authentication import require_enabled
from rai_gateway.auth.credentials import find_token, use_up
from rai_shared.errors import Refusal
from rai_shared.models.credentials import PROVIDER, Credential
from rai_shared.models.users import User
from rai_shared.store import Store

_SPENT = "This invitation has been used, has expired or is incomplete. If you did not use it, tell whoever sent it."


class Invitation(NamedTuple):
    user: User
    credential: Credential

    @property
    def opens_the_account(self) -> bool:
        course = self.credential.course
        return not course or (course == self.user.made_by and self.user.is_unclaimed)


def reason_not_to_invite(user: User, course: str, *, has_provider: bool) -> str | None:
    if user.disabled:
        return "The operator has disabled this account."
    if user.has_joined(course):
        return "They have an account already. If they have lost their keys, the operator can run `raid user invite`."
    if has_provider and user.is_unclaimed:
        return "They get in by campus sign-in, and need no invitation."
    return None


async def invite(store: Store, user: User, url: str, course: str = "") -> tuple[str, float]:
    """The link, and when it expires. It replaces any earlier one from this course, or from the operator."""
    for earlier in await store.credentials.find(owner=user.name):
        if earlier.kind == "invitation" and earlier.course == course:
            await store.credentials.delete(id=earlier.id)
    credential, secret = Credential.new("invitation", user, course=course)
    await store.credentials.add(credential)
    # After the #, so that the browser sends it to no server and no proxy's log.
    return f"{url}/#/invitation?token={credential.token(secret)}", credential.expires_at


async def invitation_of(store: Store, token: str, *, has_provider: bool) -> Invitation:
    if not (found := await find_token(store, token, "invitation")):
        raise Refusal(404, _SPENT)
    user, credential = invitation = Invitation(*found)
    require_enabled(user)
    if credential.course and not user.membership_in(credential.course):
        raise Refusal(404, f"{user.name} is no longer on the roster of {credential.course}. Ask its instructor.")
    if credential.course and user.has_joined(credential.course):
        raise Refusal(404, f"{user.name} is in {credential.course} already, and needs no invitation. Sign in.")
    if credential.course and invitation.opens_the_account and has_provider:
        raise Refusal(403, "This service now has campus sign-in. Use that in place of this invitation.")
    return invitation


async def accept(store: Store, invitation: Invitation, signed_in_by: Credential | None) -> User:
    user, credential = invitation
    if not invitation.opens_the_account and not (signed_in_by and signed_in_by.account == user.access_key):
        raise Refusal(
            403,
            f"Another course has made the account {user.name}. Sign in to it, then open this link again. "
            "If you cannot, ask the operator for an invitation.",
        )
    if not await use_up(store, credential):
        raise Refusal(404, _SPENT)

    def accepted(stored: User) -> User:
        if not credential.course:
            return stored.vouched_for()
        # Whoever else got into the account, as the instructor who made it could have, must not follow into this course.
        is_own_binding = signed_in_by and signed_in_by.parent == PROVIDER
        confirmed_in = (*stored.confirmed_in, credential.course)
        return stored.without_credentials().but(
            confirmed_in=confirmed_in, binding=stored.binding if is_own_binding else None
        )

    if not (changed := await store.users.update(accepted, access_key=user.access_key)):
        raise Refusal(404, _SPENT)
    await _carry_over_invitations(store, user, changed)
    return changed


async def _carry_over_invitations(store: Store, before: User, after: User) -> None:
    """Those of other courses are still to be accepted."""
    for other in await store.credentials.find(owner=before.name):
        if other.kind == "invitation" and other.account == before.access_key:
            await store.credentials.replace(other.but(account=after.access_key))

"""Signing in, and what one signs in with."""

from typing import Literal

from pydantic import BaseModel

from rai_gateway.api.responses.base import Instant, about
from rai_gateway.auth.devices import State


class SignInLink(BaseModel):
    url: str


class Session(BaseModel):
    token: str
    expires_at: Instant


class SignInOptions(BaseModel):
    has_provider: bool = about("Whether there is campus sign-in.")


class Departure(BaseModel):
    url: str = about("Where to send the browser.")
    flow: str = about("To keep, and to send with what comes back.")


class KeyRequest(BaseModel):
    code: str = about("To be entered on the web page.")
    access_key: str
    secret_key: str = about("Works once the code has been approved.")
    expires_at: Instant


class KeyRequestState(BaseModel):
    state: State


class Device(BaseModel):
    name: str = about("As the device tells it.")
    address: str = about("From which it asked.")


class NewKey(BaseModel):
    access_key: str
    secret_key: str = about("Shown only this once.")
    profile: str = about("The text of a `.rai_profile` with these keys.")


class CredentialRow(BaseModel):
    id: str = about("Of a key, its access key.")
    kind: Literal["key", "session"]
    name: str
    scope: Literal["keys", "full", "read"]
    created_at: Instant | None
    used_at: Instant | None = about("To within an hour. Not known of the operator's key.")
    expires_at: Instant | None
    is_current: bool = about("Whether this request came with it.")


class KeysAndSessions(BaseModel):
    credentials: list[CredentialRow]
    is_linked: bool = about("Whether a campus sign-in is bound to the account.")


class InvitationLink(BaseModel):
    user: str
    name: str
    email: str = about("As this course's roster gives it.")
    url: str = about("Shown only this once.")
    expires_at: Instant


class NotInvited(BaseModel):
    user: str
    reason: str


class Invitations(BaseModel):
    invitations: list[InvitationLink]
    skipped: list[NotInvited]


class Invited(BaseModel):
    user: str
    course: str | None = about("None if the operator has made the invitation.")
    needs_sign_in: bool = about("Whether it can be accepted only from within the account.")


class Done(BaseModel):
    """An empty object."""

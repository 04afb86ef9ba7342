"""Who is asking. Credentials are looked up on every request, so a change takes effect at once."""

import base64
import re

from aiohttp import web

from rai_gateway.auth.credentials import find_key, find_token
from rai_gateway.auth.policy import TICKET_RULE, Caller, Scope
from rai_gateway.auth.released_tokens import released_credential
from rai_shared.errors import Refusal
from rai_shared.http.rate_limits import RateWindow
from rai_shared.models.credentials import Credential
from rai_shared.models.users import User
from rai_shared.store import Store

_WRONG = "The access key or the secret key is wrong. Check your profile, or ask for new keys."


class Authenticator:
    def __init__(self, store: Store, sealing_key: bytes, max_failures: int) -> None:
        self._store, self._sealing_key, self._max_failures = store, sealing_key, max_failures
        self._failures = RateWindow()

    async def caller_of(self, request: web.Request) -> Caller | None:
        if "Authorization" not in request.headers:
            return None
        scheme, _, value = request.headers["Authorization"].partition(" ")
        user, credential = await (self._bearer(value) if scheme.lower() == "bearer" else self._holder(request))
        require_enabled(user)
        # So that whoever has claimed a name in one course gains nothing when another course lists that name.
        joined = tuple(each for each in user.memberships if user.has_joined(each.course))
        return Caller(user.but(memberships=joined), _scope_of(credential), credential)

    async def _bearer(self, token: str) -> tuple[User, Credential]:
        found = await find_token(self._store, token, "session", "ticket")
        if not (found := found or await released_credential(self._store, self._sealing_key, token)):
            if token.startswith("ticket."):
                raise Refusal(401, TICKET_RULE)
            raise Refusal(401, "Your sign-in has expired. Sign in again, or run `rai web`.")
        return found

    async def _holder(self, request: web.Request) -> tuple[User, Credential]:
        keys = _keys_in(request.headers["Authorization"])
        if not (found := await find_key(self._store, *keys) if keys else None):
            # Only failures are slowed. A whole class may share one address, and its right keys must still work.
            if wait := self._failures.count(request.remote or "", self._max_failures):
                raise Refusal(429, f"{_WRONG} There were too many failed logins; wait {wait}s.", retry_after=wait)
            raise Refusal(401, _WRONG)
        return found


def require_enabled(user: User) -> None:
    if user.disabled:
        raise Refusal(401, f"The user {user.name} is disabled. Ask the operator.")


def _scope_of(credential: Credential) -> Scope:
    if credential.kind == "session":
        return credential.scope
    return "keys" if credential.kind == "key" else "ticket"


def _keys_in(header: str) -> tuple[str, str] | None:
    scheme, _, encoded = header.partition(" ")
    try:
        pair = re.fullmatch(r"(\w+):(\w+)", base64.b64decode(encoded).decode("ascii"))
    except ValueError:
        return None
    return (pair[1], pair[2]) if pair and scheme.lower() == "basic" else None

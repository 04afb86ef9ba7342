"""Who is asking. Keys are looked up on every request, so a change takes effect at once."""

import base64
import re

from aiohttp import web

from rai_gateway.rates import RateWindow
from rai_shared.errors import Refusal
from rai_shared.store import Store
from rai_shared.users import User

_WRONG = "The access key or the secret key is wrong. Check your profile, or ask for new keys."


class Authenticator:
    def __init__(self, store: Store, max_failures: int) -> None:
        self._store, self._max_failures = store, max_failures
        self._failures = RateWindow()

    async def user_of(self, request: web.Request) -> User:
        if "Authorization" not in request.headers:
            raise Refusal(401, "Send your access key and secret key by Basic authentication.")
        keys = _keys_in(request.headers["Authorization"])
        user = await self._store.user_with_key(keys[0]) if keys else None
        if not (keys and user and user.holds(keys[1])):
            # Only failures are slowed. A whole class may share one address, and its right keys must still work.
            if wait := self._failures.count(request.remote or "", self._max_failures):
                raise Refusal(429, f"{_WRONG} There were too many failed logins; wait {wait}s.", retry_after=wait)
            raise Refusal(401, _WRONG)
        if user.disabled:
            raise Refusal(401, f"The user {user.name} is disabled. Ask the operator.")
        return user


def _keys_in(header: str) -> tuple[str, str] | None:
    scheme, _, encoded = header.partition(" ")
    try:
        pair = re.fullmatch(r"(\w+):(\w+)", base64.b64decode(encoded).decode("ascii"))
    except ValueError:
        return None
    return (pair[1], pair[2]) if pair and scheme.lower() == "basic" else None

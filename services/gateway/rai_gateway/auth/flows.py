"""A sign-in that is away at the provider. The browser keeps it, sealed, so any gateway can finish it."""

import hmac
import secrets
import time
from typing import Self

from pydantic import BaseModel, Field

from rai_shared.crypto.sealing import open_for_user, seal_for_user
from rai_shared.errors import Refusal
from rai_shared.units import MINUTE

_LIFETIME = 15 * MINUTE
_HOLDER = "+sign-in"  # no user has this name, so none can seal a flow of their own


def _random() -> str:
    return secrets.token_urlsafe(32)


class Flow(BaseModel):
    redirect_uri: str
    account: str = ""  # the access key of the user who is linking a campus sign-in to their account
    state: str = Field(default_factory=_random)
    nonce: str = Field(default_factory=_random)
    verifier: str = Field(default_factory=_random)
    expires_at: float = Field(default_factory=lambda: time.time() + _LIFETIME)

    def sealed(self, key: bytes) -> str:
        return seal_for_user(key, _HOLDER, self.model_dump_json())

    @classmethod
    def resumed(cls, key: bytes, sealed: str, state: str) -> Self:
        """`state` is what has come back from the provider."""
        flow = cls.model_validate_json(text) if (text := open_for_user(key, _HOLDER, sealed)) else None
        if not (flow and hmac.compare_digest(flow.state.encode(), state.encode())):
            raise Refusal(403, "This sign-in was not begun in this tab: its state is wrong. Sign in again.")
        if time.time() > flow.expires_at:
            raise Refusal(403, "This sign-in took too long. Sign in again.")
        return flow

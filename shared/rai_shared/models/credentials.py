"""What a person can show to get in. Of each secret, only a hash is stored."""

import hmac
import secrets
import time
from typing import Any, Literal, Self

from rai_shared.models.record import Record, Revised
from rai_shared.models.users import User, hash_secret, new_keys
from rai_shared.units import DAY, HOUR, MINUTE

Kind = Literal["key", "session", "ticket", "invitation"]  # a ticket comes in the link of `rai web`, and buys a session
BrowserScope = Literal["read", "full"]  # `read` can also cancel

NEVER = 1e11
LIFETIMES: dict[Kind, float] = {"ticket": 2 * MINUTE, "session": 12 * HOUR, "invitation": 14 * DAY}
PROVIDER = "provider"  # the parent of a session that began with campus sign-in


class Credential(Revised):
    version: Literal[1] = 1
    id: str  # of a key, its access key
    secret_hash: str
    kind: Kind
    owner: str
    account: str  # the owner's own access key. Replacing that one ends all of their credentials, in one write
    name: str = ""  # of the device or the browser
    scope: BrowserScope = "read"  # of a session or a ticket
    parent: str = ""  # the key that a session or a ticket came from, with which it is revoked
    course: str = ""  # whose staff have made an invitation; none for the operator's
    created_at: float | None = None
    used_at: float | None = None
    expires_at: float = NEVER

    @classmethod
    def new(cls, kind: Kind, user: User, **facts: Any) -> tuple[Self, str]:
        """With its secret."""
        public, secret = new_keys() if kind == "key" else (secrets.token_hex(9), secrets.token_hex(24))
        now = time.time()
        return cls.of(user, kind, public, hash_secret(secret)).but(
            created_at=now, expires_at=now + LIFETIMES[kind] if kind in LIFETIMES else NEVER, **facts
        ), secret

    @classmethod
    def of(cls, user: User, kind: Kind, public: str, secret_hash: str) -> Self:
        return cls(id=public, secret_hash=secret_hash, kind=kind, owner=user.name, account=user.access_key)

    @classmethod
    def own_key_of(cls, user: User) -> Self:
        """The key that the operator has handed out, which lies in the user's record."""
        return cls.of(user, "key", user.access_key, user.secret_hash).but(name="The profile from the operator")

    @property
    def is_live(self) -> bool:
        return bool(self.secret_hash) and time.time() < self.expires_at

    def accepts(self, secret: str) -> bool:
        return self.is_live and hmac.compare_digest(self.secret_hash, hash_secret(secret))

    def token(self, secret: str) -> str:
        return f"{self.kind}.{self.id}.{secret}"


class DeviceRequest(Record):
    """A key that `rai login --sso` holds already, and that works once someone has entered its code on the page."""

    version: Literal[1] = 1
    code: str
    access_key: str
    secret_hash: str
    name: str  # as the device tells it
    address: str  # from which it asked
    expires_at: float

"""Users, their keys, and what the operator has granted them."""

import hashlib
import hmac
import secrets
from typing import Literal

from rai_shared.models.record import Record, Revised

NAME_PATTERN, NAME_RULE = "[A-Za-z0-9][A-Za-z0-9._@'+-]{0,63}", "up to 64 letters, digits and . _ @ ' + -"
# No user can have these names.
STAFF = "+staff"  # owns the jobs that grade or rerun submissions
REMOVED = "+removed"  # owns what a user who has been removed had handed in for a team
SERVICE_OWNERS = STAFF, REMOVED


class Grants(Record):
    """Ceilings for one user. Where one is None, the setting of the same name applies."""

    max_time: float | None = None
    max_memory: int | None = None
    max_disk: int | None = None
    max_cores: int | None = None
    max_nodes: int | None = None
    max_running: int | None = None
    max_waiting: int | None = None
    max_rate: int | None = None
    max_storage: int | None = None
    max_gpu_hours: float | None = None
    network: bool | None = None
    build: bool | None = None
    profiling: bool | None = None


class User(Revised):
    version: Literal[1] = 1
    name: str
    access_key: str
    secret_hash: str
    team: str | None = None
    role: Literal["student", "staff"] = "student"
    full_name: str = ""
    email: str = ""
    disabled: bool = False
    grants: Grants = Grants()
    salt: str = ""  # random; none for a user whom an earlier release has added

    @property
    def identity(self) -> str:
        """For what is derived from a user and outlasts them, so that a later user of the name inherits none of it."""
        return f"{self.name} {self.salt}" if self.salt else self.name

    @property
    def namespace(self) -> str:
        """Of their images."""
        return hashlib.sha256(self.identity.encode()).hexdigest()[:32]

    def holds(self, secret_key: str) -> bool:
        return hmac.compare_digest(self.secret_hash, hash_secret(secret_key))


STAFF_USER = User(name=STAFF, access_key="", secret_hash="")  # is not stored, and has the limits that all have


def new_keys() -> tuple[str, str]:
    """An access key and a secret key. The prefixes keep YAML from reading either as a number."""
    return f"ak{secrets.token_hex(9)}", f"sk{secrets.token_hex(24)}"


def hash_secret(secret_key: str) -> str:
    # 192 random bits cannot be guessed, so a slow password hash would only slow every request.
    return hashlib.sha256(secret_key.encode()).hexdigest()

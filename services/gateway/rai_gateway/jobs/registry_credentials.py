"""A job's registry login: from its spec or its owner's profile, in whichever form, to one sealed form."""

import base64

from cryptography.hazmat.decrepit.ciphers.modes import CFB
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from pydantic import BaseModel, ConfigDict, Field

from rai_shared.crypto.sealing import SEALED, open_for_user, seal_for_user
from rai_shared.errors import Refusal
from rai_shared.models.jobs import Login
from rai_shared.models.users import User
from rai_shared.spec import Spec

MAX_PASSWORD = 16_384  # some registries take a whole key file as the password
_OLD = "==AES32=="


class Credentials(BaseModel):
    """For a registry, unless the spec has its own. The password may be plain or sealed."""

    model_config = ConfigDict(extra="forbid")

    username: str = Field("", max_length=2 * MAX_PASSWORD)
    password: str = Field("", max_length=2 * MAX_PASSWORD)
    app_secret: str = Field("", max_length=256, description="The original service's, to open an ==AES32== value.")


def login_for(spec: Spec, profile: Credentials, user: User, key: bytes) -> Login | None:
    def opened(value: str) -> str:
        if value.startswith(_OLD):
            return _open_old(value, profile.app_secret)
        plain = open_for_user(key, user.identity, value) if value.startswith(SEALED) else value
        if plain is None:
            raise Refusal(422, "The registry password was sealed for another user or service. Run `rai encrypt` again.")
        return plain

    username, password = spec.username or profile.username, spec.password or profile.password
    if not (username and password):
        return None
    try:
        return Login(username=opened(username), sealed_password=seal_for_user(key, user.name, opened(password)))
    except Refusal:
        if spec.push or spec.password:
            raise
        return None  # a stale password in a profile must not stop the jobs that never use it


def _open_old(value: str, app_secret: str) -> str:
    """The marker, then base64 of: the marker, an IV, and AES-256-CFB of the password's base64."""
    if not app_secret:
        remedy = "Give the old service's app secret with -s or in ~/.rai_secret, or run `rai encrypt` for a new value."
        raise Refusal(422, f"The registry password is an {_OLD} value. {remedy}")
    try:
        packed = base64.b64decode(value.removeprefix(_OLD)).removeprefix(_OLD.encode())
        cipher = Cipher(algorithms.AES(app_secret.encode().ljust(32, b"=")), CFB(packed[:16]))
        return base64.b64decode(cipher.decryptor().update(packed[16:]), validate=True).decode()
    except ValueError:
        raise Refusal(422, f"The app secret does not open this {_OLD} value. Check it, or run `rai encrypt`.") from None

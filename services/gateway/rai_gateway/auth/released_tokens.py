"""The tokens of earlier releases, which were signed and not stored. They last through an upgrade, and gain nothing."""

import hmac
import re

from rai_shared.models.credentials import Credential, Kind
from rai_shared.models.users import User, hash_secret
from rai_shared.store import Store

_TOKEN = re.compile(r"(ticket|session)\.(\w+)\.([0-9]{1,12})\.(\w+)\.(\w+)", re.ASCII)


async def released_credential(store: Store, key: bytes, token: str) -> tuple[User, Credential] | None:
    if not (found := _TOKEN.fullmatch(token)):
        return None
    purpose, access_key, expires, nonce, signature = found.groups()
    if not (user := await store.users.get(access_key=access_key)):
        return None
    signed = f"token {purpose} {access_key} {expires} {nonce} {user.secret_hash}"
    if not hmac.compare_digest(signature, hmac.digest(key, signed.encode(), "sha256").hex()):
        return None
    kind: Kind = "ticket" if purpose == "ticket" else "session"
    credential = Credential.of(user, kind, nonce, hash_secret(token)).but(parent=access_key, expires_at=int(expires))
    was_revoked = await store.credentials.get(id=nonce)  # nothing else stores one
    return (user, credential) if credential.is_live and not was_revoked else None

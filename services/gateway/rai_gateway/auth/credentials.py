"""Issuing, finding and revoking credentials. They are in the store, so each change holds on every gateway at once."""

import re
import time
from typing import Any

from rai_shared.errors import Refusal
from rai_shared.models.credentials import Credential, Kind
from rai_shared.models.users import User
from rai_shared.store import Store
from rai_shared.units import HOUR

MAX_KEYS = 50
MAX_SESSIONS = 100  # and likewise tickets. One more ends the oldest


async def issue(store: Store, kind: Kind, user: User, **facts: Any) -> tuple[Credential, str]:
    """With its secret."""
    credential, secret = Credential.new(kind, user, **facts)
    await add(store, user, credential)
    return credential, secret


async def add(store: Store, user: User, credential: Credential) -> None:
    await store.credentials.delete_before(time.time())
    others = [each for each in await credentials_of(store, user) if each.kind == credential.kind]
    if credential.kind == "key" and len(others) >= MAX_KEYS:
        raise Refusal(409, f"You have {MAX_KEYS} keys, which is the limit. Revoke one on the page, under Account.")
    for oldest in others[: 1 - MAX_SESSIONS] if credential.kind != "key" else ():
        await store.credentials.delete(id=oldest.id)
    await store.credentials.add(credential)


async def credentials_of(store: Store, user: User) -> list[Credential]:
    """Those that work, oldest first."""
    found = [Credential.own_key_of(user), *await store.credentials.find(owner=user.name)]
    live = (each for each in found if each.is_live and each.account == user.access_key)
    return sorted(live, key=lambda each: each.created_at or 0)


async def find_key(store: Store, access_key: str, secret_key: str) -> tuple[User, Credential] | None:
    if user := await store.users.get(access_key=access_key):
        return (user, Credential.own_key_of(user)) if user.holds(secret_key) else None
    return await _find(store, "key", access_key, secret_key)


async def find_token(store: Store, token: str, *kinds: Kind) -> tuple[User, Credential] | None:
    found = re.fullmatch(rf"({'|'.join(kinds)})\.(\w+)\.(\w+)", token, re.ASCII)
    return await _find(store, *found.groups()) if found else None


async def _find(store: Store, kind: str, public: str, secret: str) -> tuple[User, Credential] | None:
    credential = await store.credentials.get(id=public)
    if not (credential and credential.kind == kind and credential.accepts(secret)):
        return None
    if not (user := await store.users.get(access_key=credential.account)):
        return None
    if kind in ("key", "session") and (credential.used_at or 0) < time.time() - HOUR:  # not a write for each request
        await store.credentials.replace(credential.but(used_at=time.time()))
    return user, credential


async def use_up(store: Store, credential: Credential) -> bool:
    """True for one caller only, on any gateway."""
    is_first = await store.claim(credential.id, time.time(), until=credential.expires_at)
    await store.credentials.delete(id=credential.id)
    return is_first


async def revoke(store: Store, credential: Credential) -> None:
    """With the sessions and tickets that came from it."""
    for child in await store.credentials.find(owner=credential.owner):
        if child.parent == credential.id:
            await store.credentials.delete(id=child.id)
    if credential.id == credential.account:
        await store.users.update(lambda user: user.but(secret_hash=""), access_key=credential.account)
    elif await store.credentials.get(id=credential.id):
        await store.credentials.delete(id=credential.id)
    else:  # an earlier release has signed it, and only a record can say that it is over
        await store.credentials.put(credential.but(secret_hash=""))

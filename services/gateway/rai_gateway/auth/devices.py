"""`rai login --sso`: a device asks for a key, and someone who is signed in to the page enters the code that it shows.

The device gets the key at once, and the approval makes it work. So no secret waits in the store, and any gateway can
serve any step.
"""

import re
import secrets
import time
from typing import Literal

from rai_gateway.auth import credentials
from rai_shared.errors import Refusal
from rai_shared.models.credentials import Credential, DeviceRequest
from rai_shared.models.users import User, hash_secret, new_keys
from rai_shared.store import Store
from rai_shared.units import MINUTE

State = Literal["waiting", "approved", "refused"]

_LIFETIME = 10 * MINUTE
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # they spell no word, and none looks like a digit
_UNKNOWN = "No device is waiting with this code. Check it, or run `rai login --sso` again."


async def request_key(store: Store, name: str, address: str) -> tuple[DeviceRequest, str]:
    """With the secret key."""
    await store.device_requests.delete_before(time.time())
    while True:
        access_key, secret_key = new_keys()
        request = DeviceRequest(
            code=_written("".join(secrets.choice(_LETTERS) for _ in range(8))),
            access_key=access_key,
            secret_hash=hash_secret(secret_key),
            name=name,
            address=address,
            expires_at=time.time() + _LIFETIME,
        )
        if await store.device_requests.add(request):
            return request, secret_key


async def request_with(store: Store, typed: str) -> DeviceRequest:
    request = await store.device_requests.get(code=_written(re.sub("[^A-Z]", "", typed.upper())))
    if not (request and time.time() < request.expires_at):
        raise Refusal(404, _UNKNOWN)
    return request


async def decide(store: Store, request: DeviceRequest, user: User, *, approve: bool) -> None:
    if not await store.claim(request.access_key, time.time(), until=request.expires_at):
        raise Refusal(404, _UNKNOWN)
    try:
        if approve:
            key = Credential.of(user, "key", request.access_key, request.secret_hash)
            await credentials.add(store, user, key.but(name=request.name, created_at=time.time()))
    finally:
        await store.device_requests.delete(code=request.code)


async def state_of(store: Store, access_key: str) -> State:
    # In this order, since an approval adds the key and then deletes the request.
    request = await store.device_requests.get(access_key=access_key)
    if request and time.time() < request.expires_at:
        return "waiting"
    return "approved" if await store.credentials.get(id=access_key) else "refused"


def _written(letters: str) -> str:
    return f"{letters[:4]}-{letters[4:]}"

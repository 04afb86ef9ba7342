"""One's own keys and sessions, and the devices that ask for a key."""

from typing import Annotated

from pydantic import BaseModel, StringConstraints

from rai_gateway.api.presenter import Presenter
from rai_gateway.api.responses.credentials import (
    CredentialRow,
    Device,
    Done,
    KeyRequest,
    KeyRequestState,
    KeysAndSessions,
    NewKey,
)
from rai_gateway.api.route import Call, route
from rai_gateway.auth import credentials, devices
from rai_gateway.auth.policy import Action
from rai_shared.errors import Refusal
from rai_shared.http.rate_limits import AddressLimit, RateWindow
from rai_shared.models.credentials import Credential, DeviceRequest
from rai_shared.models.fleet import Address
from rai_shared.profiles import profile_text
from rai_shared.settings import Settings
from rai_shared.store import Store

_MAX_CODES = 20  # that a user may try in a minute


class KeyName(BaseModel):
    name: Annotated[str, StringConstraints(strip_whitespace=True, max_length=100, pattern=r"^[^\x00-\x1f]+$")]


class Decision(BaseModel):
    approve: bool


class CredentialRoutes:
    def __init__(self, settings: Settings, store: Store, show: Presenter) -> None:
        self._store, self._show = store, show
        self._requests, self._codes = AddressLimit(settings.max_sign_ins), RateWindow()

    @route("GET", "/v1/account/credentials", Action.MANAGE_ACCOUNT)
    async def listing(self, call: Call) -> KeysAndSessions:
        """Your keys and sessions, oldest first."""
        rows = [
            CredentialRow(
                **dict(each) | ({"scope": "keys", "expires_at": None} if each.kind == "key" else {}),
                is_current=each.id == call.credential.id,
            )
            for each in await self._keys_and_sessions(call)
        ]
        return KeysAndSessions(credentials=rows, is_linked=call.user.binding is not None)

    @route("POST", "/v1/account/keys", Action.MANAGE_ACCOUNT, status=201)
    async def new_key(self, call: Call, body: KeyName) -> NewKey:
        """Make a further key."""
        key, secret = await credentials.issue(self._store, "key", call.user, name=body.name)
        posted = await self._store.deployment.address()
        address = Address(url=self._show.public_url(call.request), certificate=posted.certificate if posted else None)
        profile = profile_text(call.user.name, key.id, secret, address)
        return NewKey(access_key=key.id, secret_key=secret, profile=profile)

    @route("DELETE", "/v1/account/credentials/{credential:\\w+}", Action.MANAGE_ACCOUNT)
    async def revoke(self, call: Call) -> Done:
        """Revoke a session, or a key with the sessions that came from it."""
        for each in await self._keys_and_sessions(call):
            if each.id == call["credential"]:
                await credentials.revoke(self._store, each)
                return Done()
        raise Refusal(404, "You have no such key or session. It may have been revoked already.")

    @route("POST", "/v1/sign-in/devices", Action.VISIT, status=201)
    async def request_key(self, call: Call, body: KeyName) -> KeyRequest:
        """Ask for a key of this device's own, as `rai login --sso` does. Its code lasts ten minutes."""
        self._requests.use(call.request)
        request, secret_key = await devices.request_key(self._store, body.name, call.request.remote or "")
        return KeyRequest(**dict(request), secret_key=secret_key)

    @route("GET", "/v1/sign-in/devices/{credential:\\w+}", Action.VISIT)
    async def state(self, call: Call) -> KeyRequestState:
        """Whether the key with this access key has been approved."""
        return KeyRequestState(state=await devices.state_of(self._store, call["credential"]))

    @route("GET", "/v1/account/devices/{code}", Action.MANAGE_ACCOUNT)
    async def device(self, call: Call) -> Device:
        """Which device shows this code."""
        return Device(**dict(await self._request(call)))

    @route("POST", "/v1/account/devices/{code}", Action.MANAGE_ACCOUNT)
    async def decide(self, call: Call, body: Decision) -> Done:
        """Give that device a key to your account, or refuse it."""
        await devices.decide(self._store, await self._request(call), call.user, approve=body.approve)
        return Done()

    async def _request(self, call: Call) -> DeviceRequest:
        if wait := self._codes.count(call.user.name, _MAX_CODES):
            raise Refusal(429, f"You may try {_MAX_CODES} codes a minute. Wait {wait}s.", retry_after=wait)
        return await devices.request_with(self._store, call["code"])

    async def _keys_and_sessions(self, call: Call) -> list[Credential]:
        found = await credentials.credentials_of(self._store, call.user)
        return [each for each in found if each.kind in ("key", "session")]

"""The caller's secrets. A value comes in, and no route gives it back."""

import re
import time

from pydantic import BaseModel, ConfigDict, Field

from rai_gateway.api import responses
from rai_gateway.api.route import Call, route
from rai_gateway.auth.policy import Action
from rai_shared.crypto.sealing import seal_for_user
from rai_shared.errors import Refusal
from rai_shared.models.jobs import VARIABLE_NAME
from rai_shared.models.secrets import MAX_SECRET_SIZE, MAX_SECRETS, Secret
from rai_shared.store import Store
from rai_shared.units import size_text


class SecretRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    value: str = Field(description=f"Text with no NUL, of at most {size_text(MAX_SECRET_SIZE)} in UTF-8.", repr=False)


class SecretRoutes:
    def __init__(self, store: Store, sealing_key: bytes) -> None:
        self._secrets, self._sealing_key = store.secrets, sealing_key

    @route("GET", "/v1/secrets", Action.READ)
    async def names(self, call: Call) -> responses.Secrets:
        """Your secrets, by name and without their values."""
        found = await self._secrets.find(owner=call.user.name)
        return responses.Secrets(secrets=[responses.Secret(**dict(secret)) for secret in found])

    @route("PUT", "/v1/secrets/{secret}", Action.SUBMIT)
    async def put(self, call: Call, body: SecretRequest) -> responses.Secret:
        """Set a secret, or replace it.

        A job that is already submitted keeps the value that it was given.
        """
        owner, name = call.user.name, _name_in(call)
        _check_value(body.value)
        if len({secret.name for secret in await self._secrets.find(owner=owner)} - {name}) >= MAX_SECRETS:
            raise Refusal(409, f"You have {MAX_SECRETS} secrets, which is the limit. Run `rai secret remove NAME`.")
        sealed = seal_for_user(self._sealing_key, call.user.identity, body.value)
        await self._secrets.put(secret := Secret(owner=owner, name=name, sealed=sealed, set_at=time.time()))
        return responses.Secret(**dict(secret))

    @route("DELETE", "/v1/secrets/{secret}", Action.SUBMIT)
    async def remove(self, call: Call) -> responses.Secret:
        """Remove a secret.

        A job that is already submitted keeps the value that it was given.
        """
        if not (secret := await self._secrets.get(owner=call.user.name, name=(name := _name_in(call)))):
            raise Refusal(404, f"You have no secret {name}. `rai secret list` shows yours.")
        await self._secrets.delete(owner=secret.owner, name=name)
        return responses.Secret(**dict(secret))


def _name_in(call: Call) -> str:
    """A wrong one is not quoted, since it may be the value."""
    if not re.fullmatch(VARIABLE_NAME, name := call["secret"]):
        raise Refusal(
            400, "A secret is named as a variable is: by up to 256 letters, digits and _, and no digit first."
        )
    return name


def _check_value(value: str) -> None:
    if not value.strip():
        raise Refusal(400, "The secret's value is empty, so nothing was stored. Give it one.")
    if "\0" in value:
        raise Refusal(400, "The secret holds a NUL, which no variable can. Encode it, as with base64.")
    if len(value.encode()) > MAX_SECRET_SIZE:
        raise Refusal(413, f"The secret is larger than {size_text(MAX_SECRET_SIZE)}. Is it the right file?")

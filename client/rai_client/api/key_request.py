"""Asking for a key of this device's own, which works once the user has entered its code on the web page."""

from __future__ import annotations

import time

from rai_client.api.transport import Transport
from rai_client.errors import Failure, Refused

_POLL = 1  # seconds


class KeyRequest:
    def __init__(self, transport: Transport, device: str) -> None:
        try:
            answer = transport.post("/v1/sign-in/devices", {"name": device[:100] or "A device with no name"})
        except Refused as refusal:
            if refusal.status in (404, 405):
                raise Failure(f"{transport.url} does not offer --sso. Check the address, or run `rai login`.") from None
            raise
        self._transport, self._keys = transport, {name: answer[name] for name in ("access_key", "secret_key")}
        self.code, self.url = answer["code"], f"{transport.url}/#/device"

    def wait(self) -> dict[str, str]:
        """For the `access_key` and the `secret_key`."""
        path = f"/v1/sign-in/devices/{self._keys['access_key']}"
        while (state := self._transport.call("GET", path)["state"]) == "waiting":
            time.sleep(_POLL)
        if state != "approved":
            raise Failure("The code was refused or has expired, and nothing was saved. Run `rai login --sso` again.")
        return self._keys

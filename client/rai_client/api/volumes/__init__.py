"""Volumes: named trees that the service keeps. `upload` and `download` move their files."""

from __future__ import annotations

import re

from rai_client.api import Json
from rai_client.api.transport import Transport, with_query
from rai_client.errors import Failure

_TITLE = re.compile(r"(?:([A-Za-z0-9][A-Za-z0-9._@'+-]{0,63})/)?([A-Za-z0-9][A-Za-z0-9._-]{0,62})")


class Volume:
    def __init__(self, transport: Transport, title: str) -> None:
        """By its name, or as OWNER/NAME. It need not be there yet."""
        if not (found := _TITLE.fullmatch(title)):
            rule = "Use up to 63 letters, digits and . _ -, or write OWNER/NAME."
            raise Failure(f"{title[:80]!r} is no volume's name. {rule}")
        self.transport, self._owner, self._path = transport, found[1], f"/v1/volumes/{found[2]}"

    def describe(self) -> Json:
        """Its `owner`, its current `version` and `size`, its `shares`, and the `versions` that are kept."""
        return self.transport.call("GET", self.route())

    def share(self, *, user: str | None = None, team: str | None = None, write: bool = False) -> Json:
        return self.transport.call("PUT", self.route("shares", user=user, team=team, write=write))

    def unshare(self, *, user: str | None = None, team: str | None = None) -> Json:
        return self.transport.call("DELETE", self.route("shares", user=user, team=team))

    def remove(self) -> Json:
        return self.transport.call("DELETE", self.route())

    def route(self, part: str = "", **query: object) -> str:
        return with_query(f"{self._path}/{part}" if part else self._path, {"owner": self._owner, **query})


def title_of(volume: Json) -> str:
    return f"{volume['owner']}/{volume['name']}"

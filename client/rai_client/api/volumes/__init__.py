"""Volumes: named trees that the service keeps. `upload` and `download` move their files."""

from __future__ import annotations

import re

from rai_client.api import Json
from rai_client.api.transport import Transport, with_query
from rai_client.errors import Failure

_TITLE = re.compile(r"(?:([A-Za-z0-9][A-Za-z0-9._@'+-]{0,63})/)?([A-Za-z0-9][A-Za-z0-9._-]{0,62})")


class Volume:
    def __init__(self, transport: Transport, title: str, course: str | None = None) -> None:
        """By its name, or as OWNER/NAME. It need not be there yet."""
        if not (found := _TITLE.fullmatch(title)):
            rule = "Use up to 63 letters, digits and . _ -, or write OWNER/NAME."
            raise Failure(f"{title[:80]!r} is no volume's name. {rule}")
        self.transport, self._owner, self._path = transport, found[1], f"/v1/volumes/{found[2]}"
        self._course = course  # in which a team is looked for

    def describe(self) -> Json:
        """Its `owner`, its current `version` and `size`, its `shares`, and the `versions` that are kept."""
        return self.transport.call("GET", self.route())

    def share(
        self, *, user: str | None = None, team: str | None = None, course: str | None = None, write: bool = False
    ) -> Json:
        """With a user, a team, or all of a course. Beside `team`, `course` says whose team that is."""
        return self.transport.call("PUT", self.route("shares", **self._grantee(user, team, course), write=write))

    def unshare(self, *, user: str | None = None, team: str | None = None, course: str | None = None) -> Json:
        return self.transport.call("DELETE", self.route("shares", **self._grantee(user, team, course)))

    def _grantee(self, user: str | None, team: str | None, course: str | None) -> Json:
        if user or team:
            return {"user": user, "team": team, "course": (course or self._course) if team else None}
        if not course:  # the client's own does not count here, or a slip would share it with a class
            raise Failure("Say with whom: --user NAME, --team NAME, or --course NAME for everyone in it.")
        return {"everyone": True, "course": course}

    def remove(self) -> Json:
        return self.transport.call("DELETE", self.route())

    def route(self, part: str = "", **query: object) -> str:
        return with_query(f"{self._path}/{part}" if part else self._path, {"owner": self._owner, **query})


def title_of(volume: Json) -> str:
    return f"{volume['owner']}/{volume['name']}"

"""A group: many jobs with one upload, one summary and one cancel."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Iterator

from rai_client.api import Json
from rai_client.api.job import Job
from rai_client.api.resource import Resource
from rai_client.api.transport import Transport

LIVE = ("queued", "running")
_SLOWEST_POLL = 2  # seconds


class Group(Resource):
    def __init__(self, transport: Transport, number: int) -> None:
        super().__init__(transport, f"/v1/groups/{number}")
        self.number = number

    def submit(self, request: Json, members: list[Json], origin: Json) -> None:
        """Each member says how its job differs from the request."""
        path = f"{self._path}/jobs"
        self._record = self._transport.post(path, request | {"jobs": members}, query=origin, silence=120)

    def job(self, index: int) -> Job:
        record = self._transport.call("GET", f"{self._path}/jobs/{index}")
        return Job(self._transport, record["id"], record)

    def changes(self) -> Iterator[tuple[int, str]]:
        """Each job's index and state, now and whenever that changes, until all have ended."""
        known: dict[int, str] = {}
        pause = 0.05
        while True:
            states = self.refresh()["states"]
            for index, state in enumerate(states):
                if known.get(index) != state:
                    known[index], pause = state, 0.05 + len(states) / 10_000
                    yield index, state
            if not any(state in LIVE for state in states):
                return
            self._transport.reporter.progress(summary(states))
            time.sleep(pause)
            pause = min(1.5 * pause, _SLOWEST_POLL)


def summary(states: Iterable[str]) -> str:
    return ", ".join(f"{count:,} {state.replace('_', ' ')}" for state, count in Counter(states).most_common())

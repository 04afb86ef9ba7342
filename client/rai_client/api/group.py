"""A group: many jobs with one upload, one summary and one cancel."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Iterator

from rai_client.api import Json
from rai_client.api.job import Job
from rai_client.api.resource import Resource
from rai_client.api.results import Result, sorted_by
from rai_client.api.transport import Transport
from rai_client.errors import Refused

LIVE = ("queued", "running")
FAILED = ("failed", "timed_out", "out_of_memory", "out_of_disk", "error")
_SLOWEST_POLL = 2  # seconds


class Group(Resource):
    """Its jobs have indexes from 0. One that was retried is represented by its newest run."""

    def __init__(self, transport: Transport, number: int, record: Json | None = None) -> None:
        super().__init__(transport, f"/v1/groups/{number}", record)
        self.number = number

    def __repr__(self) -> str:
        return f"<Group {self.number}>"

    def wait(self) -> Group:
        """Until all its jobs have ended, well or not."""
        for _ in self.changes():
            pass
        return self

    def jobs(self) -> list[Job]:
        """By index."""
        return [result.job for result in self._results()]

    def results(self, sort: str = "index", *, reverse: bool = False) -> list[Result]:
        """One for each job, as they are now. `sort` is any column of `rai results`."""
        return sorted_by(sort, list(self._results()), reverse=reverse)

    def retry(self, *, cancelled: bool = False) -> list[int]:
        """Runs the jobs that have failed again, and if asked those that were cancelled. Returns their indexes."""
        wanted = (*FAILED, "cancelled") if cancelled else FAILED
        if indexes := [index for index, state in enumerate(self.refresh()["states"]) if state in wanted]:
            self._record = self._transport.post(f"{self._path}/retry", {"indexes": indexes}, silence=120)
        return indexes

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
            self._transport.reporter.progress(self.summary())
            time.sleep(pause)
            pause = min(1.5 * pause, _SLOWEST_POLL)

    def summary(self) -> str:
        """As in "3 running, 2 pending", by the service's last answer."""
        counts: Counter[str] = Counter(self.record["states"])
        pending = self.record.get("pending", 0)  # an older service has none
        counts.update(running=-pending, pending=pending)
        return summary(counts.elements())

    def reasons_for_not_running(self) -> Counter[str]:
        """Of the jobs that were cancelled unasked, as when a parent has failed."""
        if "cancelled" not in self.record["states"]:
            return Counter()
        try:
            reasons = [row["reason"] for row in self._rows() if row["state"] == "cancelled"]
        except Refused:  # by an older service, whose jobs have no parents
            return Counter()
        return Counter(reason for reason in reasons if not reason.startswith("it was cancelled"))

    def _results(self) -> Iterator[Result]:
        return (Result(row, Job(self._transport, row["id"])) for row in self._rows())

    def _rows(self) -> Iterator[Json]:
        start = 0
        while start is not None:
            page = self._transport.call("GET", f"{self._path}/results", query={"start": start})
            yield from page["results"]
            start = page["next"]


def summary(states: Iterable[str]) -> str:
    return ", ".join(f"{count:,} {state.replace('_', ' ')}" for state, count in Counter(states).most_common())

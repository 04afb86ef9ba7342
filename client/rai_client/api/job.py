"""A job at the service: its state, its output and its results."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from rai_client.api import Json
from rai_client.api.events import Event, events_of
from rai_client.api.job_request import JobOptions, name_and_variables
from rai_client.api.resource import Resource
from rai_client.api.transport import SILENCE, Transport
from rai_client.arguments import path_from
from rai_client.errors import INTERRUPTED, REFUSED, file_errors_as_failures
from rai_client.formatting import printable

if TYPE_CHECKING:
    from rai_client.api.download import BuildZip
    from rai_client.api.tunnel import Tunnel

_STAMP_HOLDS_FOR = 600  # seconds; a busy service lets a stamped submission wait
_STATUSES = {"succeeded": 0, "timed_out": 124, "out_of_memory": 137, "out_of_disk": 137, "cancelled": INTERRUPTED}


class Job(Resource):
    """Its properties are up to date: until the job has ended, each use of one asks the service."""

    def __init__(self, transport: Transport, job_id: str, record: Json | None = None) -> None:
        super().__init__(transport, f"/v1/jobs/{quote(job_id, safe='')}", record)
        self.id = job_id

    @classmethod
    def submitted(cls, transport: Transport, path: str, request: Json, origin: Json | None = None) -> Job:
        key, silence = os.urandom(16).hex(), _STAMP_HOLDS_FOR if "stamp" in request else SILENCE
        record = transport.post(path, request, query=origin, headers={"Idempotency-Key": key}, silence=silence)
        return cls(transport, record["id"], record)

    def __repr__(self) -> str:
        """Asks the service nothing."""
        if not self._record:
            return f"<Job {self.id}>"
        state, reason = self._record["state"], self._record["reason"]
        if not self._has_ended():
            return f"<Job {self.id}, last seen {state}>"
        return f"<Job {self.id} {state}>" if state == "succeeded" else f"<Job {self.id} {state}: {printable(reason)}>"

    @property
    def state(self) -> str:
        return str(self._current()["state"])

    @property
    def exit_code(self) -> int | None:
        code: int | None = self._current()["exit_code"]
        return code

    @property
    def reason(self) -> str | None:
        """Why it waits, or why it ended."""
        reason: str | None = self._current()["reason"]
        return reason

    def wait(self) -> Job:
        """Until it has ended, well or not."""
        while not self._has_ended():
            self.wait_briefly()
        return self

    def wait_briefly(self) -> Json:
        """Until it has ended, or for as long as the service may keep silent with room to spare."""
        return self._ask("GET", {"wait": SILENCE // 2})

    def events(self, *, follow: bool = True) -> Iterator[Event]:
        """From the first to the `end`, or without `follow` those so far."""
        for event in events_of(self._transport, self._path, self.id, follow=follow):
            if event.name == "end":
                self._record = event.data
            yield event

    def log(self) -> bytes:
        """The stdout and stderr of the latest attempt, so far."""
        return self._transport.fetch("GET", f"{self._path}/log")

    @file_errors_as_failures()
    def download(self, folder: str | Path) -> None:
        """Unpacks /build into the folder. Files of the same name are replaced, and others are left alone."""
        path = path_from(folder, "folder")
        self.build_zip().download(path)

    def build_zip(self) -> BuildZip:
        from rai_client.api.download import BuildZip

        return BuildZip(self._transport, self._current(), self.refresh)

    def tunnel(self, request: Json) -> Tunnel:
        """To a `command` or a `port`, or with neither to the job's shell."""
        from rai_client.api.tunnel import Tunnel

        return Tunnel(self._transport, self.id, request)

    def reopen(self, shell: Json, options: JobOptions) -> Job:
        """A new job, whose shell begins where this one has ended."""
        return Job.submitted(self._transport, f"{self._path}/shell", {**shell, **name_and_variables(options)})

    def _has_ended(self) -> bool:
        return bool(self._record and self._record["ended_at"])

    def _current(self) -> Json:
        return self.record if self._has_ended() else self.refresh()


def exit_status(record: Json) -> int:
    """Of a job that has ended, as a shell would have it."""
    if record["state"] == "failed":
        return int(record["exit_code"] or REFUSED)
    return _STATUSES.get(record["state"], REFUSED)

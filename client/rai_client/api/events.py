"""A job's server-sent events, each exactly once however often the connection drops."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from http.client import HTTPResponse
from typing import NamedTuple

from rai_client.api import Json
from rai_client.api.transport import BROKEN, Outage, Transport, with_query


class Event(NamedTuple):
    name: str  # queued, progress, step, stdout, stderr, note, attempt or end
    data: Json

    @property
    def output(self) -> bytes:
        """What the job wrote, which only `stdout` and `stderr` carry."""
        return base64.b64decode(self.data.get("base64", ""))


def events_of(transport: Transport, path: str, job_id: str, *, follow: bool) -> Iterator[Event]:
    outage = Outage(transport, f"The job goes on; `rai attach {job_id}` takes it up again.")
    resume_at, has_ended = "", False
    while True:
        try:
            headers = {"Last-Event-ID": resume_at} if resume_at else {}
            with transport.open("GET", f"{path}/events?follow={int(follow)}", headers=headers) as response:
                for fields in _messages(response):
                    outage.over()
                    if "event" in fields:
                        resume_at = fields.get("id", resume_at)
                        yield Event(fields["event"], json.loads(fields["data"]))
                        has_ended = fields["event"] == "end"
            if has_ended or not follow:
                return
            raise ConnectionError("the stream ended before the job did")
        except BROKEN as error:
            if has_ended:
                return
            outage.endure(error)


def changes_of(transport: Transport, query: Json) -> Iterator[str]:
    """The name of each event of `/v1/changes`, for ever. An empty one only says that the stream is alive."""
    outage = Outage(transport, "Try again later.")
    while True:
        try:
            with transport.open("GET", with_query("/v1/changes", query)) as response:
                for fields in _messages(response):
                    outage.over()
                    yield fields.get("event", "")
        except BROKEN as error:
            outage.endure(error)


def _messages(response: HTTPResponse) -> Iterator[dict[str, str]]:
    """Only whole ones. Unlike readline, read1 raises when a stream is cut, so a part of a line is never taken."""
    rest, fields = b"", {}
    while block := response.read1(1 << 18):
        *lines, rest = (rest + block).split(b"\n")
        for line in lines:
            if line:
                name, _, value = line.decode().partition(": ")
                fields[name] = value
            else:
                yield fields
                fields = {}

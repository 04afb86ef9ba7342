"""What one person does on a deadline night: the requests of an open page, and those of `rai --submit`."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.course import Course
from rai_client.api.events import changes_of
from rai_client.api.job_request import JobOptions
from rai_client.bench.night.findings import Findings
from rai_client.errors import Failure, Refused, Unreachable
from rai_client.profile import Profile
from rai_client.project.folder import Project

_AFTER_A_FAILURE = 2  # seconds, as on the page


class Work(NamedTuple):
    """What every student hands in."""

    assignment: str
    project: Project
    spec_path: str | None
    options: JobOptions


class View(NamedTuple):
    name: str
    paths: Sequence[str]  # that it loads
    shows_standings: bool


class OpenPage:
    """It loads its view at first, and again whenever the service says that the course has changed."""

    def __init__(self, profile: Profile, view: View, findings: Findings) -> None:
        self._client, self._view, self._waits = Client(profile, findings), view, findings.waits[view.name]

    def stay_open(self, until: threading.Event) -> None:
        while not until.is_set():
            with contextlib.suppress(Failure):
                self._follow(until)
            until.wait(_AFTER_A_FAILURE)

    def _follow(self, until: threading.Event) -> None:
        transport, query = self._client.transport, {"course": self._client.course}
        for event in changes_of(transport, query | {"standings": str(self._view.shows_standings)}):
            if until.is_set():
                return
            if event == "course":
                began = time.monotonic()
                for path in self._view.paths:
                    transport.fetch("GET", path)
                self._waits.append(time.monotonic() - began)


class Student:
    def __init__(self, profile: Profile, findings: Findings) -> None:
        self.profile, self._findings = profile, findings
        self.began_at = self.graded_at = 0.0  # by this machine's clock
        self.receipt: Json | None = None

    def hand_in(self, work: Work) -> None:
        with Client(self.profile, self._findings) as client:
            try:
                self._hand_in(Course(client), work)
            except (Refused, Unreachable):
                pass  # each has been noted
            except Failure as failure:
                self._findings.request_failed(str(failure))

    def _hand_in(self, course: Course, work: Work) -> None:
        waits, self.began_at = self._findings.waits, time.time()
        _, job = course.hand_in(*work)
        asked_at = time.time()
        self.receipt = course.receipt(job.id)
        waits["receipt"].append(time.time() - asked_at)
        waits["accepted"].append(time.time() - self.began_at)
        for _event in job.events():
            pass
        self.receipt = course.wait_for_grade(self.receipt)
        self.graded_at = time.time()
        waits["graded"].append(self.graded_at - self.began_at)
        course.report_for(self.receipt)

"""One job of a load test: what `rai -p` does at a terminal, and then the zip, with each phase timed."""

from __future__ import annotations

import tempfile
import time
import zipfile
import zlib
from datetime import datetime
from pathlib import Path
from typing import Callable, Literal, NamedTuple

from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.job import Job
from rai_client.api.job_request import JobOptions
from rai_client.errors import Failure, Refused
from rai_client.profile import Profile
from rai_client.project.folder import Project, Spec

PHASES = ("upload", "wait", "start", "first_output", "run", "zip", "total")


class Outcome(NamedTuple):
    kind: Literal["succeeded", "failed", "refused", "cancelled"]
    reason: str = ""
    job_id: str | None = None
    seconds: dict[str, float] | None = None  # by phase


class Workload(NamedTuple):
    """What every job runs."""

    project: Project
    spec: Spec
    options: JobOptions


class TimedJob:
    def __init__(self, profile: Profile, workload: Workload, due: float) -> None:
        self._profile, self._workload, self._due = profile, workload, due
        self._id: str | None = None
        self._is_unwanted = self._is_cancelled = False
        self._moments: dict[str, float] = {}  # in seconds after it was due
        self.outcome = Outcome("failed", "the client failed")

    def run(self, when_over: Callable[[TimedJob], None]) -> None:
        try:
            with Client(self._profile) as client:
                self.outcome = self._run(client)
        except (Failure, OSError) as error:
            if isinstance(error, Refused) and error.status == 429 and not self._id:
                self.outcome = Outcome("refused")
            else:  # without its id, so that like reasons are counted together
                self.outcome = Outcome("failed", str(error).replace(self._id or "ID", "ID"), self._id)
        finally:
            when_over(self)

    def cancel(self, client: Client) -> None:
        """Repeat it until the job is over, since its submission may be on its way."""
        self._is_unwanted = True
        if self._id and not self._is_cancelled:
            self._is_cancelled = True
            client.job(self._id).cancel()

    def _run(self, client: Client) -> Outcome:
        project, spec, options = self._workload
        source = client.upload(project, client.check(spec, options)["limits"])
        if self._is_unwanted:
            return Outcome("cancelled")
        job = client.start(source, spec, options._replace(terminal=True, clean=True, folder=None))
        self._id = job.id
        self._note("accepted")
        self._follow(client, job)
        if job.state == "cancelled" and self._is_unwanted:
            return Outcome("cancelled")
        if job.state != "succeeded":
            return Outcome("failed", f"{job.state}: {job.record['reason']}", job.id)
        if "step" in self._moments:  # a job that only builds an image has no /build
            self._fetch_zip(job)
        return Outcome("succeeded", seconds=phases(job.record, self._moments))

    def _follow(self, client: Client, job: Job) -> None:
        try:
            for name, _ in job.events():
                self._note("output" if name in ("stdout", "stderr") else name)
                if name == "attempt":
                    self._moments.pop("step", None)
        except Refused:
            self.cancel(client)  # or it would load the service unseen
            raise

    def _fetch_zip(self, job: Job) -> None:
        with tempfile.TemporaryDirectory(prefix="rai-bench-") as folder:
            job.build_zip().save(path := Path(folder, "build.zip"))
            self._note("fetched")
            if not is_sound_zip(path):
                raise Failure("its zip is damaged")

    def _note(self, moment: str) -> None:
        self._moments.setdefault(moment, time.perf_counter() - self._due)


def phases(job: Json, moments: dict[str, float]) -> dict[str, float]:
    """Only spans are taken from the service, so its clock need not agree with ours."""
    submitted, started, ended = (
        datetime.fromisoformat(job[f"{name}_at"].replace("Z", "+00:00")).timestamp()
        for name in ("submitted", "started", "ended")
    )
    wait, run, total = max(started - submitted, 0), job["run_seconds"] or 0, moments.get("fetched", moments["end"])
    around_the_run = max(ended - started - run, 0)
    # We may hear of the first command late, but it cannot have begun later than the run's length allows.
    start = min(max(moments.get("step", total) - moments["accepted"] - wait, 0), around_the_run)
    seconds = {"upload": moments["accepted"], "wait": wait, "start": start, "run": run, "total": total}
    seconds["zip"] = around_the_run - start + total - moments["end"]
    return seconds | ({"first_output": moments["output"]} if "output" in moments else {})


def is_sound_zip(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        return False

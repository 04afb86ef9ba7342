"""One user's way to the service."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rai_client.api import Json
from rai_client.api.job import Job
from rai_client.api.job_request import JobOptions, origin_of, request_for
from rai_client.api.transport import Transport
from rai_client.arguments import path_from, require, variables_from
from rai_client.errors import Failure, Refused, file_errors_as_failures
from rai_client.profile import Profile, load_profile
from rai_client.reporter import SILENT, Reporter

if TYPE_CHECKING:
    from rai_client.api.grid import Grid
    from rai_client.api.group import Group
    from rai_client.api.parents import Parent
    from rai_client.api.volumes import Volume
    from rai_client.project.folder import Project, Spec

_LARGEST_PAGE = 500
_ID_LENGTH = 14


class Client:
    """With no profile given, it finds the keys as `rai` does. `course` is as `rai --course`."""

    @file_errors_as_failures()
    def __init__(
        self, profile: Profile | None = None, reporter: Reporter = SILENT, *, course: str | None = None
    ) -> None:
        require(profile := profile or load_profile(), Profile, "profile", "none, and name the file in RAI_PROFILE")
        self.course = course or profile.course
        self.profile, self.reporter = profile._replace(course=self.course), reporter
        self.transport = Transport(self.profile, reporter)
        self.url = self.transport.url

    def __repr__(self) -> str:
        return f"<Client of {self.url}>"

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.transport.close()

    @file_errors_as_failures()
    def submit(
        self,
        folder: str | Path,
        spec: str | Path | None = None,
        env: Mapping[str, object] | None = None,
        after: Parent | Sequence[Parent] | None = None,
        *,
        inputs: Mapping[str, Parent] | None = None,
        resume: Job | str | None = None,
        name: str | None = None,
        clean: bool = False,
        architecture: str | None = None,
        queue: str | None = None,
        keep_going: bool = False,
    ) -> Job:
        """Returns once the job is accepted. `spec` is a file to use in place of the folder's rai_build.yml.

        The job starts once the jobs and groups in `after` and `inputs` have succeeded, and sees the /build of each
        input at its path. It starts with the /build of `resume`, once that has ended in any way.
        """
        from rai_client.api.parents import parents_for
        from rai_client.project.folder import Project

        project, env = Project(folder), variables_from(env)
        options = JobOptions(
            architecture, queue, keep_going, folder=project.folder, name=name, environment=env, clean=clean
        )._replace(parents=parents_for(self.job_or_group, after, inputs, resume))
        chosen = project.spec(spec)
        limits = self.check(chosen, options)["limits"]  # first, so that a typo costs no upload
        return self.start(self.upload(project, limits), chosen, options)

    @file_errors_as_failures()
    def sweep(
        self,
        folder: str | Path,
        grid: Grid,
        spec: str | Path | None = None,
        env: Mapping[str, object] | None = None,
        after: Parent | Sequence[Parent] | None = None,
        *,
        inputs: Mapping[str, Parent] | None = None,
        resume: Job | str | None = None,
        name: str | None = None,
        architecture: str | None = None,
        queue: str | None = None,
        keep_going: bool = False,
    ) -> Group:
        """Submits a job for each combination of a grid such as `{"LR": [0.1, 0.01], "BS": [16, 32]}`.

        Each job gets its values as variables, in text. The rest is as for `submit`.
        """
        from rai_client.api.grid import check_grid
        from rai_client.api.parents import parents_for
        from rai_client.project.folder import Project

        project, env = Project(folder), variables_from(env)
        options = JobOptions(architecture, queue, keep_going, folder=project.folder, name=name, environment=env)
        options = options._replace(parents=parents_for(self.job_or_group, after, inputs, resume))
        chosen = project.spec(spec)
        limits = self.check(chosen, options)["limits"]
        check_grid(grid, options.environment, limits["max_group"])
        return self.start_sweep(self.upload(project, limits), chosen, options, grid)

    def job(self, job_id: str) -> Job:
        """By its id, by the start of that, or as `last`. A whole id asks the service nothing until the job is used."""
        require(job_id, str, "job_id", "a job's id as text; `group` takes a group's number")
        job = Job(self.transport, job_id)
        return job if len(job_id) >= _ID_LENGTH else Job(self.transport, job.record["id"], job.record)

    def jobs(self, count: int = 20) -> Iterator[Job]:
        """The latest first."""
        require(count, int, "count", "a whole number")
        before = None
        while count > 0:
            page = self.transport.call("GET", "/v1/jobs", query={"limit": min(count, _LARGEST_PAGE), "before": before})
            yield from (Job(self.transport, record["id"], record) for record in page["jobs"])
            count -= len(page["jobs"])
            if not (before := page["next"]):
                return

    # The steps of `submit`, for those who have something to do between them

    def check(self, spec: Spec, options: JobOptions, *, strict: bool = True, warn: bool = True) -> Json:
        """The `spec` as the service reads it, its `warnings`, and the user's `limits`."""
        checked = self._check(spec, options, "job" if strict and not options.assignment else "", strict=strict)
        for warning in checked["warnings"] if warn else ():
            self.reporter.warn(warning)
        return checked

    def _check(self, spec: Spec, options: JobOptions, before: str, **query: object) -> Json:
        query |= {"spec_name": spec.name, "architecture": options.architecture, "queue": options.queue}
        query["course"] = options.course or self.course
        headers = {"Content-Type": "text/plain", "RAI-Before": before}
        return self.transport.call("POST", "/v1/check", query=query, body=spec.text.encode(), headers=headers)

    def upload(self, project: Project, limits: Json) -> str:
        """Returns the id of a source, from which any number of jobs may start."""
        from rai_client.api.upload import send_project

        items = project.scan(self.profile, limits["max_files"], self.reporter)
        return send_project(self.transport, project, items, limits)

    def check_without_commands(self, spec: Spec, options: JobOptions) -> Json:
        """For a job that brings its own command, and so may have an empty spec. Flags may yet replace its resources."""
        return self._check(spec, options, "command")

    def upload_without_commands(self, project: Project, spec: str | None, options: JobOptions) -> tuple[Spec, str]:
        chosen = project.spec_if_any(spec)
        return chosen, self.upload(project, self.check_without_commands(chosen, options)["limits"])

    def start(self, source: str, spec: Spec, options: JobOptions, **instead: object) -> Job:
        """`instead` is a `command` or a `shell`, in place of the spec's commands."""
        request = request_for(source, spec, options, self.profile)
        request |= {"terminal": options.terminal, "assignment": options.assignment, **instead}
        return Job.submitted(self.transport, "/v1/jobs", request, origin_of(options, self.profile))

    # Groups

    def start_sweep(self, source: str, spec: Spec, options: JobOptions, grid: Grid, **instead: object) -> Group:
        """As `start`, for a grid that has been checked."""
        from rai_client.api.grid import members_of

        request, origin = request_for(source, spec, options, self.profile) | instead, origin_of(options, self.profile)
        group = self.open_group(str(request.get("name") or origin.get("project", "")), list(grid))
        group.submit(request, members_of(grid), origin)
        return group

    def open_group(self, name: str, variables: Sequence[str] = ()) -> Group:
        """An empty one, so that its number is known before its jobs are made."""
        request = {"name": name.encode(errors="replace").decode()[:200], "variables": variables}
        return self.group(self.transport.post("/v1/groups", request)["number"])

    def group(self, number: int) -> Group:
        from rai_client.api.group import Group

        return Group(self.transport, number)

    def groups(self) -> list[Json]:
        return list(self.transport.call("GET", "/v1/groups")["groups"])

    def job_or_group(self, name: str) -> Job | Group:
        """A number is a group's before it is the start of an id. After a sweep, `last` is its group."""
        if name.isdecimal() and len(name) < 10:
            try:
                (group := self.group(int(name))).refresh()
                return group
            except Refused as no_group:
                with contextlib.suppress(Refused):
                    return self.job(name)
                raise no_group from None
        job = self.job(name)
        return self.group(job.record["group"]) if name == "last" and job.record["group"] else job

    # Secrets

    def set_secret(self, name: str, value: str) -> None:
        """Later jobs whose spec lists the name under `secrets` find the value in that variable."""
        require(value, str, "value", "text")
        self.transport.call("PUT", _path_of_secret(name), body=json.dumps({"value": value}).encode())

    def secrets(self) -> list[Json]:
        """The `name` of each, and its `set_at`."""
        return list(self.transport.call("GET", "/v1/secrets")["secrets"])

    def remove_secret(self, name: str) -> None:
        self.transport.call("DELETE", _path_of_secret(name))

    # Volumes, each by its name or as OWNER/NAME

    @file_errors_as_failures()
    def put_volume(self, name: str, folder: str | Path) -> int:
        """Makes the folder the volume's next version, and returns its number. Only what has changed is sent."""
        from rai_client.api.volumes.upload import Upload

        private = [self.profile.path] if self.profile.path else []
        return Upload(self.volume(name), path_from(folder, "folder"), self.whoami()["limits"], private).run()

    @file_errors_as_failures()
    def get_volume(self, name: str, folder: str | Path, version: int | None = None) -> int:
        """Writes that version, or the current one, into the folder, whose other files stay. Returns its number."""
        from rai_client.api.volumes.download import download

        return download(self.volume(name), path_from(folder, "folder"), version)

    def volume(self, name: str) -> Volume:
        """To describe, share or remove."""
        from rai_client.api.volumes import Volume

        require(name, str, "name", "a volume's name as text")
        return Volume(self.transport, name, self.course)

    def volumes(self) -> list[Json]:
        """The user's own, and then those that are shared with them."""
        return list(self.transport.call("GET", "/v1/volumes")["volumes"])

    # The account and the service

    def whoami(self) -> Json:
        return self.transport.call("GET", "/v1/whoami", query={"course": self.course})

    def queue(self) -> Json:
        """The `executors`, and what is `waiting` for them."""
        return self.transport.call("GET", "/v1/queue")

    def ticket(self) -> Json:
        """Its `url` signs the user in to the web page, once."""
        return self.transport.call("POST", "/v1/tickets", query={"scope": "full"})

    def seal(self, text: str) -> str:
        """A registry's password in a form that only the service can open."""
        return str(self.transport.post("/v1/seal", {"text": text})["sealed"])


def _path_of_secret(name: str) -> str:
    """A wrong name may be NAME=VALUE, so it goes neither into a message nor into a proxy's log."""
    if not re.fullmatch(r"[A-Za-z_]\w*", str(name), re.ASCII):
        raise Failure("A secret's name has only letters, digits and _, and no digit first. Write it like HF_TOKEN.")
    return f"/v1/secrets/{name}"

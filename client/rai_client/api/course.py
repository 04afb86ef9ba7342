"""A student's side of a course: its assignments, handing one in, and the scores."""

from __future__ import annotations

import contextlib
import re
import time
from pathlib import Path

from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.job import Job
from rai_client.api.job_request import JobOptions, name_and_variables
from rai_client.api.stamp import saying_if_kept_waiting, stamped
from rai_client.api.upload import check_size, send_project
from rai_client.errors import Failure
from rai_client.project.digests import exact_digest_of
from rai_client.project.folder import Project, Spec
from rai_client.project.required_files import missing_from
from rai_client.project.scanner import Item, too_many, with_steady_folders

_USUAL_FILES, _USUAL_BYTES = 200_000, 1 << 30
_HELD_FOR = 15  # seconds; less than the silence after which a connection counts as broken
_EMPTY_REPORT: Json = {"tests": [], "withheld": [], "columns": {}, "partial": False, "being_timed": False}
_EMPTY_REPORT |= dict.fromkeys(("max_score", "output", "stdout", "lateness", "contest"))


class Course:
    def __init__(self, client: Client) -> None:
        self._client, self._transport, self._reporter = client, client.transport, client.reporter

    def assignments(self) -> list[Json]:
        return list(self._get("/v1/assignments")["assignments"])

    def assignment(self, name: str) -> Json:
        return self._get(_path_of(name))

    def ranking(self, name: str) -> Json:
        return self._get(f"{_path_of(name)}/ranking")

    def hand_in(
        self, name: str, project: Project, spec_path: str | Path | None, options: JobOptions
    ) -> tuple[Json, Job]:
        """Returns the assignment too."""
        client, path = self._client, _path_of(name)
        items = with_steady_folders(self._items_of(project))
        announced: Json = {
            "digest": exact_digest_of(items, str(project.folder), self._reporter),
            "image": options.image,
        }
        with contextlib.suppress(Failure):  # under the staff's spec, the project needs none
            announced["spec"] = project.spec(spec_path).text
        with stamped(self._transport, path, client.course, announced | name_and_variables(options)) as stamp:
            assignment = self.assignment(name)
            return assignment, self._send(assignment, project, items, spec_path, options, stamp)

    def _items_of(self, project: Project) -> list[Item]:
        """Only for a very large project is the service asked for its limits first, so that no home folder is read."""
        client = self._client
        try:
            items = project.scan(client.profile, _USUAL_FILES, self._reporter)
        except Failure:
            if (most := client.whoami()["limits"]["max_files"]) <= _USUAL_FILES:
                raise
            items = project.scan(client.profile, most, self._reporter)
        if sum(item.size for item in items) > _USUAL_BYTES:
            check_size(items, client.whoami()["limits"])
        return items

    def _send(
        self,
        assignment: Json,
        project: Project,
        items: list[Item],
        spec_path: str | Path | None,
        options: JobOptions,
        stamp: Json,
    ) -> Job:
        client, name = self._client, assignment["name"]
        options = options._replace(course=assignment.get("course"))  # an earlier release has no courses
        if assignment["spec"]:
            self._reporter.say(f"{name} runs the staff's commands, and not those of your spec.")
            spec, checked = Spec("rai_build.yml", assignment["spec"]), client.whoami()
        else:
            checked = client.check(spec := project.spec(spec_path), options)
        if len(items) > (most := checked["limits"]["max_files"]):
            raise too_many(items, most)
        if missing := missing_from(project.folder, items, assignment["require"]):
            raise Failure(f"Nothing was sent: {name} needs {', '.join(missing)}. Add that to the project.")
        source = send_project(self._transport, project, items, checked["limits"])
        with saying_if_kept_waiting(self._reporter) if stamp else contextlib.nullcontext():
            job = client.start(source, spec, options._replace(assignment=name), **stamp)
        for warning in job.record["warnings"]:
            if warning not in checked.get("warnings", ()):
                self._reporter.warn(warning)
        return job

    def receipts(self) -> list[Json]:
        """Of the user's submissions and their team's."""
        return list(self._get("/v1/submissions")["submissions"])

    def receipt(self, job_id: str) -> Json:
        return self._transport.call("GET", f"/v1/submissions/{job_id}")

    def wait_for_grade(self, receipt: Json, *, timed: bool = False) -> Json:
        """With `timed`, for its time in the contest too."""
        query, earliest = {"wait": _HELD_FOR, "timed": int(timed)}, 0.0
        while receipt["state"] == "pending" or (timed and receipt["being_timed"]):
            time.sleep(max(earliest - time.monotonic(), 0))  # a service of an earlier release answers at once
            earliest = time.monotonic() + 1
            receipt = self._transport.call("GET", f"/v1/submissions/{receipt['id']}", query=query)
        return receipt

    def report(self, job_id: str) -> Json:
        """With the tests that the user may see."""
        return self._transport.call("GET", f"/v1/submissions/{job_id}/report")

    def report_for(self, receipt: Json) -> Json:
        """A service of an earlier release has no reports, and its receipt says all."""
        return self.report(receipt["id"]) if "has_report" in receipt else _EMPTY_REPORT | receipt

    def _get(self, path: str) -> Json:
        return self._transport.call("GET", path, query={"course": self._client.course})


def _path_of(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name):
        raise Failure(f"{name!r} is not an assignment's name. `rai submitted` lists them.")
    return f"/v1/assignments/{name}"

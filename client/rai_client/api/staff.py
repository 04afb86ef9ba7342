"""The staff's side of a course. The service reads every file, so that all clients and the page agree."""

from __future__ import annotations

import base64
import errno
import re
import secrets
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from rai_client import formatting
from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.transport import BROKEN, Outage
from rai_client.api.unzip import unzip
from rai_client.api.upload import send_project
from rai_client.errors import Failure
from rai_client.project import scanner
from rai_client.project.attachments import Tree, attached_file, attached_folder, content_of, gathered
from rai_client.project.folder import Project

_SILENCE = 600  # a large class takes the service a while


class Staff:
    def __init__(self, client: Client, assignment: str | None = None, *, teaching: bool = False) -> None:
        """The assignment, and whether it takes an instructor, tell the course where the client names none."""
        self._client, self._transport = client, client.transport
        self.course = client.course or _course_for(client, assignment, teaching)
        self._root = f"/v1/courses/{_segment(self.course)}"

    def describe(self) -> Json:
        """With the limits that its instructors have `chosen`, and its `ceilings`."""
        return self._get("")

    def set_limits(self, limits: Mapping[str, str | None]) -> Json:
        return self._post("/limits", limits=limits)

    def set_free_days(self, days: int) -> Json:
        return self._post("/free-days", days=days)

    def people(self) -> list[Json]:
        return list(self._get("/roster")["people"])

    def import_roster(
        self, file: Path, columns: Mapping[str, str], encoding: str | None, *, drop_missing: bool, dry_run: bool
    ) -> Json:
        options = {"columns": columns, "encoding": encoding, "drop_missing": drop_missing, "dry_run": dry_run}
        return self._post("/roster", file=_sent(file), **options)

    def invite(self, users: list[str] | None) -> Json:
        return self._post("/invitations", users=users)

    def send_assignment(self, file: Path) -> Json:
        """Uploads what the file names. The next three methods take what this returns."""
        needs = self._post("/attachments/needed", file=(sent := _sent(file)))
        limits, reporter = self._client.whoami()["limits"], self._client.reporter
        files = {path: _base64(attached_file(file, path)) for path in needs["files"]}
        trees = {path: attached_folder(file, path, limits["max_files"], reporter) for path in needs["folders"]}
        paths = [(each["path"], each["place"], each["is_optional"]) for each in needs["test_files"]]
        test_files = self._attach(gathered(file, paths, limits["max_files"], reporter), limits) if paths else None
        folders = {path: self._attach(tree, limits) for path, tree in trees.items()}
        return {"file": sent, "files": files, "folders": folders, "test_files": test_files}

    def publish(self, sent: Json, *, dry_run: bool) -> Json:
        return self._post("/assignments", **sent, dry_run=dry_run)

    def try_solution(self, sent: Json, solution: Project) -> Json:
        """Waits for its `report`."""
        client, limits = self._client, self._client.whoami()["limits"]
        items = solution.scan(client.profile, limits["max_files"], client.reporter)
        source = send_project(self._transport, solution, items, limits)
        client.reporter.say("Building and grading it.")
        while not (tried := self._post("/trials/solution", **sent, solution=source))["report"]:
            client.reporter.progress(f"Still at it. `rai logs {tried['job']}` shows its build.")
        return tried

    def try_change(self, sent: Json) -> Json:
        """Waits until it is known whose grades would change, as does the next."""
        return self._forecast("/trials/change", sent)

    def try_regrade(self, assignment: str) -> Json:
        return self._forecast(f"{_path_of(assignment)}/trials/regrade", {})

    def summary(self, assignment: str) -> Json:
        return self._get(f"{_path_of(assignment)}/summary")

    def failure_rates(self, assignment: str) -> list[Json]:
        return list(self._get(f"{_path_of(assignment)}/tests")["tests"])

    def extend(self, assignment: str, user: str | None, team: str | None, deadline: str | None) -> Json:
        return self._post(f"{_path_of(assignment)}/extensions", user=user, team=team, deadline=deadline)

    def override(self, assignment: str, user: str | None, team: str | None, score: float | None, reason: str) -> Json:
        return self._post(f"{_path_of(assignment)}/overrides", user=user, team=team, score=score, reason=reason)

    def regrade(self, assignment: str, *, drop_kept_scores: bool) -> Json:
        return self._post(f"{_path_of(assignment)}/regrade", drop_kept_scores=drop_kept_scores)

    def rerun(self, assignment: str, times: int, team: str | None) -> Json:
        return self._post(f"{_path_of(assignment)}/rerun", times=times, team=team, key=secrets.token_hex(16))

    def publish_grades(self, assignment: str, *, published: bool) -> Json:
        return self._post(f"{_path_of(assignment)}/grades/publication", published=published)

    def export(self, assignment: str, folder: Path) -> int:
        return self._unpack(f"{_path_of(assignment)}/export.zip", folder)

    def fill_canvas(self, assignment: str, file: Path, column: str | None, encoding: str | None) -> Json:
        return self._post(f"{_path_of(assignment)}/canvas", file=_sent(file), column=column, encoding=encoding)

    def submissions_of(self, assignment: str, user: str) -> list[Json]:
        return list(self._get(f"{_path_of(assignment)}/students/{_segment(user)}/submissions")["submissions"])

    def files_of(self, submission: str) -> Json:
        return self._get(f"/submissions/{submission}/source")

    def download_source(self, submission: str, folder: Path) -> int:
        return self._unpack(f"/submissions/{submission}/source.zip", folder)

    def diff(self, submission: str) -> Json:
        return self._get(f"/submissions/{submission}/diff")

    def log(self, assignment: str | None, user: str | None, count: int) -> list[Json]:
        """Newest first."""
        entries: list[Json] = []
        while len(entries) < count:
            page = self._get(
                "/log", assignment=assignment, user=user, offset=len(entries), limit=min(count - len(entries), 1000)
            )
            entries += page["entries"]
            if not page["more"]:
                break
        return entries

    def _get(self, path: str, **query: object) -> Json:
        return self._transport.call("GET", self._root + path, query=query, silence=_SILENCE)

    def _post(self, path: str, **body: object) -> Json:
        return self._transport.post(self._root + path, body, silence=_SILENCE)

    def _forecast(self, path: str, body: Json) -> Json:
        while (forecast := self._post(path, **body))["waiting"]:
            self._client.reporter.progress(forecast["summary"])
        return forecast

    def _attach(self, tree: Tree, limits: Json) -> str:
        if tree.size > limits["max_unpacked"]:
            raise scanner.too_large(tree.items, limits["max_unpacked"])
        return str(self._transport.call("POST", f"{self._root}/attachments", body=tree.blocks, silence=_SILENCE)["id"])

    def _unpack(self, path: str, folder: Path) -> int:
        """Returns the number of files. The zip is made as it is sent, so a broken download starts again."""
        outage = Outage(self._transport, "Try again later.")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:  # not the temporary folder, which may be in memory
            while True:
                try:
                    with self._transport.open("GET", self._root + path, silence=_SILENCE) as response:
                        shutil.copyfileobj(response, file, 1 << 20)
                    break
                except BROKEN as error:
                    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                        raise
                    outage.endure(error)
                    file.seek(0)
                    file.truncate()
            return unzip(file, folder, self._client.reporter.warn)


def _course_for(client: Client, assignment: str | None, teaching: bool) -> str:
    """`default` if that fits, else the only course that does. Where none fits, the service says why of the nearest."""

    def has_the_assignment(course: Json) -> bool:
        published = client.transport.call("GET", "/v1/assignments", query={"course": course["name"]})["assignments"]
        return any(each["name"] == (assignment or "").lower() for each in published)

    courses = client.transport.call("GET", "/v1/courses")["courses"]
    for fits in (
        lambda course: course["role"] != "student",
        lambda course: course["role"] == "instructor" or not teaching,
        lambda course: not assignment or has_the_assignment(course),
        lambda course: not course["archived"],
        lambda course: course["name"] == "default",
    ):
        if len(courses) > 1:
            courses = list(filter(fits, courses)) or courses
    if len(courses) != 1:
        names = ", ".join(course["name"] for course in courses)
        raise Failure(f"Say which course with --course: {names}." if names else "You are in no course. Ask its staff.")
    return str(courses[0]["name"])


def _path_of(assignment: str) -> str:
    return f"/assignments/{_segment(assignment)}"


def _segment(name: str) -> str:
    if not re.match("[A-Za-z0-9]", name):
        raise Failure(f"{name!r} is not a name. Check its spelling.")
    return quote(name, safe="", errors="replace")


def _sent(file: Path) -> Json:
    return {"name": formatting.printable(file.name)[:255], "content": _base64(content_of(file))}


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()

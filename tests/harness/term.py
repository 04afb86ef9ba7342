"""A course on two gateways and an archiver in this process. No job runs: the tests give the grades."""

import asyncio
import base64
import contextlib
import csv
import io
import itertools
import time

import aiohttp
from aiohttp.test_utils import TestServer

from rai_admin.bootstrap.adapters import open_blobs, open_store
from rai_archiver.service import Archiver
from rai_client.cli import parser
from rai_client.cli.console import Console
from rai_course.assignments.deadlines import moment_text
from rai_course.grading.reports import record_grade
from rai_gateway.service import Gateway
from rai_shared.bus.memory import MemoryBus
from rai_shared.crypto.links import Signer
from rai_shared.models.assignments import Grade
from rai_shared.models.reports import Report
from rai_shared.models.users import Membership
from rai_shared.settings import Settings
from rai_shared.units import DAY
from tests.harness import records
from tests.harness.clients import basic, tar_of

PEOPLE = {"prof": {"role": "instructor"}, "ada": {"team": "red"}, "bo": {"team": "red"}, "cy": {}}
PROJECT = tar_of({"rai_build.yml": "commands: {build: [make]}"})
STAFF = "/v1/courses/default"


def in_days(days):
    return moment_text(time.time() + days * DAY, "UTC")


class Term:
    def __init__(self, store, session, urls, monkeypatch, capsys):
        self.store, self.session, self.urls = store, session, itertools.cycle(urls)
        self.monkeypatch, self.capsys = monkeypatch, capsys

    async def http(self, user, path, **body):
        url, keys = next(self.urls) + path, basic(user, "secret")
        async with self.session.request("POST" if body else "GET", url, headers=keys, **body) as answer:
            return await (answer.json() if "json" in answer.content_type else answer.text("utf-8-sig"))

    async def rai(self, user, line):
        """What it prints, with single spaces."""
        for name, value in {"RAI_URL": next(self.urls), "RAI_ACCESS_KEY": user, "RAI_SECRET_KEY": "secret"}.items():
            self.monkeypatch.setenv(name, value)
        arguments = parser.parse(line.split())
        self.capsys.readouterr()
        await asyncio.to_thread(arguments.load_handler(), arguments, Console(color=False))
        return " ".join("".join(self.capsys.readouterr()).split())

    async def publish(self, name, rules):
        text = f"name: {name}\nscore: {{pattern: (1), best: highest}}\n{rules}"
        file = {"name": "lab.yml", "content": base64.b64encode(text.encode()).decode()}
        assert "summary" in await self.http("prof", f"{STAFF}/assignments", json={"file": file})

    async def hand_in(self, user, name="lab"):
        return await self.http(user, f"/v1/jobs?assignment={name}", data=PROJECT)

    async def grade(self, job, state="succeeded", failure="", **report):
        submission = await self.store.submissions.get(id=job["id"])
        await record_grade(self.store, submission, Grade(state=state, failure=failure), Report(**report))

    async def exported(self):
        text = await self.http("prof", f"{STAFF}/assignments/lab/grades.csv")
        return {row["username"]: row for row in csv.DictReader(io.StringIO(text))}


@contextlib.asynccontextmanager
async def open_term(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    settings, bus, signer = Settings(data=tmp_path / "data", min_free_disk=0, max_rate=100), MemoryBus(), Signer("key")
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        store, session = await enter(open_store(settings)), await enter(aiohttp.ClientSession())
        archiver = await enter(TestServer(Archiver(settings, store, bus, open_blobs(settings), signer).app()))
        linked = settings.model_copy(update={"archiver_url": str(archiver.make_url(""))})
        apps = (Gateway(linked, store, bus, signer, session, lambda url: b"").app() for _ in range(2))
        urls = [str((await enter(TestServer(app))).make_url("")) for app in apps]
        for name, facts in PEOPLE.items():
            await store.users.add(records.user(name, Membership(course="default", **facts)))
        yield Term(store, session, urls, monkeypatch, capsys)

"""The stream of changes. The gateway and the scheduler are real, and no message of the bus reaches the gateway."""

import contextlib
import json
from collections import Counter
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from rai_admin.bootstrap.adapters import open_store
from rai_course.results.tallies import Tallies
from rai_gateway.service import Gateway
from rai_gateway.streaming.courses import STUDENTS_TOLD_A_SECOND, CourseFeed, Interest
from rai_shared.bus.memory import MemoryBus
from rai_shared.crypto.links import Signer
from rai_shared.errors import Unavailable
from rai_shared.loops import alongside
from rai_shared.models.assignments import Assignment
from rai_shared.models.users import User, hash_secret
from rai_shared.settings import Settings
from tests.harness import gradebook, records
from tests.harness.clients import basic
from tests.harness.rounds import World


@pytest.fixture
async def site(tmp_path):
    """Its archiver's address is that of a server of the test's own, which has no routes."""
    async with TestServer(web.Application()) as archiver, aiohttp.ClientSession() as session:
        settings = Settings(data=tmp_path, archiver_url=str(archiver.make_url("")), max_streams=2)
        async with open_store(settings) as store:
            for name in ("ada", "bo"):
                await store.users.add(User(name=name, access_key=name, secret_hash=hash_secret("secret")))
            world = World(settings, store, Signer("key"))
            await world.round(term := await world.new_term())
            gateway = Gateway(settings, store, MemoryBus(), Signer("key"), session, client=None)
            async with alongside(gateway.run()), TestClient(TestServer(gateway.app())) as client:
                await (watcher := gateway._watcher).snapshot_read.until(lambda: watcher.snapshot.leading_since)
                yield SimpleNamespace(world=world, term=term, store=store, client=client)


async def changes(site, user, query=""):
    return await site.client.get(f"/v1/changes{query}", headers=basic(user, "secret"))


async def events_until(stream, last):
    events = {}
    while last not in events:
        if (block := await stream.content.readuntil(b"\n\n")).startswith(b"event: "):
            name, data = (line.partition(": ")[2] for line in block.decode().strip().split("\n"))
            events[name] = json.loads(data)
        assert block, "the stream has ended"
    return events


async def submit(site, owner):
    await site.store.jobs.add(job := records.job(owner, submitted_at=2e9))
    return job.id


async def test_each_user_is_told_once_of_their_own_jobs_and_places_with_no_read_of_a_job(site, monkeypatch):
    ada, bo = await changes(site, "ada"), await changes(site, "bo", "?queue=true")
    assert await events_until(ada, "jobs") == {"places": {}, "jobs": {}}
    assert (await events_until(bo, "jobs"))["queue"]["totals"]["waiting"] == 0

    first, second = await submit(site, "ada"), await submit(site, "ada")
    await site.world.round(site.term)
    with monkeypatch.context() as patch:
        patch.setattr(site.store, "jobs", None)
        places = (await events_until(ada, "jobs"))["places"]
        assert {job: row["place"] for job, row in places.items()} == {first: 1, second: 2}
        assert "waiting for a machine" in places[first]["reason"]
        assert (await events_until(bo, "queue"))["queue"]["totals"]["waiting"] == 2

    own = await submit(site, "bo")
    await site.world.round(site.term)
    events = await events_until(bo, "jobs")  # so none came for ada's
    assert (events["queue"]["totals"]["waiting"], list(events["places"])) == (3, [own])
    events = await events_until(ada, "places")  # bo's first job goes before her second
    assert (list(events), events["places"][second]["place"]) == (["places"], 3)


async def test_a_new_scheduler_has_everyone_look_again(site):
    await events_until(stream := await changes(site, "ada", "?fleet=true"), "jobs")
    await site.world.round(await site.world.new_term(), records.heartbeat())
    assert list(await events_until(stream, "jobs")) == ["fleet", "jobs"]


async def test_streams_count_against_the_limit_and_are_cut_when_the_store_is_away(site, monkeypatch):
    async def no_snapshot():
        raise Unavailable("The store is away.")

    streams = [await changes(site, "ada") for _ in range(3)]
    assert [stream.status for stream in streams] == [200, 200, 429]
    monkeypatch.setattr(site.store.deployment, "snapshot", no_snapshot)
    for stream in streams[:2]:
        with pytest.raises(aiohttp.ClientPayloadError):
            await stream.read()
    assert (await changes(site, "ada")).status == 503


async def test_a_stream_tells_of_the_course_that_it_names(site, monkeypatch):
    monkeypatch.setattr("rai_gateway.streaming.courses._BETWEEN_TELLINGS", 0)
    assert (await changes(site, "ada", "?course=other")).status == 404
    await events_until(stream := await changes(site, "ada", "?course=default"), "course")
    await site.store.assignments.add(Assignment(name="lab"))
    assert (await events_until(stream, "course"))["course"] == {}


async def test_a_student_hears_of_their_own_grade_at_once_and_a_class_of_the_leaderboard_in_turn(tmp_path, monkeypatch):
    async def told_by_a_look():
        told.clear()
        await feed.look()
        return set(told)

    monkeypatch.setattr("rai_gateway.streaming.courses._BETWEEN_TELLINGS", 0)
    onlookers, told = {f"onlooker{number}" for number in range(STUDENTS_TOLD_A_SECOND + 5)}, Counter()
    async with open_store(Settings(data=tmp_path)) as store, contextlib.AsyncExitStack() as stack:
        await store.assignments.add(Assignment(name="lab"))
        feed = CourseFeed(store, Tallies(store), is_busy=lambda: False)
        for name in "ada", "bo", "ta", *onlookers:
            interest = Interest("default", name, is_staff=name == "ta", in_standings=name not in ("ada", "bo"))
            stack.enter_context(feed.telling(interest, lambda name=name: told.update([name])))
        await feed.look()
        assert await told_by_a_look() == set()

        await store.submissions.add(gradebook.submission("first", "lab", ["ada"], score=1))
        first, second = await told_by_a_look(), await told_by_a_look()
        assert (first - onlookers, len(second), (first | second) >= onlookers) == ({"ada", "ta"}, 5, True)
        assert await told_by_a_look() == set()

        await store.assignments.update(lambda lab: lab.but(grades_published=True), course="default", name="lab")
        assert await told_by_a_look() | await told_by_a_look() == {"ada", "bo", "ta", *onlookers}

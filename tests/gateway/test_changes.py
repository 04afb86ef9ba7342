"""The stream of changes. The gateway and the scheduler are real, and no message of the bus reaches the gateway."""

import json
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from rai_admin.bootstrap.adapters import open_store
from rai_gateway.service import Gateway
from rai_shared.bus.memory import MemoryBus
from rai_shared.crypto.links import Signer
from rai_shared.errors import Unavailable
from rai_shared.loops import alongside
from rai_shared.models.users import User, hash_secret
from rai_shared.settings import Settings
from tests.harness import records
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

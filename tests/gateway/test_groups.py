"""A group's results and retries, on a real gateway and store."""

from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from rai_admin.bootstrap.adapters import open_store
from rai_gateway.jobs import group_results
from rai_gateway.jobs.group_request import member_id
from rai_gateway.service import Gateway
from rai_shared.bus.memory import MemoryBus
from rai_shared.crypto.links import Signer
from rai_shared.models.job_metrics import JobMetrics, metrics_id
from rai_shared.models.jobs import Group, State
from rai_shared.models.users import User, hash_secret
from rai_shared.settings import Settings
from tests.harness import records
from tests.harness.clients import basic


async def keep_source(request):
    return web.json_response({"detail": "Gone."}, status=410 if request.match_info["source"] == "expired" else 200)


@pytest.fixture
async def lab(tmp_path):
    """Its archiver is a stand-in that has every source but one."""
    stand_in = web.Application()
    stand_in.add_routes([web.post("/keep/{source}", keep_source)])
    async with TestServer(stand_in) as archiver, aiohttp.ClientSession() as session:
        settings = Settings(data=tmp_path, archiver_url=str(archiver.make_url("")), max_group=3)
        async with open_store(settings) as store:
            for name, role in (("ada", "student"), ("ta", "staff")):
                await store.users.add(User(name=name, access_key=name, secret_hash=hash_secret("secret"), role=role))
            await store.groups.add(group := Group(owner="ada", number=1, variables=["LR"], created_at=0))
            app = Gateway(settings, store, MemoryBus(), Signer("key"), session, lambda url: b"").app()
            async with TestClient(TestServer(app)) as client:

                async def ask(path, body=None, user="ada"):
                    method, keys = "POST" if body else "GET", basic(user, "secret")
                    async with client.request(method, f"/v1/groups/1{path}", json=body, headers=keys) as answer:
                        return await answer.json()

                async def fill(states, **fields):
                    jobs = [
                        records.job(id=member_id(group, n), group=1, index=n, state=state, **fields)
                        for n, state in enumerate(states)
                    ]
                    await store.jobs.add_many(jobs)
                    return jobs

                yield SimpleNamespace(store=store, ask=ask, fill=fill)


async def test_results_come_in_pages_with_only_the_swept_variables_and_to_their_owner_alone(lab, monkeypatch):
    monkeypatch.setattr(group_results, "_READ_AT_ONCE", 2)
    monkeypatch.setattr(group_results, "_MOST_TEXT", 5)
    work = records.work(environment=[("LR", "0.10"), ("TOKEN", "private")])
    for job in await lab.fill(["failed", "running", "succeeded"], work=work, attempt=2, phase="pending"):
        earlier = JobMetrics(id=metrics_id(job.id, 1), owner="ada", text='{"attempt":1}')
        await lab.store.job_metrics.put(earlier)
        if job.index < 2:
            await lab.store.job_metrics.put(earlier.but(id=metrics_id(job.id, job.attempt), text='{"attempt":2}'))
    first, second = await lab.ask("/results"), await lab.ask("/results?start=2")
    assert (first["next"], second["next"]) == (2, None)
    assert [(row["phase"], row["variables"], row["metrics"]) for row in first["results"] + second["results"]] == [
        (None, {"LR": "0.10"}, {"attempt": 2}),
        ("pending", {"LR": "0.10"}, {}),
        (None, {"LR": "0.10"}, {}),
    ]
    assert (await lab.ask("/results", user="ta"))["status"] == 404


async def test_a_retry_is_one_new_job_for_each_that_has_ended_badly_however_often_it_is_asked_for(lab):
    jobs = await lab.fill(states := list(State), cancel_requested=True, attempt=3)
    asked = {"indexes": [index for index, state in enumerate(states) if state != "cancelled"]}
    for _ in range(2):
        assert (await lab.ask("/retry", asked))["counts"] == {"queued": 6, "running": 1, "succeeded": 1, "cancelled": 1}
    assert [await lab.store.jobs.get(job.id) for job in jobs] == jobs
    assert len(await lab.store.jobs.history("ada", 100)) == len(jobs) + 5
    retry = await lab.ask(f"/jobs/{states.index('error')}")
    assert (retry["state"], retry["attempt"], retry["cancel_requested"]) == ("queued", 1, False)


@pytest.mark.parametrize(
    ("count", "fields", "why"),
    [
        (1, {"source": "expired"}, "The project of group 1 is no longer kept"),
        (1, {"work": records.work(network=True)}, "no grant for the network"),
        (1, {"work": records.work(secrets=["TOKEN"])}, "rai secret set TOKEN"),
        (10, {}, "may have 9"),
    ],
)
async def test_a_retry_is_refused_as_a_submission_would_be(lab, count, fields, why):
    await lab.fill(["failed"] * count, **fields)
    assert why in (await lab.ask("/retry", {"indexes": list(range(count))}))["detail"]
    assert (await lab.ask(""))["counts"] == {"failed": count}

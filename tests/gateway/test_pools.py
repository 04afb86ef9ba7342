"""What users and operators see of a pool. The gateway and the scheduler are real, and the executor is heartbeats."""

import asyncio
import time
from argparse import Namespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from rai_admin.bootstrap.adapters import open_store
from rai_admin.commands import fleet, images
from rai_client.cli.commands import queries
from rai_course.grading.graders import Graders
from rai_course.grading.reruns import rerun_alone
from rai_gateway.service import Gateway
from rai_scheduler.leader import SchedulerLoop
from rai_shared.bus.memory import MemoryBus
from rai_shared.crypto.links import Signer
from rai_shared.loops import alongside
from rai_shared.models.assignments import Assignment, Grading, Submission
from rai_shared.models.features import Feature
from rai_shared.models.fleet import Shape, SharedImage
from rai_shared.models.jobs import Outcome, State
from rai_shared.models.messages import AttemptId, Report
from rai_shared.models.sources import Source
from rai_shared.models.users import Grants, Membership, User, hash_secret
from rai_shared.settings import Settings
from tests.harness import records
from tests.harness.clients import basic, spec_of

NO_NODE = "waiting for a node with 4 GPUs"
POOL = records.pool(shapes=[Shape(architecture="amd64", gpus=4)], features=[Feature.STRICT])
PUBLISHED = SharedImage(name="image:1", stamp="stamp", image_id="sha256:1", architecture="amd64")


class Lab:
    def __init__(self, settings, store, scheduler, client):
        self.settings, self.store, self._scheduler, self.client = settings, store, scheduler, client

    async def hear(self, job=None, shared_images=(), **fields):
        reports = [Report(attempt=AttemptId(job=job.id, number=1), **fields)] if job else []
        heartbeat = records.heartbeat("lab", machine=POOL, reports=reports, shared_images=dict(shared_images))
        await self._scheduler.round([heartbeat], reconcile=True)

    async def get(self, path):
        async with self.client.get(path) as response:
            return await response.json()


@pytest.fixture
async def lab(tmp_path):
    """Its archiver's address is that of a server of the test's own, which has no routes."""
    async with TestServer(web.Application()) as archiver, aiohttp.ClientSession() as session:
        settings = Settings(data=tmp_path, archiver_url=str(archiver.make_url("")))
        bus, signer = MemoryBus(), Signer("key")
        async with open_store(settings) as store:
            await store.users.add(User(name="ada", access_key="ada", secret_hash=hash_secret("secret")))
            await store.deployment.lead("scheduler", time.time(), until=time.time() + 600)
            gateway = Gateway(settings, store, bus, signer, session, client=None)
            client = TestClient(TestServer(gateway.app()), headers=basic("ada", "secret"))
            async with client, alongside(gateway.run()):
                yield Lab(settings, store, await SchedulerLoop.begin(settings, store, bus, signer), client)


async def test_a_pending_jobs_reason_is_in_its_record_its_stream_and_the_fleet(lab, capsys):
    async def seen():
        record = await lab.get(f"/v1/jobs/{job.id}")
        return record["state"], record["phase"], record["reason"], record["place"], bool(record["started_at"])

    await lab.store.jobs.add(job := records.job(needs={"gpus": 4}, submitted_at=time.time()))
    assert await seen() == ("queued", None, None, None, False)
    await lab.hear()
    assert await seen() == ("running", "pending", None, None, False)

    async with lab.client.get(f"/v1/jobs/{job.id}/events?follow=1") as stream:
        await lab.hear(job, pending=NO_NODE)
        event = f'event: queued\ndata: {{"place": null, "reason": "{NO_NODE}"}}\n\n'
        await asyncio.wait_for(stream.content.readuntil(event.encode()), 30)
        assert await seen() == ("running", "pending", NO_NODE, None, False)
        status = " ".join(queries._job_text(await lab.get(f"/v1/jobs/{job.id}")).split())
        assert ("running (pending)" in status, NO_NODE in status) == (True, True)
        [executor] = (await lab.get("/v1/queue"))["executors"]
        assert (executor["running"], executor["pending"], executor["pool"]["engine"]) == (1, 1, "kubernetes")
        await fleet.show(lab.store, lab.settings, Namespace(json=False))
        shown = " ".join(capsys.readouterr().out.split())
        assert "lab ready 1/500 (1 pending) - Kubernetes pool of amd64, 4 GPUs" in shown
        assert f"{job.id} ada lab {NO_NODE}" in shown

        await lab.hear(job)
        assert await seen() == ("running", "running", None, None, True)
        await lab.hear(job, outcome=Outcome(state=State.SUCCEEDED, reason="all is well", chunks=0))
        assert await seen() == ("succeeded", None, "all is well", None, True)
        rest = await stream.text()
        assert ("event: queued" in rest, "event: end" in rest) == (False, True)


async def test_gpu_hours_count_from_the_real_start_and_then_refuse_a_job_and_a_group(lab):
    async def post(path, **body):
        async with lab.client.post(path, json=body) as response:
            return response.status, (await response.json()).get("detail")

    granted = Membership(course="default", grants=Grants(max_gpu_hours=1e-6))
    await lab.store.users.update(lambda ada: ada.with_membership(granted), name="ada")
    source = Source(id="a" * 32, owner="ada", files=0, size=0, packs=(), created_at=1e10, kept_until=1e11)
    await lab.store.sources.add(source)
    await lab.store.jobs.add(job := records.job(needs={"gpus": 4}, submitted_at=time.time() - 3600))
    await lab.hear()
    await lab.hear(job, pending=NO_NODE)
    assert (await lab.get("/v1/whoami"))["usage"]["gpu_hours"] == 0

    await lab.hear(job)
    await asyncio.sleep(0.01)
    account, with_gpu = await lab.get("/v1/whoami"), {"source": source.id, "spec": spec_of("true", gpu={"count": 1})}
    assert 0 < account["usage"]["gpu_hours"] < 0.1
    facts = queries._quota_facts(account["usage"], account["limits"])
    assert ("this week, which ends at" in facts["gpu_hours"], facts["storage"]) == (True, "0B of 200GiB")
    await post("/v1/groups")
    for status, detail in await post("/v1/jobs", **with_gpu), await post("/v1/groups/1/jobs", **with_gpu, jobs=[{}]):
        assert (status, f"lifts on Monday {account['usage']['week_ends_at'][:10]}" in detail) == (403, True)
    assert await post("/v1/jobs", source=source.id, spec=spec_of("true")) == (201, None)


async def test_a_published_image_is_no_use_to_a_pool_and_a_pulled_one_is(lab, capsys):
    async def warnings():
        async with lab.client.post("/v1/check", data=spec_of("true", image="image:1")) as response:
            return " ".join((await response.json())["warnings"])

    await lab.hear()
    assert await images._share(lab.store, lab.settings, PUBLISHED) == 0
    assert "lab: a Kubernetes pool cannot take it" in capsys.readouterr().out
    assert "The Kubernetes pool cannot take an image from `raid image publish`" in await warnings()

    await lab.hear(shared_images={"pulled": ""})
    assert await images._share(lab.store, lab.settings, SharedImage(name="image:1", stamp="pulled")) == 0
    assert "lab: its machines pull it when a job needs it" in capsys.readouterr().out
    assert not await warnings()


async def test_graders_and_reruns_need_an_executor_that_has_their_published_image(lab):
    async def source_from_zip_of(job, owner):
        return Namespace(id="source")

    store, settings, assignment = lab.store, lab.settings, Assignment(name="lab")
    await store.jobs.add(job := records.job(state=State.SUCCEEDED))
    await store.shared_images.put(PUBLISHED)
    submission = Submission(
        id=job.id, assignment="lab", owner="ada", entrant="user ada", members=("ada",), digest="", submitted_at=1
    )
    grading = Grading(image="image:1", run=("true",), source="staff")
    graders = Graders(settings, store, MemoryBus(), source_from_zip_of, store.deployment.snapshot)
    grader = await graders.grader_of(submission, job, assignment, grading)
    [rerun_id], _ = await rerun_alone(store, settings, assignment, [submission], times=1)
    assert grader.needs.features == (await store.jobs.get(rerun_id)).needs.features == (Feature.PUBLISHED_IMAGE,)

    await lab.hear()
    assert "support for published images to join" in (await lab.get("/v1/queue"))["waiting"][0]["reason"]
    _, objections = await rerun_alone(store, settings, assignment, [submission], times=1)
    assert "cannot take an image from `raid image publish`" in str(objections["user ada"])

"""The quota of GPU-hours holds for jobs that were accepted before it was reached."""

import pytest

from rai_gateway.streaming.watcher import Watcher
from rai_shared.models.usage import week_of
from rai_shared.models.users import Grants, User
from rai_shared.units import HOUR, MINUTE
from tests.harness import records
from tests.harness.rounds import FAILURE, SUCCESS, beat

MACHINE = records.machine(gpus=8, slots=16)
GPU = {"gpus": 1}  # for at most a minute


@pytest.fixture(autouse=True)
async def ada(world):
    await grant(world, 2.5 * MINUTE)


async def grant(world, seconds):
    grants = Grants(max_gpu_hours=seconds / HOUR)
    await world.store.users.put(User(name="ada", access_key="ada", secret_hash="", grants=grants))


async def states(world, job_ids):
    return [(await world.state(job_id))[0] for job_id in job_ids]


async def place_of(world, job_id):
    await (watcher := Watcher(world.store, 1)).read_snapshot()
    return watcher.place_of(await world.store.jobs.get(job_id))


async def test_a_burst_starts_only_as_far_as_its_time_limits_fit_and_holds_up_no_other_job(world, term):
    burst = [await world.submit(needs=GPU | {"memory": number}) for number in range(5)]  # each in a lane of its own
    others = [
        await world.submit(needs=GPU | {"memory": 4}, assignment="lab"),
        await world.submit(),
        await world.submit(needs=GPU, owner="bo"),
    ]
    await world.round(term, beat(machine=MACHINE))
    assert await states(world, burst + others) == ["running"] * 3 + ["queued"] * 2 + ["running"] * 3
    place, reason = await place_of(world, burst[-1])
    assert (place, "running jobs could use up" in reason) == (None, True)
    assert (await world.store.deployment.snapshot()).waiting == ()  # so no autoscaler starts a machine for them

    await world.store.jobs.request_cancel(others[0])
    for job_id in burst[0], others[0]:  # they end at once, so what was set aside for them is free again
        await world.round(term, beat(job_id, SUCCESS, machine=MACHINE))
    assert await states(world, burst[3:]) == ["running", "queued"]


async def test_retries_use_it_up_and_a_new_scheduler_a_new_grant_and_a_new_week_are_heeded(world, term):
    async def run(scheduler, attempt):
        assert await world.state(job_id) == ("running", attempt)
        await world.let_pass(scheduler, 55, lambda: [beat(job_id, number=attempt, machine=MACHINE)])
        await world.round(scheduler, beat(job_id, FAILURE.but(exit_code=1), attempt, machine=MACHINE))

    job_id = await world.submit(needs=GPU, retries=9)
    await world.round(term, beat(machine=MACHINE))
    for attempt in 1, 2, 3:
        await run(term, attempt)
    for scheduler in term, (successor := await world.new_term()):
        await world.round(scheduler, beat(machine=MACHINE))
        assert await world.state(job_id) == ("queued", 4)
    assert (await place_of(world, job_id))[1].endswith("used up, until Monday 1970-01-05 at 00:00 UTC")

    await grant(world, 3 * MINUTE)
    await world.let_pass(successor, 5, lambda: [beat(machine=MACHINE)])
    await run(successor, 4)
    assert await world.state(job_id) == ("queued", 5)
    world.now = week_of(world.now).end
    await world.round(successor, beat(machine=MACHINE))
    assert await world.state(job_id) == ("running", 5)


async def test_a_job_that_it_holds_back_for_too_long_ends_with_that_reason(world, term):
    await grant(world, 0)
    job_id = await world.submit(needs=GPU)
    await world.round(term, beat(machine=MACHINE))
    world.now += 8 * 24 * HOUR
    await world.round(term, beat(machine=MACHINE))
    assert (await world.store.jobs.get(job_id)).outcome.reason == "its owner's GPU-hours did not let it start in 168h"

"""A job whose setup must run on another machine than itself."""

import pytest

from rai_shared.admission import fleet_objection
from rai_shared.handover import handover_for
from rai_shared.models.features import Feature
from rai_shared.models.fleet import ExecutorRow, FleetSnapshot, Shape
from rai_shared.models.jobs import Needs, Setup, State, Step
from rai_shared.models.messages import Report
from rai_shared.settings import Settings
from tests.harness import records
from tests.harness.rounds import FAILURE, SUCCESS, attempt

NEEDS = Needs(gpus=1, features=(Feature.SETUP,))
WORK = records.work("train", setup=Setup(steps=(Step(text="install"),)), environment=(("A", "b"),))
HANDED_OVER = SUCCESS.but(handed_over="name")


def docker(*features, **fields):
    return records.machine("one", features=(Feature.SETUP, Feature.SETUP_BY_ARCHIVER, *features), **fields)


def pool(*features):
    return records.pool(shapes=[Shape(architecture="amd64", gpus=4)], features=features)


@pytest.mark.parametrize(
    ("machines", "way"),
    [
        ([docker(gpus=1), pool(Feature.SETUP_BY_ARCHIVER)], None),
        ([docker(), pool(Feature.SETUP_BY_ARCHIVER)], "archiver"),
        ([docker(Feature.SETUP_BY_REGISTRY), pool(Feature.SETUP_BY_REGISTRY)], "registry"),
        ([docker(Feature.SETUP_BY_REGISTRY), pool()], "refused"),
        ([docker(), pool(Feature.SETUP_BY_REGISTRY)], "refused"),
        ([docker(architecture="arm64"), pool(Feature.SETUP_BY_ARCHIVER)], "refused"),
        ([pool(Feature.SETUP_BY_ARCHIVER)], "refused"),
    ],
)
def test_a_fleet_hands_the_image_over_where_it_must_and_else_says_what_it_lacks(machines, way):
    rows = [ExecutorRow(name=each.host, machine=each, status="ready", seen_at=0) for each in machines]
    objection, handover = (
        fleet_objection(NEEDS, FleetSnapshot(executors=rows), Settings()),
        handover_for(NEEDS, machines),
    )
    assert ("refused" if objection else handover and handover.by) == way
    assert not objection or "Docker executor of its CPU architecture and RAID_SETUP_REPOSITORY" in str(objection)


def of_the_pool(*reports):
    return records.heartbeat("pool", machine=pool(Feature.SETUP_BY_ARCHIVER), reports=reports)


def of_docker(*reports):
    return records.heartbeat(machine=docker(), reports=reports)


async def given_to_docker(world, term):
    job_id = await world.submit(work=WORK, needs=dict(NEEDS))
    [order] = (await world.round(term, of_the_pool(), of_docker())).start
    assert (order.work.setup, order.work.steps, order.work.environment, order.gpus) == (WORK.setup, (), (), ())
    return job_id


async def test_the_pool_gets_the_job_once_its_image_is_handed_over(world, term):
    job_id = await given_to_docker(world, term)
    for _ in range(2):  # a repeated report changes nothing
        done = Report(attempt=attempt(job_id), outcome=HANDED_OVER)
        [order] = (await world.round(term, of_docker(done), of_the_pool())).start
        assert (order.attempt.number, order.work, order.needs.gpus, order.handover.image) == (2, WORK, 1, "name")
    await world.round(term, of_the_pool(Report(attempt=order.attempt, outcome=SUCCESS)))
    job = await world.store.jobs.get(job_id)
    assert (job.state, job.needs, job.handover) == (State.SUCCEEDED, NEEDS, None)


@pytest.mark.parametrize(("outcome", "state"), [(FAILURE, State.FAILED), (HANDED_OVER, State.CANCELLED)])
async def test_a_failure_or_a_cancel_during_the_setup_ends_the_job(world, term, outcome, state):
    job_id = await given_to_docker(world, term)
    if state is State.CANCELLED:
        await world.store.jobs.request_cancel(job_id)
    await world.round(term, of_docker(Report(attempt=attempt(job_id), outcome=outcome)))
    job = await world.store.jobs.get(job_id)
    assert (job.state, job.attempt, job.needs) == (state, 1, NEEDS)

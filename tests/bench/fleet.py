"""What the gateway and the scheduler carry when no engine holds them back."""

import asyncio
import contextlib
import itertools
import time

import aiormq
import uvloop

from rai_admin.bootstrap.adapters import open_bus, open_store
from rai_shared.loops import alongside
from rai_shared.models.jobs import State
from rai_shared.models.messages import heartbeat_interval
from rai_shared.settings import Settings
from tests.bench import bare_engine
from tests.bench.crowd import crowd
from tests.bench.figures import ratio
from tests.bench.simulated_executor import SimulatedExecutor

SIZES = ["cluster"]
EXECUTORS = 1000
USERS = 100  # each submits its next job as soon as the last is accepted
SECONDS = 8


def measure(service):
    service.services["executor-0"].stop()
    baseline = bare_engine.jobs_a_second(service.engine)
    name = f"jobs a second with {EXECUTORS:,} simulated executors ÷ the bare engine"
    yield ratio(name, uvloop.run(_jobs_a_second(service)), baseline, "a second", at_least=55)


async def _jobs_a_second(service):
    """From the first request until the last job's outcome is in the store and its executor has been told so."""
    settings, confirmed = Settings(**service.settings), asyncio.Queue()
    async with crowd(service, USERS) as members, _fleet(settings, confirmed.put_nowait):
        started = time.monotonic()
        submitted = await asyncio.gather(*(_submit_until(started + SECONDS, member) for member in members))
        job_ids = set(itertools.chain(*submitted))
        unconfirmed = job_ids.copy()
        async with asyncio.timeout(120):
            while unconfirmed:
                unconfirmed.discard((await confirmed.get()).job)
        took = time.monotonic() - started
    async with open_store(settings) as store:
        jobs = await asyncio.gather(*map(store.jobs.get, job_ids))
    assert {(job.state, job.attempt) for job in jobs} == {(State.SUCCEEDED, 1)}
    return len(jobs) / took


async def _submit_until(deadline, member):
    job_ids = []
    while time.monotonic() < deadline:
        job_ids.append(await member.submit())
    return job_ids


@contextlib.asynccontextmanager
async def _fleet(settings, confirm):
    async with open_bus(settings) as bus, aiormq.connect(settings.amqp_url.get_secret_value()) as connection:
        channel = await connection.channel()
        fleet = [SimulatedExecutor(f"simulated-{number}", bus, settings.lease, confirm) for number in range(EXECUTORS)]
        for executor in fleet:
            await executor.listen(channel)
        stagger = heartbeat_interval(settings.lease) / EXECUTORS
        async with alongside(*(executor.run(after=number * stagger) for number, executor in enumerate(fleet))):
            await asyncio.wait_for(asyncio.gather(*(executor.joined.wait() for executor in fleet)), 120)
            yield
        await channel.close()
        channel = await connection.channel()
        for executor in fleet:  # or they would expire in the middle of another benchmark
            await channel.queue_delete(executor.queue)

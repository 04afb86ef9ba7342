"""What the engine does with no service before it: create, start, wait, remove."""

import asyncio
import time

import aiodocker

from tests.bench.timing import COMMAND
from tests.harness.deployment import run_async
from tests.harness.images import BASH

JOBS_EACH = 6
CONTAINER = {"Image": BASH, "Entrypoint": ["bash", "-c", COMMAND], "HostConfig": {"NetworkMode": "none"}}


def jobs_a_second(engine, concurrency=10) -> float:
    return run_async(_jobs_a_second(engine, concurrency))


async def _jobs_a_second(engine, concurrency):
    async with aiodocker.Docker(engine.url) as docker:
        await _run_in_turn(docker, 1)  # so that the image is in memory
        started = time.perf_counter()
        await asyncio.gather(*(_run_in_turn(docker, JOBS_EACH) for _ in range(concurrency)))
        return concurrency * JOBS_EACH / (time.perf_counter() - started)


async def _run_in_turn(docker, count):
    for _ in range(count):
        container = await docker.containers.create(CONTAINER)
        await container.start()
        outcome = await container.wait()
        await container.delete()
        assert outcome["StatusCode"] == 0, outcome

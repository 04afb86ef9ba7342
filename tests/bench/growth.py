"""What a store that has grown costs a start: first a year's ended jobs, just restored, and then a long queue."""

import asyncio
import io
import os
import tarfile
import tempfile
import time
from statistics import median

from rai_admin.bootstrap.adapters import open_store
from rai_shared.models.jobs import Outcome, State
from rai_shared.settings import Settings
from rai_shared.store.ports import JOBS_AT_ONCE
from rai_shared.units import MIB
from tests.bench.figures import Figure, ratio
from tests.bench.footprint import memory_of
from tests.harness import records
from tests.harness.deployment import run_async

ENDED, WAITING, OWNERS = 200_000, 100_000, 1000
STARTS = 3


def measure(service):
    scheduler = service.services["scheduler" if service.is_cluster else "serve"]
    settings = Settings(**service.settings)

    def start():
        """Seconds until its first round has been through, and its peak memory by then."""
        scheduler.stop()
        return run_async(_time_a_start(scheduler, settings)), memory_of(scheduler.popen.pid, "VmHWM") / MIB

    def usual_start():
        return tuple(map(median, zip(*(start() for _ in range(STARTS)), strict=True)))

    empty_seconds, empty_memory = usual_start()
    _restore_ended_jobs(service, scheduler)
    seconds, memory = start()
    name = f"the first start after a restore of {ENDED:,} jobs ÷ a start with none"
    yield ratio(name, seconds, empty_seconds, "s", at_most=1.5)
    yield ratio("the same: its peak memory", memory, empty_memory, "MiB", at_most=1.5)

    scheduler.stop()
    run_async(_queue_jobs(settings))
    seconds, _ = usual_start()
    yield Figure(
        f"seconds that {WAITING:,} waiting jobs add to a scheduler's start", seconds - empty_seconds, at_most=2
    )


async def _time_a_start(scheduler, settings):
    """Only a scheduler that has read the whole queue ends a job that was cancelled while it was away."""
    async with open_store(settings) as store:
        await store.jobs.add(job := records.job(cancel_requested=True, submitted_at=time.time()))
        started = time.monotonic()
        scheduler.start()
        async with asyncio.timeout(300):
            while not (await store.jobs.get(job.id)).ended_at:  # noqa: ASYNC110 - another process does it
                await asyncio.sleep(0.05)
        return time.monotonic() - started


def _restore_ended_jobs(service, scheduler):
    """From the service's own backup, with those in place of its jobs."""
    service.raid("backup", backup := service.folder / "backup.tar")
    scheduler.stop()
    outcome = Outcome(state=State.SUCCEEDED, reason="every command succeeded", exit_code=0, chunks=0)
    with (
        tarfile.open(backup) as original,
        tarfile.open(grown := service.folder / "grown.tar", "w") as tar,
        tempfile.TemporaryFile(dir=service.folder) as jobs,
    ):
        for number in range(ENDED):
            job = _job(number, state=outcome.state, outcome=outcome, ended_at=time.time())
            jobs.write(job.model_dump_json().encode() + b"\n")
        for member in original.getmembers():
            content = jobs if member.name == "jobs.jsonl" else original.extractfile(member)
            member.size = content.seek(0, io.SEEK_END)
            content.seek(0)
            tar.addfile(member, content)
    assert f"{ENDED:,} jobs" in service.raid("restore", grown).stdout
    os.sync()  # or the start's first fsync would wait for these tars


async def _queue_jobs(settings):
    """As an earlier scheduler has left them, for a queue that no executor serves."""
    async with open_store(settings) as store:
        for first in range(0, WAITING, JOBS_AT_ONCE):
            numbers = range(first, first + JOBS_AT_ONCE)
            await store.jobs.add_many([_job(number, needs={"queue": "later"}) for number in numbers])
            await store.jobs.take_unread()


def _job(number, **fields):
    work = records.work("make", "./train", environment=(("SEED", str(number)),))
    return records.job(f"owner{number % OWNERS}", work=work, submitted_at=time.time(), **fields)

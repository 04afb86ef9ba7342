"""Stand-ins for executors whose jobs take time and leave results: a real log and a real zip, at the real archiver."""

import asyncio
import contextlib
import io
import random
import secrets
import time
import zipfile

from rai_admin.bootstrap.adapters import open_bus
from rai_executor.archiver_link import ArchiverLink
from rai_shared.http.client import client_session
from rai_shared.loops import alongside, wait_for
from rai_shared.models import output
from rai_shared.models.features import Feature
from rai_shared.models.messages import Heartbeat, Report, heartbeat_interval
from rai_shared.units import GIB
from tests.bench.simulated_executor import SUCCESS
from tests.harness import records
from tests.harness.images import BASH

SLOTS, JOB_SECONDS = 16, 1


class SimulatedWorker:
    """Each slot has a GPU. A job prints a score, and its zip holds one small file."""

    def __init__(self, name, bus, session, lease):
        machine = records.machine(name, gpus=SLOTS, slots=SLOTS, cores=256, memory=1024 * GIB, features=tuple(Feature))
        identity = {"executor": name, "boot": secrets.token_hex(8), "booted_at": time.time()}
        self._heartbeat = Heartbeat(clock=0, machine=machine, images={BASH}, **identity)
        self._bus, self._session, self._lease = bus, session, lease
        self._outcomes, self._begun = {}, set()  # by attempt
        self._changed, self.joined = asyncio.Event(), asyncio.Event()

    async def run(self):
        async with asyncio.TaskGroup() as self._tasks, self._bus.as_executor(self._heartbeat.boot, self._obey):
            while True:
                self._changed.clear()
                reports = tuple(Report(attempt=each, outcome=outcome) for each, outcome in self._outcomes.items())
                await self._bus.tell_scheduler(self._heartbeat.but(clock=time.monotonic(), reports=reports))
                await wait_for(self._changed, heartbeat_interval(self._lease))

    def _obey(self, orders):
        self.joined.set()
        for order in orders.start:
            if order.attempt not in self._begun:
                self._begun.add(order.attempt)
                self._outcomes[order.attempt] = None
                self._tasks.create_task(self._work(order))
        for attempt in orders.drop:
            self._outcomes.pop(attempt, None)

    async def _work(self, order):
        archiver, line = ArchiverLink(self._session, order.link), f"Score: {random.randrange(10_000)}\n".encode()
        await asyncio.sleep(JOB_SECONDS)
        await archiver.send_output(output.encode([output.Chunk(0, output.Kind.STDOUT, line)]))
        with zipfile.ZipFile(build := io.BytesIO(), "w") as archive:
            archive.writestr("out", line)
        await archiver.send_build(build)
        size = len(build.getvalue())
        self._outcomes[order.attempt] = SUCCESS.but(chunks=1, build_size=size, run_seconds=JOB_SECONDS)
        self._changed.set()


@contextlib.asynccontextmanager
async def simulated_workers(settings, count):
    async with open_bus(settings) as bus, client_session(settings.idle_timeout) as session:
        workers = [SimulatedWorker(f"simulated-{number}", bus, session, settings.lease) for number in range(count)]
        async with alongside(*(worker.run() for worker in workers)):
            await asyncio.wait_for(asyncio.gather(*(worker.joined.wait() for worker in workers)), 60)
            yield

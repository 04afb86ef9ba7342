"""A stand-in for an executor, for scale. It uses the real broker and archiver, and only pretends to run commands."""

import asyncio
import io
import random
import secrets
import time
import zipfile

from rai_admin.bootstrap.adapters import open_bus
from rai_executor.archiver_link import ArchiverLink, Refused
from rai_shared.loops import wait_for
from rai_shared.models.features import Feature
from rai_shared.models.jobs import Outcome, State
from rai_shared.models.messages import Report, heartbeat_interval
from rai_shared.models.output import Chunk, Kind, encode
from rai_shared.models.volumes import Mounted, Saved, VolumeOutcome
from tests.harness import records
from tests.harness.clients import tar_of

SLOTS = 32


class Executor:
    def __init__(self, name, settings, session):
        self.name, self._settings, self._session = name, settings, session
        self.is_frozen = False  # then it neither tells nor hears the scheduler, and its attempts go on
        self._attempts = {}
        self._changed, self._killed = asyncio.Event(), asyncio.Event()

    @property
    def is_busy(self):
        return any(not attempt.done() for attempt in self._attempts.values())

    def kill(self):
        """It comes back as a new boot, which knows nothing."""
        self._killed.set()

    async def run(self):
        async with open_bus(self._settings) as bus:
            while True:
                self._killed.clear()
                try:
                    await self._run_one_boot(bus)
                finally:
                    self._drop(list(self._attempts))

    async def _run_one_boot(self, bus):
        machine = records.machine(self.name, slots=SLOTS, features=tuple(Feature))
        boot = {"boot": secrets.token_hex(8), "booted_at": time.time(), "machine": machine}
        async with bus.as_executor(boot["boot"], self._obey):
            while not self._killed.is_set():
                self._changed.clear()
                if not self.is_frozen:
                    await bus.tell_scheduler(records.heartbeat(self.name, reports=self._reports(), **boot))
                await wait_for(self._changed, heartbeat_interval(self._settings.lease))

    def _reports(self):
        return [
            Report(attempt=key, outcome=run.result() if run.done() else None) for key, run in self._attempts.items()
        ]

    def _obey(self, orders):
        if self.is_frozen:
            return
        for order in orders.start:
            if order.attempt not in self._attempts:
                self._attempts[order.attempt] = run = asyncio.create_task(self._attempt(order))
                run.add_done_callback(lambda _: self._changed.set())
        self._drop(self._attempts.keys() & orders.drop)

    def _drop(self, attempts):
        for attempt in attempts:
            self._attempts.pop(attempt).cancel()

    async def _attempt(self, order):
        try:
            return await _pretend(order.work, ArchiverLink(self._session, order.link))
        except Refused as refusal:  # the attempt has been given up meanwhile
            return Outcome(state=State.ERROR, reason=str(refusal))


async def _pretend(work, link):
    """A job prints $TEXT, leaves it in /build/out and in its volumes, and exits with $STATUS. A grader prints `out`."""
    variables = dict(work.environment)
    text = await _graded_text(link) if work.grades else variables["TEXT"].encode()
    await link.send_output(encode([Chunk(0, Kind.STDOUT, text)]))
    await asyncio.sleep(random.uniform(0, 1))
    volumes = [await _save(link, f"volumes/{index}", text) for index in range(len(work.volumes))]
    with zipfile.ZipFile(build := io.BytesIO(), "w") as archive:
        archive.writestr("out", text)
    await link.send_build(build)
    status = int(variables.get("STATUS", 0))
    state = State.FAILED if status else State.SUCCEEDED
    return Outcome(
        state=state, reason="", exit_code=status, chunks=1, build_size=len(build.getvalue()), volumes=volumes
    )


async def _graded_text(link):
    await link.download("base/build", build := io.BytesIO())
    return zipfile.ZipFile(build).read("out")


async def _save(link, route, text):
    mounted = await link.get(route, Mounted)
    saved = await link.post(route, {"base": mounted.version}, lambda: tar_of({"out": text}), Saved)
    return VolumeOutcome(mounted=mounted.version, saved=saved.version, conflict_count=saved.conflict_count)

"""The scheduler: stands by until it holds the store's lease, then runs rounds for as long as it does."""

import asyncio
import contextlib
import gc
import time
from typing import NoReturn

import structlog
from aiohttp import web

from rai_scheduler.leader import SchedulerLoop
from rai_scheduler.reporting import metrics
from rai_shared.bus import Bus
from rai_shared.collector import long_lived_objects
from rai_shared.crypto.links import Signer
from rai_shared.errors import Unavailable
from rai_shared.http.server import application
from rai_shared.loops import alongside, every, wait_for
from rai_shared.models.messages import ForScheduler
from rai_shared.settings import Settings
from rai_shared.store import Store

log = structlog.get_logger()

RECONCILE_INTERVAL = 1
LEADERSHIP = 5  # seconds that a standby waits for a leader that has died


class Scheduler:
    def __init__(self, settings: Settings, store: Store, bus: Bus, signer: Signer, name: str) -> None:
        self._settings, self._store, self._bus, self._signer = settings, store, bus, signer
        self._name = name
        self._inbox: list[ForScheduler] = []
        self._woken = asyncio.Event()

    def app(self) -> web.Application:
        return application(self._settings.idle_timeout, self._store.check, self._bus.check)

    async def run(self) -> NoReturn:
        try:
            await every(RECONCILE_INTERVAL / 2, self._lead_if_free)
        finally:
            with contextlib.suppress(Unavailable):
                await self._store.deployment.lead(self._name, time.time(), until=0)  # a standby need not wait

    async def _lead_if_free(self) -> None:
        if not await self._hold_the_lease():
            return
        loop = await self._read_the_queue()
        self._inbox.clear()  # what an earlier leader left may be hours old
        log.info("leading")
        with metrics.LEADING.track_inprogress():
            async with self._bus.as_scheduler(self._receive):
                await self._run_rounds(loop)
        log.warning("another scheduler has taken over")

    async def _read_the_queue(self) -> SchedulerLoop:
        """That may outlast the lease, and two schedulers would then take it from each other for ever."""

        async def renew_the_lease() -> NoReturn:
            while True:
                await asyncio.sleep(RECONCILE_INTERVAL)
                await self._hold_the_lease()

        gc.collect()  # or what is left of our last time in charge would stay too
        async with alongside(renew_the_lease()):
            with long_lived_objects():
                return await SchedulerLoop.begin(self._settings, self._store, self._bus, self._signer)

    async def _run_rounds(self, loop: SchedulerLoop) -> None:
        reconcile_at = time.monotonic()
        while True:
            await wait_for(self._woken, reconcile_at - time.monotonic())
            if reconcile := time.monotonic() >= reconcile_at:
                if not await self._hold_the_lease():
                    return
                reconcile_at = time.monotonic() + RECONCILE_INTERVAL
            # All that came during the last round makes one batch, so a burst costs few trips to the store.
            messages, self._inbox = self._inbox, []
            self._woken.clear()
            await loop.round(messages, reconcile)

    async def _hold_the_lease(self) -> bool:
        await self._bus.check()  # one that is cut off from the executors must make way for a standby
        now = time.time()
        return await self._store.deployment.lead(self._name, now, until=now + LEADERSHIP)

    def _receive(self, message: ForScheduler) -> None:
        self._inbox.append(message)
        self._woken.set()

"""The executor: tells the scheduler its whole state, obeys the answer, and stops its jobs if none comes."""

import asyncio
import contextlib
import re
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from typing import Literal, NoReturn, Self

import aiohttp
import structlog
from aiohttp import web
from prometheus_client import Gauge

from rai_executor import verdict
from rai_executor.attempt import Attempt
from rai_executor.context import ExecutorContext
from rai_executor.drivers import Driver
from rai_executor.drivers.factory import open_driver
from rai_executor.nodes import Node, node_for
from rai_executor.setup_registry import SetupRegistry
from rai_executor.shared_images import SharedImages
from rai_executor.sources.pack_cache import PackCache
from rai_executor.suite.attempt import SuiteAttempt
from rai_executor.volumes.cache import EARLIER_BOOT, VolumeCache
from rai_executor.work_directory import WorkDirectory, claim_directory
from rai_shared.bus import Bus
from rai_shared.crypto.sealing import ExecutorKey
from rai_shared.errors import Unavailable
from rai_shared.http.server import application
from rai_shared.loops import alongside, every, wait_for
from rai_shared.models.jobs import Outcome, State
from rai_shared.models.messages import AttemptId, ForExecutor, Heartbeat, Orders, StartOrder, heartbeat_interval
from rai_shared.settings import Settings
from rai_shared.units import size_text

log = structlog.get_logger()

ATTEMPTS = Gauge("rai_executor_attempts", "Attempts on this executor")
FREE_DISK = Gauge("rai_executor_free_disk_bytes", "On the fullest of its own disk and the engine's")


class Executor:
    def __init__(
        self, settings: Settings, bus: Bus, session: aiohttp.ClientSession, driver: Driver, directory: WorkDirectory
    ) -> None:
        self._settings, self._bus, self._driver, self._name = settings, bus, driver, directory.name
        self._packs = PackCache(directory.folder, settings.source_cache)
        self._volumes = VolumeCache(driver.volume_caching.folder, settings.volume_cache, settings.min_free_disk)
        self._boot, self._booted_at = secrets.token_hex(8), time.time()
        self._attempts: dict[AttemptId, Attempt] = {}  # those that the scheduler has not dropped
        self._tasks: dict[Attempt, asyncio.Task[None]] = {}  # until each has cleaned up
        self._dropped: deque[AttemptId] = deque(maxlen=1000)  # so that a late order cannot start one again
        self._changed = asyncio.Event()
        self._context = ExecutorContext(
            driver,
            directory,
            self._packs,
            self._volumes,
            settings.max_volume_files,
            session,
            ExecutorKey(),
            self._changed.set,
            SetupRegistry.of(settings),
        )
        self._shared = SharedImages(driver, session, directory.folder / "shared", self._changed.set)
        self._heard, self._lease = 0.0, 0.0
        self._draining_since: float | None = None
        self._trouble: str | None = None
        self._foreign_gpus: Sequence[str] = ()

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, settings: Settings, bus: Bus, session: aiohttp.ClientSession) -> AsyncIterator[Self]:
        with claim_directory(settings) as directory:
            async with open_driver(settings, directory) as driver:
                log.info("executor ready", name=directory.name, machine=str(driver.machine), slots=driver.machine.slots)
                yield cls(settings, bus, session, driver, directory)

    def app(self) -> web.Application:
        return application(self._settings.idle_timeout, self._bus.check, self.check)

    async def check(self) -> None:
        if self._trouble:
            raise Unavailable(f"The executor takes no jobs: {self._trouble}.")
        if not self._holds_lease():
            raise Unavailable("The executor has not joined: no scheduler has answered it.")

    def drain(self) -> None:
        """`run` returns once the jobs in hand have ended."""
        self._draining_since = self._draining_since or time.monotonic()
        self._changed.set()

    async def run(self) -> None:
        await self._examine()
        background_tasks = every(1, self._examine), every(2, self._tidy_volumes), *self._driver.background_tasks()
        async with (
            self._bus.as_executor(self._boot, self._receive),
            alongside(self._mind_the_lease(), *background_tasks),
        ):
            try:
                while not self._is_drained():
                    await self._beat()
            finally:
                self._abandon_all(f"executor {self._name} was stopped")
                await asyncio.gather(*self._tasks.values(), self._shared.close(), self._driver.close())
                self._packs.shrink(0)
                await self._bus.tell_scheduler(self._heartbeat("gone"))

    async def _mind_the_lease(self) -> NoReturn:
        """Apart from the heartbeats, which a hung broker or engine holds up for longer than the scheduler waits."""
        while True:
            if not self._holds_lease():  # by now the scheduler may be running these jobs elsewhere
                self._abandon_all(f"executor {self._name} lost touch with the scheduler")
            await asyncio.sleep(max(self._heard + self._lease - time.monotonic(), heartbeat_interval(0)))

    async def _beat(self) -> None:
        self._changed.clear()
        if any(attempt.outcome and attempt.outcome.state is State.ERROR for attempt in self._attempts.values()):
            await self._examine()  # if we are to blame, the next attempt must not come here
        for attempt in self._attempts.values() if self._draining_since else ():
            if attempt.report().pending:  # which may last for days
                attempt.abandon(f"executor {self._name} is leaving", evicted=True)
        await self._bus.tell_scheduler(
            self._heartbeat("draining" if self._draining_since else "sick" if self._trouble else "ready")
        )
        await wait_for(self._changed, heartbeat_interval(self._lease if self._holds_lease() else 0))

    def _heartbeat(self, status: Literal["ready", "draining", "sick", "gone"]) -> Heartbeat:
        ATTEMPTS.set(len(self._attempts))
        return Heartbeat(
            executor=self._name,
            boot=self._boot,
            booted_at=self._booted_at,
            clock=time.monotonic(),
            machine=self._driver.machine.but(features=self._context.features),
            status=status,
            trouble=self._trouble,
            images=frozenset(self._driver.image_names),
            shared_images=self._shared.statuses,
            public_key=self._context.key.public,
            busy_gpus=(*self._foreign_gpus, *(uuid for attempt in self._tasks for uuid in attempt.gpus)),
            reports=tuple(attempt.report() for attempt in self._attempts.values()),
        )

    def _receive(self, message: ForExecutor) -> None:
        if isinstance(message, Orders):
            self._obey(message)
        elif attempt := self._attempts.get(message.attempt):
            attempt.tunnels.obey(message)

    def _obey(self, orders: Orders) -> None:
        self._heard, self._lease = max(self._heard, orders.heard), orders.lease
        if self._driver.adoption:
            self._driver.adoption.lease = orders.lease
        for image in orders.images:  # first, so that a job waits for the new version of its image
            self._shared.obey(image)
        for order in orders.start:
            if self._holds_lease() and order.attempt not in self._attempts and order.attempt not in self._dropped:
                self._start(order)
        for each in self._attempts.values():
            if isinstance(each.hooks, Node):
                each.hooks.hear(orders.peers)
        for key in orders.cancel:
            if attempt := self._attempts.get(key):
                attempt.stop(verdict.CANCELLED)
        for key in orders.drop:
            if attempt := self._attempts.pop(key, None):
                attempt.abandon("the scheduler no longer wants it")
                self._dropped.append(key)
        if self._is_drained():
            self._changed.set()

    def _start(self, order: StartOrder) -> None:
        self._attempts[order.attempt] = attempt = self._attempt_for(order)
        self._tasks[attempt] = asyncio.create_task(attempt.run(), name=f"job {order.attempt.job}")
        self._tasks[attempt].add_done_callback(lambda _: self._tasks.pop(attempt))

    def _attempt_for(self, order: StartOrder) -> Attempt:
        if order.work.suite:
            return SuiteAttempt(order, order.work.suite, self._context)
        return node_for(order, self._context).attempt if order.work.nodes else Attempt(order, self._context)

    def _abandon_all(self, reason: str) -> None:
        for attempt in self._attempts.values():
            attempt.abandon(reason)

    def _holds_lease(self) -> bool:
        return time.monotonic() < self._heard + self._lease

    def _is_drained(self) -> bool:
        """It waits for the scheduler to have heard of the drain, so that no order is still on its way."""
        if not self._draining_since or any(not attempt.outcome for attempt in self._attempts.values()):
            return False
        if self._attempts:  # outcomes that the scheduler has yet to confirm
            return not self._holds_lease()
        return self._heard > self._draining_since or time.monotonic() > self._draining_since + 2

    async def _examine(self) -> None:
        try:
            health = await self._driver.health()
        except Unavailable as error:
            trouble: str | None = f"its engine is down ({error})"
        else:
            self._foreign_gpus, trouble = health.foreign_gpus, self._disk_trouble(health.free_disk) or health.trouble
        if trouble:
            self._driver.discard_warm()
            self._packs.shrink(0)
        if _without_figures(trouble) != _without_figures(self._trouble):
            log.warning("taking no jobs" if trouble else "taking jobs again", trouble=trouble)
            self._changed.set()
        self._trouble = trouble

    async def _tidy_volumes(self) -> None:
        if not self._driver.adoption or time.time() > self._booted_at + self._driver.adoption.lease:
            self._volumes.release(EARLIER_BOOT)
        with contextlib.suppress(OSError):  # a shared file system fails now and then
            await self._volumes.tidy()

    def _disk_trouble(self, free: int) -> str | None:
        FREE_DISK.set(free)
        reserve = self._settings.min_free_disk
        largest = max(self._tasks, key=lambda attempt: attempt.disk_used, default=None)
        if largest and free < reserve / 2 < free + largest.disk_used:
            largest.stop(Outcome(state=State.ERROR, reason="its machine ran short of disk space"))
        return f"only {size_text(free)} of disk is free" if free < reserve else None


def _without_figures(trouble: str | None) -> str | None:
    """So that a disk that keeps filling is one trouble, and not a new one each second."""
    return trouble and re.sub(r"[0-9.]", "", trouble)

"""Runs one script in a fresh sandbox, and keeps nothing of it but its output and what the engine has seen.

The script's author is root in there, and can replace our supervisor or speak in its name. So the markers only choose
the words for a failure. The time is the engine's, which runs for as long as anything can still write output.
"""

import asyncio
import contextlib
import itertools
import secrets
import signal
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import IO, NamedTuple

from rai_executor import script, verdict
from rai_executor.drivers import Driver, Exit, Notify, Sandbox, SandboxConfig
from rai_executor.output.step_markers import MarkerReader
from rai_executor.sources.tree import Tree
from rai_executor.verdict import JobOver, KillResisted, Shortage
from rai_shared.errors import Unavailable
from rai_shared.loops import alongside
from rai_shared.models.jobs import Step, Work
from rai_shared.models.messages import AttemptId
from rai_shared.models.output import Kind
from rai_shared.scratch import on_disk_thread
from rai_shared.units import KIB, size_text

_MEASURE_INTERVAL = 1
_STDERR_KEPT = 4 * KIB


class Task(NamedTuple):
    config: SandboxConfig  # with its time limit
    trees: Mapping[str, Tree]  # by the folders that they fill
    commands: tuple[str, ...]
    max_output: int  # of both streams together
    is_timed: bool = False


@dataclass
class Ending:
    limit: str | None = None  # which it has reached, in words
    status: int = 0
    command: int = 0  # the index of the last that began, by the sandbox's own word
    seconds: float = 0
    stderr: bytes = b""  # its end
    machine: str = ""  # of a timed task


class Sandboxes:
    """Those of one attempt. They run one at a time, while the next one is warmed and the last one is destroyed."""

    def __init__(
        self, driver: Driver, attempt: AttemptId, work: Work, notify: Notify, on_pending: Callable[[str | None], None]
    ) -> None:
        """`on_pending` is told None once a sandbox has started."""
        self._driver, self._work, self._notify, self._on_pending = driver, work, notify, on_pending
        self._ids = (attempt.but(node=number) for number in itertools.count(1))
        self._destructions: list[asyncio.Task[None]] = []
        self._notes: set[str] = set()

    @property
    def usual_max_output(self) -> int:
        return self._work.limits.output

    async def run(self, task: Task, stdout: IO[bytes]) -> Ending:
        config, sandbox_id = task.config, next(self._ids)
        try:
            sandbox = await self._driver.create(sandbox_id, config, self._notify_once, self._on_pending)
            if not config.needs.exclusive:
                self._driver.prewarm(config)
            for folder, tree in task.trees.items():
                await sandbox.put(tree, folder)
            run = _Run(sandbox, self._work_of(task), task.max_output, stdout)
            await run.start()
            self._on_pending(None)
            ending = await run.follow()
            ending.machine = await sandbox.hardware() if task.is_timed and not ending.limit else ""
            return ending
        finally:
            self._destructions.append(asyncio.create_task(self._driver.destroy(sandbox_id), name="end of a test"))

    async def until_all_are_gone(self) -> None:
        await asyncio.shield(asyncio.gather(*self._destructions))

    def _work_of(self, task: Task) -> Work:
        limits = self._work.limits.but(time=task.config.time, grace=0)
        steps = tuple(Step(text=text) for text in task.commands)
        return self._work.but(steps=steps, limits=limits, strict=False, keep_going=False)

    def _notify_once(self, text: str, kind: Kind) -> None:
        if text not in self._notes:
            self._notes.add(text)
            self._notify(text, kind)


class _Run:
    def __init__(self, sandbox: Sandbox, work: Work, max_output: int, stdout: IO[bytes]) -> None:
        self._sandbox, self._work, self._max_output, self._stdout = sandbox, work, max_output, stdout
        self._nonce = secrets.token_hex(8)
        self._markers = MarkerReader(work, self._nonce, self._take)
        self._unwritten, self._ending, self._began = bytearray(), Ending(), 0.0
        self._is_overdue = False

    async def start(self) -> None:
        files = script.for_job(self._work, self._sandbox.config.image, self._nonce, {}, {}, script.NodeSetup())
        self._began = await self._sandbox.start(files)

    async def follow(self) -> Ending:
        """Raises `Unavailable` where the fault may be ours."""
        ending = self._ending
        try:
            async with alongside(self._kill_when_due(), self._measure(), self._resume_after_oom_kill()):
                await self._read_output()
                self._note(await self._sandbox.wait())
        except JobOver as over:  # the engine itself has enforced a limit
            ending.limit, ending.seconds = str(over), time.monotonic() - self._began
        except KillResisted:
            ending.limit, ending.seconds = ending.limit or self._timed_out, time.monotonic() - self._began
        return ending

    @property
    def _timed_out(self) -> str:
        return verdict.timed_out(self._work).reason

    async def _read_output(self) -> None:
        room = self._max_output
        async for stream, data in self._sandbox.output():
            if (room := room - len(data)) < 0:  # markers count, or a flood of them would never end
                await self._stop(f"it reached its output limit of {size_text(self._max_output)}")
            else:
                self._markers.feed(stream, data)
                await self._flush()
        self._markers.finish()
        await self._flush()

    def _take(self, kind: Kind, data: bytes) -> None:
        if kind is Kind.STDOUT:
            self._unwritten += data
        elif kind is Kind.STDERR:
            self._ending.stderr = (self._ending.stderr + data)[-_STDERR_KEPT:]

    async def _flush(self) -> None:
        if self._unwritten:
            await on_disk_thread(self._stdout.write, self._unwritten)
            self._unwritten.clear()

    async def _stop(self, limit: str) -> None:
        if not self._ending.limit:
            self._ending.limit = limit
            await self._sandbox.kill()

    async def _kill_when_due(self) -> None:
        """It may have ended in time, with the news still on its way. So its exit alone says whether it was late."""
        await asyncio.sleep(self._began + self._work.limits.time - time.monotonic())
        self._is_overdue = True
        await self._sandbox.kill()

    async def _measure(self) -> None:
        while True:
            await asyncio.sleep(_MEASURE_INTERVAL)
            with contextlib.suppress(Unavailable):  # a measurement trips over files that come and go
                await self._sandbox.memory_used()  # by which a driver finds one that thrashes at its limit
                if await self._sandbox.disk_used() >= self._work.limits.disk:
                    await self._stop(verdict.out_of_disk(self._work.limits.disk).reason)

    async def _resume_after_oom_kill(self) -> None:
        await self._markers.tells_of_oom_kill.wait()
        await self._sandbox.examine_oom_kill()
        await self._sandbox.resume()

    def _note(self, seen: Exit) -> None:
        ending = self._ending
        ending.status, ending.command, ending.seconds = seen.status, self._markers.step, max(seen.at - self._began, 0)
        if ending.limit:
            return
        if seen.killed_from_outside:
            raise Unavailable("a test's container was stopped from outside")
        if seen.shortage is Shortage.MACHINE:
            raise Unavailable("its machine ran out of memory during a test")
        if seen.shortage:
            ending.limit = f"it reached its memory limit of {size_text(self._sandbox.memory_limit)}"
        elif ending.seconds >= self._work.limits.time or (self._is_overdue and seen.status == 128 + signal.SIGKILL):
            ending.limit = self._timed_out

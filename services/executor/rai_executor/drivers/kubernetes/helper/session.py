"""The lasting talk with a pod's helper. It renews the pod's lease, and brings its output and its status.

We ask for output by its position, and a signal takes effect once however often it is sent. So after a broken
connection, or a restart of the executor, the talk goes on with nothing lost or repeated.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from enum import StrEnum
from typing import NamedTuple, NoReturn

from rai_executor.drivers.kubernetes.channel import Channel
from rai_executor.drivers.kubernetes.helper.commands import Helper
from rai_executor.verdict import Evicted
from rai_shared.errors import Unavailable
from rai_shared.loops import Changes
from rai_shared.models.hardware import architecture_named
from rai_shared.models.output import Kind
from rai_shared.units import KIB

_LONGEST_POLL = 5  # seconds
_STREAMS = {"stdout": Kind.STDOUT, "stderr": Kind.STDERR}


class Phase(StrEnum):
    STARTING = "starting"
    READY = "ready"  # the launcher waits for its script
    RUNNING = "running"
    ENDED = "ended"  # and all its output has been passed on


class Status(NamedTuple):
    phase: Phase = Phase.STARTING
    disk: int = 0
    began: float = 0  # on our monotonic clock, and a little late
    seconds: float = 0  # that it ran, by its node's clock
    exit_status: int | None = None  # None if the launcher was killed too


class Position(NamedTuple):
    segment: int = 0
    offset: int = 0


class OutputDropped(Exception):
    """The helper keeps only so much of what an executor has read."""


class Session:
    def __init__(
        self, helper: Helper, lease: Callable[[], float], on_output: Callable[[Kind, bytes], Awaitable[None]]
    ) -> None:
        self._helper, self._lease, self._on_output = helper, lease, on_output
        self._positions = dict.fromkeys(_STREAMS, Position())
        self._signals: list[bytes] = []
        self._channel: Channel | None = None
        self._changes = Changes()
        self.status = Status()
        self.architecture = ""
        self.heard_at = 0.0  # on our monotonic clock

    async def run(self) -> NoReturn:
        """Fails once the pod has been out of reach for its whole lease, by when it has stopped its job."""
        try:
            async with asyncio.timeout(self._lease()) as deadline:
                while True:
                    with contextlib.suppress(Unavailable):
                        await self._talk(deadline)
                    await asyncio.sleep(0.5)
        except TimeoutError:
            raise Evicted("its node was out of reach for too long") from None
        except OutputDropped:
            raise Evicted("its executor restarted, and its pod no longer had the start of its output") from None

    async def until(self, *phases: Phase) -> Status:
        await self._changes.until(lambda: self.status.phase in phases)
        return self.status

    async def signal(self, name: str, pipe: str) -> None:
        self._signals.append(line := f"signal {name} {pipe}\n".encode())
        if self._channel:
            with contextlib.suppress(Unavailable):
                await self._channel.write(line)

    async def _talk(self, deadline: asyncio.Timeout) -> None:
        wait = min(self._lease() / 8, _LONGEST_POLL)
        async with self._helper.open("session", stdin=True) as channel:
            self._channel = channel
            with contextlib.suppress(TimeoutError):  # a connection may die in silence
                async with asyncio.timeout(self._lease() / 2):
                    await channel.write(b"".join(self._signals))
                    self.architecture = _architecture(await channel.read_line())
                while True:
                    async with asyncio.timeout(wait + self._lease() / 4):
                        await self._poll(channel, wait)
                    deadline.reschedule(asyncio.get_running_loop().time() + self._lease())

    async def _poll(self, channel: Channel, wait: float) -> None:
        seen = f"{self.status.phase},{self.status.disk // KIB}"
        positions = " ".join(f"{segment} {offset}" for segment, offset in self._positions.values())
        await channel.write(f"poll {round(self._lease())} {round(wait * 100)} {seen} {positions}\n".encode())
        has_output = False
        while (words := (await channel.read_line()).split())[0] != "status":
            await self._take(channel, *words)
            has_output = True
        status = _status(*words[1:])
        self.status = status._replace(phase=Phase.RUNNING) if has_output else status  # more may follow
        self.heard_at = time.monotonic()
        self._changes.announce()

    async def _take(self, channel: Channel, news: str, stream: str, size: str = "0") -> None:
        segment, offset = self._positions[stream]
        if news == "dropped":
            raise OutputDropped
        if news == "next":
            self._positions[stream] = Position(segment + 1)
        else:
            await self._on_output(_STREAMS[stream], await channel.read_exactly(int(size)))
            self._positions[stream] = Position(segment, offset + int(size))


def _status(phase: str, disk: str, age: str, duration: str, exit_status: str = "") -> Status:
    began = time.monotonic() - int(age) / 100
    return Status(Phase(phase), int(disk) * KIB, began, int(duration) / 100, int(exit_status) if exit_status else None)


def _architecture(machine: str) -> str:
    try:
        return architecture_named(machine)
    except ValueError:
        return machine

"""A user's command in a running sandbox. Unlike the driver's bare process, it has a status and loses no output."""

import asyncio
import contextlib
import functools
import re
import secrets
from collections.abc import AsyncIterator, Sequence
from importlib.resources import files
from typing import Self

from rai_executor.drivers import Process, Sandbox
from rai_shared.errors import Unavailable
from rai_shared.loops import both
from rai_shared.models.jobs import Terminal
from rai_shared.models.output import Kind
from rai_shared.models.tunnels import TunnelEvent
from rai_shared.units import MIB

_HANG_UP_SECONDS = 10
_LONGEST_TAIL, _TAIL_SECONDS = 8 * MIB, 5  # a child in the background may go on writing, or just hold the stream


def script_line(name: str, *arguments: object) -> list[str]:
    return ["/bin/sh", "-c", _script(name), "rai", *map(str, arguments)]


class Command:
    def __init__(self, sandbox: Sandbox, process: Process, nonce: str, *, has_terminal: bool) -> None:
        self._sandbox, self._process, self._nonce, self._has_terminal = sandbox, process, nonce, has_terminal
        self._marker, self._unfinished = f"\x1e{nonce} ".encode(), b""
        self._is_hung_up = False
        self.write, self.resize = process.write, process.resize
        self.status: int | None = None  # the job's own word; none if its sandbox ended first

    @classmethod
    @contextlib.asynccontextmanager
    async def start(
        cls, sandbox: Sandbox, argv: Sequence[str], terminal: Terminal | None, folder: str
    ) -> AsyncIterator[Self]:
        nonce, screen = secrets.token_hex(8), (terminal.name, terminal.rows, terminal.columns) if terminal else [""] * 3
        async with sandbox.exec(script_line("enter", nonce, folder, *screen, *argv), terminal) as process:
            yield cls(sandbox, process, nonce, has_terminal=bool(terminal))

    @property
    def last_word(self) -> TunnelEvent:
        return TunnelEvent(event="ended" if self.status is None else "exit", status=self.status)

    async def end_input(self) -> None:
        await (self._process.write(b"\x04") if self._has_terminal else self._process.end_input())

    async def output(self) -> AsyncIterator[tuple[Kind, bytes]]:
        stream = self._process.output()
        async for kind, data in stream:
            if kind is Kind.STDERR or self._has_terminal:
                data = self._without_marker(data)
            if data:
                yield kind, data
            if self.status is not None:
                break
        if self.status is not None and not self._has_terminal:  # the marker may have overtaken the end of stdout
            for chunk in (await both(_tail_of(stream), self.hang_up()))[0]:
                yield chunk

    async def hang_up(self) -> None:
        """As when a terminal is closed. What a finished command has left in the background goes on."""
        if self._is_hung_up:
            return
        whole_group = "-" if self.status is None else ""
        with contextlib.suppress(Unavailable, TimeoutError):
            line = script_line("hang_up", self._nonce, whole_group)
            async with asyncio.timeout(_HANG_UP_SECONDS), self._sandbox.exec(line, None) as process:
                async for _ in process.output():
                    pass
        self._is_hung_up = True

    def _without_marker(self, data: bytes) -> bytes:
        data, self._unfinished = self._unfinished + data, b""
        if found := re.search(re.escape(self._marker) + rb"([0-9]{1,3});", data):
            self.status = int(found[1])
            return data[: found.start()]
        cut = data.rfind(b"\x1e", -len(self._marker) - 3)
        if cut >= 0 and self._marker.startswith(data[cut : cut + len(self._marker)]):
            data, self._unfinished = data[:cut], data[cut:]
        return data


async def _tail_of(stream: AsyncIterator[tuple[Kind, bytes]]) -> list[tuple[Kind, bytes]]:
    """At once, however slow the user's connection is, since the process is about to end."""
    tail, size = [], 0
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_TAIL_SECONDS):
            while size < _LONGEST_TAIL and (chunk := await anext(stream, None)):
                tail.append(chunk)
                size += len(chunk[1])
    return tail


@functools.cache
def _script(name: str) -> str:
    return files(__package__).joinpath(f"{name}.sh").read_text()

"""One process behind a bridge. The node asks for each chunk of input, and we ask for more output as it is read."""

import asyncio
import contextlib
import shlex
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence

from rai_shared.loops import Changes
from rai_shared.models.jobs import Terminal
from rai_shared.models.output import Kind
from rai_shared.units import MIB

_STREAMS = {"stdout": Kind.STDOUT, "stderr": Kind.STDERR}
_LARGEST_CHUNK = MIB


class BatchProcess:
    def __init__(self, number: int, send: Callable[[bytes], None]) -> None:
        self._number, self._send = number, send
        self._changes = Changes()
        self._chunks: deque[tuple[str, bytes]] = deque()
        self._input, self._open_streams = bytearray(), set(_STREAMS)
        self._has_started = self._is_writing = self._has_input_ended = self._has_ended = False

    # For the bridge

    def begin(self, argv: Sequence[str], terminal: Terminal | None) -> None:
        """Only the container's shell reads the user's words. By the braces, it runs none if they are cut short."""
        command = f"{{ exec {shlex.join(argv)}; }}\n".encode(errors="surrogateescape")
        self._order("start", len(command), *([1] if terminal else []), data=command)

    async def has_started(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changes.until(lambda: self._has_started or self._has_ended)
        return self._has_started

    def take(self, kind: str, data: bytes) -> None:
        self._has_started = True
        if kind == "taken":
            self._is_writing = False
            self._feed()
        elif data:
            self._chunks.append((kind, data))
        else:
            self._open_streams.discard(kind)
        self._changes.announce()

    def close(self) -> None:
        self._send(f"close {self._number}\n".encode())
        self.end()

    def end(self) -> None:
        self._has_ended = True
        self._changes.announce()

    # The port

    async def write(self, data: bytes) -> None:
        await self._changes.until(lambda: self._has_ended or len(self._input) < _LARGEST_CHUNK)
        if not (self._has_ended or self._has_input_ended):
            self._input += data
            self._feed()

    async def end_input(self) -> None:
        if not self._has_input_ended:
            self._has_input_ended = True
            self._feed()

    async def resize(self, rows: int, columns: int) -> None:
        self._order("resize", max(rows, 0), max(columns, 0))

    async def output(self) -> AsyncIterator[tuple[Kind, bytes]]:
        while True:
            await self._changes.until(lambda: self._chunks or self._has_ended or not self._open_streams)
            if not self._chunks:
                return
            stream, data = self._chunks.popleft()
            self._order(stream)
            yield _STREAMS[stream], data

    def _feed(self) -> None:
        """Input gathers while a chunk is under way."""
        if self._is_writing:
            return
        if chunk := bytes(self._input[:_LARGEST_CHUNK]):
            self._is_writing = True
            del self._input[: len(chunk)]
            self._order("write", len(chunk), data=chunk)
        elif self._has_input_ended:
            self._order("end")

    def _order(self, order: str, *numbers: int, data: bytes = b"") -> None:
        if not self._has_ended:
            self._send(" ".join(map(str, [order, self._number, *numbers])).encode() + b"\n" + data)

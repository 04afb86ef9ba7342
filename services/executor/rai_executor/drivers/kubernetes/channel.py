"""A process's streams on one WebSocket, as `exec` and `attach` carry them. A message's first byte names its stream."""

import contextlib
import json
from collections.abc import AsyncIterator
from socket import SHUT_RDWR

import aiohttp

from rai_shared.errors import Unavailable
from rai_shared.models.output import Kind

PROTOCOL = "v5.channel.k8s.io"  # the first that can end stdin; Kubernetes has it from 1.30

_STDIN, _STDOUT, _STDERR, _STATUS, _RESIZE, _CLOSE = 0, 1, 2, 3, 4, 255
_KINDS = {_STDOUT: Kind.STDOUT, _STDERR: Kind.STDERR}
_LONGEST_COMPLAINT = 500


class Disconnected(Unavailable):
    """What was under way may be tried again."""


class Channel:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._unread = bytearray()
        self._complaint = self._status = b""

    async def write(self, data: bytes) -> None:
        await self._send(bytes([_STDIN]) + data)

    async def end_input(self) -> None:
        await self._send(bytes([_CLOSE, _STDIN]))

    async def resize(self, rows: int, columns: int) -> None:
        await self._send(bytes([_RESIZE]) + json.dumps({"Width": columns, "Height": rows}).encode())

    def cut(self) -> None:
        """An orderly close would wait for ever behind input that the process does not read."""
        if connection := self._socket.get_extra_info("socket"):
            with contextlib.suppress(OSError), connection.dup() as own:  # uvloop's has no shutdown
                own.shutdown(SHUT_RDWR)

    async def read_either(self) -> tuple[Kind, bytes] | None:
        """The next of stdout or stderr, or None at the end, whatever has caused that."""
        while (message := await self._socket.receive()).type is aiohttp.WSMsgType.BINARY:
            stream, data = message.data[0], bytes(message.data[1:])
            if stream in _KINDS and data:
                return _KINDS[stream], data
            if stream == _STATUS:
                self._status += data
        return None

    @property
    def failure(self) -> str | None:
        """Of the cluster and not of the process, as far as the cluster has told of one."""
        status = json.loads(self._status or "{}")
        return status.get("message") if status.get("reason") != "NonZeroExitCode" else None

    async def read(self) -> bytes:
        """The next of stdout, or nothing once the process has succeeded."""
        while chunk := await self.read_either():
            kind, data = chunk
            if kind is Kind.STDOUT:
                return data
            self._complaint = (self._complaint + data)[-_LONGEST_COMPLAINT:]
        self._check_status()
        return b""

    async def blocks(self) -> AsyncIterator[bytes]:
        while block := await self.read():
            yield block

    async def read_line(self) -> str:
        while b"\n" not in self._unread:
            await self._read_more()
        return (await self.read_exactly(self._unread.index(b"\n") + 1)).decode().strip()

    async def read_exactly(self, size: int) -> bytes:
        while len(self._unread) < size:
            await self._read_more()
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    async def _read_more(self) -> None:
        if not (data := await self.read()):
            raise Disconnected("the stream from its pod ended early")
        self._unread += data

    async def _send(self, message: bytes) -> None:
        try:
            await self._socket.send_bytes(message)
        except (aiohttp.ClientError, ConnectionError):
            raise Disconnected("the stream to its pod broke") from None

    def _check_status(self) -> None:
        status = json.loads(self._status or "{}")
        if status.get("reason") == "NonZeroExitCode":
            cause = self._complaint.decode(errors="replace").strip() or status["message"]
            raise Unavailable(f"its pod's helper failed ({cause})")
        if status.get("status") != "Success":
            raise Disconnected(f"the stream from its pod broke ({status.get('message', 'with no word')})")

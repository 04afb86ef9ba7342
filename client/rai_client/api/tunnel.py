"""A WebSocket into a running job: to a command, a port or its shell. One thread may send while another receives."""

from __future__ import annotations

import contextlib
import json
import socket
from collections.abc import Iterator
from typing import cast

from websocket import ABNF, WebSocket, WebSocketException

from rai_client.api import Json
from rai_client.api.duplex_socket import DuplexSocket
from rai_client.api.transport import Transport
from rai_client.errors import ConnectionLost, Failure, NotRunning, Refused

BLOCK_SIZE = 256 << 10
STDOUT, STDERR, NOTE = 1, 2, 3


class Tunnel:
    def __init__(self, transport: Transport, job_id: str, request: Json) -> None:
        try:
            self._job_id, self._socket = job_id, DuplexSocket(transport.websocket(f"/v1/jobs/{job_id}/tunnel"))
        except Refused as refusal:
            raise NotRunning(refusal) if refusal.status in (409, 410) else refusal from None
        self._frames = WebSocket(enable_multithread=True, skip_utf8_validation=True)
        self._frames.sock, self._frames.connected = cast(socket.socket, self._socket), True
        self.status = 0  # once the output has ended
        self._send(ABNF.OPCODE_TEXT, json.dumps(request).encode())

    def __enter__(self) -> Tunnel:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    def write(self, data: bytes) -> int:
        """Waits while the job does not read. That the connection has broken is for `output` to tell."""
        for start in range(0, len(data), BLOCK_SIZE):
            self._send(ABNF.OPCODE_BINARY, data[start : start + BLOCK_SIZE])
        return len(data)

    def end_input(self) -> None:
        self._send(ABNF.OPCODE_BINARY, b"")

    def resize(self, rows: int, columns: int) -> None:
        self._send(ABNF.OPCODE_TEXT, json.dumps({"rows": rows, "columns": columns}).encode())

    def output(self) -> Iterator[tuple[int, bytes]]:
        """STDOUT, STDERR or NOTE with its bytes, until the command exits."""
        while True:
            try:
                opcode, data = self._frames.recv_data()
            except (WebSocketException, OSError):
                opcode = ABNF.OPCODE_CLOSE
            if opcode == ABNF.OPCODE_CLOSE:
                raise ConnectionLost(f"The connection to job {self._job_id} was lost. Try again.")
            if opcode == ABNF.OPCODE_BINARY:
                yield data[0], data[1:]
                continue
            message = json.loads(data)
            if message["event"] == "note":
                yield NOTE, message["text"].encode()
            elif message["event"] == "error":
                raise Failure(message["text"])
            elif message["event"] == "ended":
                raise NotRunning(f"Job {self._job_id} has stopped. `rai status {self._job_id}` says why.")
            elif message["event"] == "exit":
                self.status = message["status"]
                return

    def _send(self, opcode: int, data: bytes) -> None:
        with contextlib.suppress(WebSocketException, OSError):
            self._frames.send(data, opcode)

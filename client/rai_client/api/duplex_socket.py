"""A connection that one thread may send on while another receives.

OpenSSL allows one call at a time, and Python does not see to that: a read beside a write can report an end that never
came. So each call is made under a lock and never blocks, and a thread waits outside the lock.
"""

from __future__ import annotations

import contextlib
import math
import selectors
import socket
import ssl
import threading
import time
from functools import partial
from typing import Callable, TypeVar

_Result = TypeVar("_Result")

_RECHECK_SECONDS = 1  # a selector need not tell that another thread has closed the socket


class DuplexSocket:
    """Has what websocket-client asks of a socket. It takes over the connection's timeout, for receiving only."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._silence = connection, connection.gettimeout() or math.inf
        self._calling = threading.Lock()
        connection.setblocking(False)

    def gettimeout(self) -> float:
        return self._silence

    def recv(self, size: int) -> bytes:
        return self._when_ready(partial(self._connection.recv, size), selectors.EVENT_READ, self._silence)

    def send(self, data: bytes) -> int:
        """All of it, however long the other end does not read."""
        unsent = memoryview(data)
        while unsent:
            unsent = unsent[self._when_ready(partial(self._connection.send, unsent), selectors.EVENT_WRITE, math.inf) :]
        return len(data)

    def close(self) -> None:
        with self._calling, self._connection, contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)  # which wakes those who wait

    def _when_ready(self, call: Callable[[], _Result], event: int, patience: float) -> _Result:
        deadline = time.monotonic() + patience
        while True:
            try:
                with self._calling:
                    return call()
            except ssl.SSLWantReadError:  # TLS may have to read in order to write, and the other way round
                event = selectors.EVENT_READ
            except ssl.SSLWantWriteError:
                event = selectors.EVENT_WRITE
            except BlockingIOError:
                pass
            if time.monotonic() > deadline:
                raise socket.timeout("timed out")
            with selectors.DefaultSelector() as selector, contextlib.suppress(ValueError):  # if it is closed by now
                selector.register(self._connection, event)
                selector.select(_RECHECK_SECONDS)

"""A port of a running job, on this computer's loopback. Each connection is a tunnel of its own."""

from __future__ import annotations

import contextlib
import socket
import threading

from rai_client.api.job import Job
from rai_client.api.tunnel import BLOCK_SIZE, STDERR, STDOUT, Tunnel
from rai_client.errors import ConnectionLost, Failure, NotRunning
from rai_client.reporter import Reporter


class Forwarder:
    def __init__(self, job: Job, local_port: int, port: int, reporter: Reporter) -> None:
        self._job, self._port, self._reporter = job, port, reporter
        try:
            self._listener = socket.create_server(("127.0.0.1", local_port))
        except OSError as error:
            cause = (error.strerror or "").partition(" (while")[0]
            raise Failure(f"Port {local_port} cannot be used here: {cause}. Name another, as in 9000:{port}.") from None
        self.local_port: int = self._listener.getsockname()[1]
        self._complaint = ""

    def __enter__(self) -> Forwarder:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # which wakes `accept`
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, local: socket.socket) -> None:
        local.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            with self._job.tunnel({"port": self._port}) as tunnel:
                threading.Thread(target=_copy, args=[local, tunnel], daemon=True).start()
                self._pass_output(tunnel, local)
        except (NotRunning, ConnectionLost, OSError):
            pass
        except Failure as failure:
            self._complain(str(failure))
        finally:
            with local, contextlib.suppress(OSError):
                local.shutdown(socket.SHUT_RDWR)

    def _pass_output(self, tunnel: Tunnel, local: socket.socket) -> None:
        said, has_answered = b"", False
        for kind, data in tunnel.output():
            if kind == STDOUT:
                local.sendall(data)
                has_answered, self._complaint = True, ""
            elif kind == STDERR:
                said = (said + data)[-200:]
        if tunnel.status and said and not has_answered:
            cause = "".join(filter(str.isprintable, said.decode(errors="replace").strip().rpartition(": ")[2]))
            self._complain(f"port {self._port} of the job cannot be reached ({cause}). Does its server run yet?")

    def _complain(self, text: str) -> None:
        """Once, and not for each of a browser's tries."""
        if text != self._complaint:
            self._complaint = text
            self._reporter.warn(text)


def _copy(local: socket.socket, tunnel: Tunnel) -> None:
    try:
        while data := local.recv(BLOCK_SIZE):
            tunnel.write(data)
        tunnel.end_input()
    except OSError:
        tunnel.close()

"""Joins a user's WebSocket to one that the job's executor dials, since nothing can reach an executor.

A message is read only once the one before it is written, so a slow reader slows the writer and holds no memory.
"""

import asyncio
import contextlib
import hashlib
import secrets
import ssl
import time
from typing import NamedTuple, NoReturn

from aiohttp import WSMsgType, web

from rai_gateway.streaming.watcher import Watch
from rai_shared.bus import Bus
from rai_shared.errors import Refusal
from rai_shared.http.websockets import keep_alive
from rai_shared.loops import alongside
from rai_shared.models.jobs import Job, State
from rai_shared.models.messages import AttemptId, TunnelOrder
from rai_shared.models.tunnels import MAX_MESSAGE
from rai_shared.settings import HostPort, Settings

_PATIENCE = 10  # seconds for the executor to dial
_PEM_END = "-----END CERTIFICATE-----"


class _Line(NamedTuple):
    executor: web.WebSocketResponse
    is_over: asyncio.Event


class Relay:
    def __init__(self, settings: Settings, bus: Bus, certificate: str | None) -> None:
        """`certificate` is this gateway's own chain, if it speaks TLS."""
        self._settings, self._bus = settings, bus
        self._awaited: dict[str, asyncio.Future[_Line]] = {}  # by ticket
        own = certificate and ssl.PEM_cert_to_DER_cert(certificate.partition(_PEM_END)[0] + _PEM_END)
        self._fingerprint = hashlib.sha256(own).hexdigest() if own else None

    async def connect(self, request: web.Request, watch: Watch) -> web.WebSocketResponse:
        _check_runs(watch.job)
        user = _socket_for(request)
        executor, is_over = await self._call_executor(request, watch)
        try:
            await user.prepare(request)
            with contextlib.suppress(ConnectionError):
                async with alongside(_copy(executor, user), keep_alive(user), keep_alive(executor)):
                    await _copy(user, executor)
        finally:
            is_over.set()
        return user

    async def accept(self, request: web.Request, ticket: str) -> web.WebSocketResponse:
        if not (awaited := self._awaited.pop(ticket, None)):
            raise Refusal(404, "This gateway awaits no such ticket. Each works once, and only executors get them.")
        await (executor := _socket_for(request)).prepare(request)
        if not awaited.done():
            awaited.set_result(line := _Line(executor, asyncio.Event()))
            await line.is_over.wait()
        return executor

    async def _call_executor(self, request: web.Request, watch: Watch) -> _Line:
        job, ticket, deadline = watch.job, secrets.token_hex(24), time.monotonic() + _PATIENCE
        attempt, url = AttemptId(job=job.id, number=job.attempt), f"{self._own_address(request)}/v1/tunnels"
        order = TunnelOrder(attempt=attempt, url=url, ticket=ticket, fingerprint=self._fingerprint)
        line = self._awaited[ticket] = asyncio.Future[_Line]()
        try:
            while time.monotonic() < deadline:
                await self._bus.tell_executor(watch.job.placements[0].boot, order)
                if (await asyncio.wait([line], timeout=0.5))[0]:
                    return line.result()
                await watch.wait(0)
                _check_runs(watch.job)
            advice = "If that lasts, the operator can set RAID_GATEWAY_URL to an address that it can reach."
            raise Refusal(424, f"The job's executor has not called back. {advice}")
        except BaseException:
            if not line.cancel():
                line.result().is_over.set()
            raise
        finally:
            self._awaited.pop(ticket, None)

    def _own_address(self, request: web.Request) -> str:
        """Never by a header, or a user could have an executor dial anywhere."""
        if not (socket_name := request.get_extra_info("sockname")):
            raise ConnectionError
        return self._settings.gateway_url or HostPort(*socket_name[:2]).url("https" if self._fingerprint else "http")


def _check_runs(job: Job) -> None:
    if job.state.is_final:
        raise Refusal(410, f"Job {job.id} has ended. `rai shell --from {job.id}` opens a shell with its files.")
    if job.state is State.QUEUED or job.is_pending:
        raise Refusal(409, f"Job {job.id} has not started. Wait until it runs.")


def _socket_for(request: web.Request) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(compress=False, max_msg_size=MAX_MESSAGE + 1, timeout=1)
    if not socket.can_prepare(request):
        raise Refusal(426, "This route is a WebSocket. A proxy before the service must pass Upgrade requests on.")
    return socket


async def _copy(source: web.WebSocketResponse, target: web.WebSocketResponse) -> NoReturn:
    async for message in source:
        if message.type is WSMsgType.BINARY:
            await target.send_bytes(message.data)
        elif message.type is WSMsgType.TEXT:
            await target.send_str(message.data)
    raise ConnectionError

"""The executor's end of one tunnel. Any call raises ConnectionError once the user has gone."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import NoReturn, Self

import aiohttp

from rai_executor.tunnels.command import Command
from rai_shared.errors import Refusal
from rai_shared.http.parameters import parsed
from rai_shared.http.websockets import keep_alive
from rai_shared.loops import alongside
from rai_shared.models.jobs import Terminal
from rai_shared.models.messages import TunnelOrder
from rai_shared.models.output import Kind
from rai_shared.models.tunnels import MAX_MESSAGE, TICKET_HEADER, TunnelEvent, TunnelRequest

_DIAL_SECONDS, _REQUEST_SECONDS = 5, 30
_DIALS = 20  # behind one address, only one of several gateways knows the ticket


class GatewayOutOfReach(Exception):
    pass


class Connection:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse, on_activity: Callable[[], None]) -> None:
        self._socket, self._on_activity = socket, on_activity

    @classmethod
    @contextlib.asynccontextmanager
    async def dial(cls, order: TunnelOrder, on_activity: Callable[[], None]) -> AsyncIterator[Self]:
        """With a session of its own, so that each try has a new connection, which may lead to another gateway."""
        trust = aiohttp.Fingerprint(bytes.fromhex(order.fingerprint)) if order.fingerprint else True
        async with (
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust, force_close=True)) as session,
            await _socket_for(order, session) as socket,
            alongside(keep_alive(socket)),
        ):
            yield cls(socket, on_activity)

    async def request(self) -> TunnelRequest:
        try:
            return parsed(await self._socket.receive_str(timeout=_REQUEST_SECONDS), TunnelRequest)
        except (TypeError, TimeoutError):
            raise Refusal(400, "A tunnel begins with a request, as text. See docs/api.md.") from None

    async def send(self, kind: Kind, data: bytes) -> None:
        self._on_activity()
        await self._socket.send_bytes(bytes([kind]) + data)

    async def tell(self, event: TunnelEvent) -> None:
        await self._socket.send_str(event.model_dump_json(exclude_none=True))

    async def try_to_tell(self, event: TunnelEvent) -> None:
        """For a last word, or one that must not wait for a slow reader."""
        with contextlib.suppress(ConnectionError, TimeoutError):
            async with asyncio.timeout(1):
                await self.tell(event)

    async def pass_input_to(self, command: Command) -> NoReturn:
        async for message in self._socket:
            self._on_activity()
            if message.type is aiohttp.WSMsgType.BINARY:
                await (command.write(message.data) if message.data else command.end_input())
            elif message.type is aiohttp.WSMsgType.TEXT:
                size = parsed(message.data, Terminal)
                await command.resize(size.rows, size.columns)
        raise ConnectionError


async def _socket_for(order: TunnelOrder, session: aiohttp.ClientSession) -> aiohttp.ClientWebSocketResponse:
    for _ in range(_DIALS):
        try:
            async with asyncio.timeout(_DIAL_SECONDS):
                return await session.ws_connect(
                    order.url,
                    headers={TICKET_HEADER: order.ticket},
                    max_msg_size=MAX_MESSAGE + 1,
                    timeout=aiohttp.ClientWSTimeout(ws_close=1),
                )
        except aiohttp.WSServerHandshakeError as error:  # whose text would hold the ticket
            cause = f"status {error.status}"
            if error.status != 404:
                break
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = type(error).__name__
            break
    raise GatewayOutOfReach(cause)

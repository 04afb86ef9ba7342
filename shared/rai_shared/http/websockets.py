"""What both ends of a tunnel's relay share."""

import asyncio
from typing import NoReturn

import aiohttp
from aiohttp import web

from rai_shared.models.tunnels import KEEP_ALIVE

WebSocket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


async def keep_alive(socket: WebSocket) -> NoReturn:
    """Raises ConnectionError once the other end has gone, which only writing shows. It also keeps proxies patient."""
    while True:
        await asyncio.sleep(KEEP_ALIVE)
        await socket.pong()

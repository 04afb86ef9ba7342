"""One service's calls to another."""

import asyncio
import socket

from aiohttp import web

from rai_shared.http.client import client_session
from rai_shared.http.server import application_without_routes, serving


async def test_a_connection_is_not_used_again_when_the_server_is_about_to_close_it():
    connections = []

    async def note(request):
        connections.append(request.protocol)
        return web.Response()

    app = application_without_routes(idle_timeout=1)
    app.add_routes([web.post("/", note)])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with serving(app, listener), client_session(idle_timeout=1) as session:
            await session.post(url)
            await asyncio.sleep(0.6)
            await session.post(url)
    first, second = connections
    assert first is not second

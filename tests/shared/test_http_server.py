"""A server whose event loop is busy."""

import asyncio
import contextlib
import socket
import time

import uvloop
from aiohttp import web

from rai_shared.http.server import application_without_routes, last_arrival, serving


@contextlib.asynccontextmanager
async def server_with(handler):
    """Gives a function that sends a request without letting the loop turn."""
    app = application_without_routes(idle_timeout=5)
    app.add_routes([web.get("/", handler)])
    with socket.create_server(("127.0.0.1", 0)) as listener, contextlib.ExitStack() as clients:

        def ask():
            client = clients.enter_context(socket.create_connection(listener.getsockname()))
            client.sendall(b"GET / HTTP/1.1\r\nHost: here\r\n\r\n")

        async with serving(app, listener):
            yield ask


def test_a_request_has_the_time_of_its_arrival_however_late_it_is_read():
    arrivals = asyncio.Queue()

    async def note(request):
        arrivals.put_nowait(last_arrival(request))
        return web.Response()

    async def ask_and_stay_busy():
        async with server_with(note) as ask:
            before, _, after = time.time(), ask(), time.time()
            time.sleep(0.5)  # noqa: ASYNC251
            assert before <= await arrivals.get() < after + 0.25

    uvloop.run(ask_and_stay_busy())


def test_a_crowd_of_new_connections_does_not_take_a_turn_of_the_loop_each():
    answered = []

    async def note(request):
        answered.append(request)
        return web.Response()

    async def count_turns():
        async with server_with(note) as ask:
            for _ in range(100):
                ask()
            for _ in range(50):
                await asyncio.sleep(0)
            return len(answered)

    assert uvloop.run(count_turns()) == 100

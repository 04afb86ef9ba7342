"""A tunnel that two threads share, against a server of the test's own that speaks TLS."""

import asyncio
import contextlib
import random
import ssl
import threading

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from rai_client.api.transport import Transport
from rai_client.api.tunnel import STDOUT, Tunnel
from rai_client.errors import ConnectionLost
from rai_client.profile import Profile
from rai_client.reporter import SILENT
from rai_shared.units import MIB

DATA = random.Random(1).randbytes(16 * MIB)  # more than the connection holds, so that a sender has to wait


@contextlib.asynccontextmanager
async def tunnel_to(command):
    async def serve(request):
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.receive_json()
        await command(socket)
        return socket

    authority, context, app = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), web.Application()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    app.router.add_get("/v1/jobs/job/tunnel", serve)
    await (server := Server(app)).start_server(ssl=context)
    try:
        profile = Profile(None, str(server.make_url("")), "access", "secret", authority.cert_pem.bytes().decode())
        with await asyncio.to_thread(Tunnel, Transport(profile, SILENT), "job", {}) as tunnel:
            yield tunnel
    finally:
        await server.close()


async def cat(socket):
    while data := await socket.receive_bytes():
        await socket.send_bytes(bytes([STDOUT]) + data)
    await socket.send_json({"event": "exit", "status": 0})


async def echo_of(data, tunnel):
    def send():
        tunnel.write(data)
        tunnel.end_input()

    def receive():
        return b"".join(block for _, block in tunnel.output())

    return (await asyncio.gather(asyncio.to_thread(send), asyncio.to_thread(receive)))[1]


async def test_a_sender_and_a_receiver_are_never_inside_openssl_at_once(monkeypatch):
    inside, counts = set(), set()

    def counted(method):
        def call(*arguments):
            inside.add(threading.get_ident())
            counts.add(len(inside))
            try:
                return method(*arguments)
            finally:
                inside.remove(threading.get_ident())

        return call

    for name in ("send", "recv"):
        monkeypatch.setattr(ssl.SSLSocket, name, counted(getattr(ssl.SSLSocket, name)))
    async with tunnel_to(cat) as tunnel:
        assert await echo_of(DATA, tunnel) == DATA
    assert counts == {1}


async def test_a_job_that_does_not_read_is_waited_for_as_long_as_the_gateway_is_heard(monkeypatch):
    async def late_cat(socket):
        for _ in range(40):
            await asyncio.sleep(0.1)
            await socket.pong()
        await cat(socket)

    monkeypatch.setattr("rai_client.api.transport.SILENCE", 3)
    async with tunnel_to(late_cat) as tunnel:
        assert await echo_of(DATA, tunnel) == DATA


async def test_silence_is_a_lost_connection_and_closing_then_frees_the_sender(monkeypatch):
    monkeypatch.setattr("rai_client.api.transport.SILENCE", 3)
    test_is_over = asyncio.Event()
    async with tunnel_to(lambda _: test_is_over.wait()) as tunnel:
        sending = asyncio.create_task(asyncio.to_thread(tunnel.write, 4 * DATA))
        with pytest.raises(ConnectionLost):
            await asyncio.to_thread(list, tunnel.output())
        assert not sending.done()
        tunnel.close()
        await sending
        test_is_over.set()

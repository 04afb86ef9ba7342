"""A gateway in this process, on a store that a test fills by itself. No job runs."""

import contextlib

import aiohttp
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from rai_gateway.routes.client import ClientFiles
from rai_gateway.service import Gateway
from rai_shared.bus.memory import MemoryBus
from rai_shared.crypto.links import Signer
from tests.harness.clients import basic

SIGNER = Signer("key")
_CLIENT = ClientFiles(lambda address: b"", lambda address: b"", "a.whl")


class Campus:
    def __init__(self, client, gateway):
        self.client, self.gateway = client, gateway

    def request(self, name, method, path, **options):
        """With the keys that `records.user` gives, or as nobody."""
        return self.client.request(method, path, headers=basic(name, "secret") if name else {}, **options)

    async def ask(self, name, method, path, **options):
        """The answer's JSON, with its `status` as `http`."""
        async with self.request(name, method, path, **options) as answer:
            return await answer.json(content_type=None) | {"http": answer.status}


async def _stand_in_archiver(request):
    if request.path.startswith("/examine"):
        return web.json_response({"digest": "0" * 64, "missing": [], "empty": []})
    return web.json_response({"detail": "The test has no archiver."}, status=422)


@contextlib.asynccontextmanager
async def open_campus(settings, store):
    stand_in = web.Application()
    stand_in.add_routes([web.route("*", "/{path:.*}", _stand_in_archiver)])
    async with TestServer(stand_in) as archiver, aiohttp.ClientSession() as session:
        settings = settings.model_copy(update={"archiver_url": str(archiver.make_url(""))})
        gateway = Gateway(settings, store, MemoryBus(), SIGNER, session, _CLIENT)
        async with TestClient(TestServer(gateway.app())) as client:
            yield Campus(client, gateway)

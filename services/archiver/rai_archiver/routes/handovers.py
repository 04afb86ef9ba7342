"""From one executor to another: between the nodes of a job, and between the jobs of one setup."""

import time

from aiohttp import web

from rai_archiver.routes.access import ATTEMPT, Access
from rai_archiver.space import Space
from rai_shared.blobs import Blobs, MissingBlob
from rai_shared.errors import Refusal
from rai_shared.http.server import body_blocks
from rai_shared.models.blob_keys import part_key, setup_key
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import GIB, HOUR

_PART = "parts/{part:image|node-[0-9]{1,3}}"
_SETUP = "setups/{fingerprint:[a-f0-9]{64}}"
_MAX_IMAGE_SIZE = 100 * GIB


class HandoverRoutes:
    def __init__(self, access: Access, settings: Settings, store: Store, blobs: Blobs) -> None:
        self._access, self._settings, self._store, self._blobs = access, settings, store, blobs
        self._space = Space(settings, blobs)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.put(f"/attempts/{ATTEMPT}/{_PART}", self._add_part),
            web.get(f"/attempts/{ATTEMPT}/{_PART}", self._send_part),
            web.put(f"/attempts/{ATTEMPT}/{_SETUP}", self._add_setup),
            web.post(f"/attempts/{ATTEMPT}/{_SETUP}", self._renew_setup),
            web.get(f"/attempts/{ATTEMPT}/{_SETUP}", self._send_setup),
        ]

    async def _add_part(self, request: web.Request) -> web.Response:
        job, name = await self._access.running_job(request), request.match_info["part"]
        key, limits = part_key(job.id, job.attempt, name), job.work.limits
        await self._store.expiry.keep([key], time.time() + limits.time + HOUR)
        most = _MAX_IMAGE_SIZE if name == "image" else limits.disk + GIB
        await self._space.put_result(key, body_blocks(request, most, f"The {name}"))
        return web.Response(status=204)

    async def _send_part(self, request: web.Request) -> web.StreamResponse:
        job = await self._access.running_job(request)
        return await self._access.send(request, part_key(job.id, job.attempt, request.match_info["part"]), "part")

    async def _add_setup(self, request: web.Request) -> web.Response:
        await self._keep_setup(key := await self._setup_in(request))
        await self._space.put_result(key, body_blocks(request, _MAX_IMAGE_SIZE, "The image"))
        return web.Response(status=204)

    async def _renew_setup(self, request: web.Request) -> web.Response:
        try:
            await self._blobs.size(key := await self._setup_in(request))
        except MissingBlob:
            raise Refusal(410, "No such image is kept.") from None
        await self._keep_setup(key)
        return web.Response(status=204)

    async def _send_setup(self, request: web.Request) -> web.StreamResponse:
        return await self._access.send(request, await self._setup_in(request), "image")

    async def _setup_in(self, request: web.Request) -> str:
        return setup_key((await self._access.running_job(request)).work.namespace, request.match_info["fingerprint"])

    async def _keep_setup(self, key: str) -> None:
        await self._store.expiry.keep([key], time.time() + self._settings.keep_images)

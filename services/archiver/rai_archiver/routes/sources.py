"""For gateways: uploads, and what is asked about them."""

from aiohttp import web
from pydantic import BaseModel

from rai_archiver.routes.access import RECEIVED, Access
from rai_archiver.sources.storage import Sources
from rai_shared.blobs import Blobs
from rai_shared.http.parameters import json_of
from rai_shared.http.server import body_blocks
from rai_shared.models.sources import most_digest_bytes
from rai_shared.settings import Settings
from rai_shared.store import Store


class _Digests(BaseModel):
    digests: list[str]


class _Patterns(BaseModel):
    patterns: list[str]


class _Life(BaseModel):
    until: float


class SourceRoutes:
    def __init__(self, access: Access, settings: Settings, store: Store, blobs: Blobs) -> None:
        self._access, self._settings, self._sources = access, settings, Sources(settings, store, blobs)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/sources/{owner}", self._add_source),
            web.post("/sources/{owner}/missing", self._tell_missing),
            web.post("/keep/{source:[a-f0-9]+}", self._keep_source),
            web.post("/examine/{source:[a-f0-9]+}", self._examine),
        ]

    async def _add_source(self, request: web.Request) -> web.Response:
        self._access.check(request)
        blocks = body_blocks(request, self._settings.max_upload, "The upload")
        source = await self._sources.add(request.match_info["owner"], blocks)
        RECEIVED.labels("source").inc(request.content.total_bytes)
        return web.json_response(text=source.model_dump_json())

    async def _tell_missing(self, request: web.Request) -> web.Response:
        self._access.check(request)
        asked = await json_of(request, _Digests, most_digest_bytes(self._settings.max_files))
        return web.json_response(
            {"missing": await self._sources.upload_index.missing(request.match_info["owner"], asked.digests)}
        )

    async def _keep_source(self, request: web.Request) -> web.Response:
        self._access.check(request)
        await self._sources.keep(request.match_info["source"], (await json_of(request, _Life)).until)
        return web.Response(status=204)

    async def _examine(self, request: web.Request) -> web.Response:
        self._access.check(request)
        patterns = (await json_of(request, _Patterns)).patterns
        found = await self._sources.examine(request.match_info["source"], patterns)
        return web.json_response(text=found.model_dump_json())

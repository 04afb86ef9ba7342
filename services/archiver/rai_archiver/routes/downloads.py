"""For gateways, and through them for users: what an ended job has left."""

import contextlib

from aiohttp import web

from rai_archiver.routes.access import ATTEMPT, Access, attempt_in
from rai_archiver.zip_reader import content_of, files_in, links_in, opened_zip
from rai_shared.blobs import Blobs
from rai_shared.errors import Refusal
from rai_shared.http.server import stream
from rai_shared.models.blob_keys import build_key, log_key


class DownloadRoutes:
    def __init__(self, access: Access, blobs: Blobs) -> None:
        self._access, self._blobs = access, blobs

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(f"/listings/{ATTEMPT}", self._list_files),
            web.get(f"/v1/builds/{ATTEMPT}/files/{{index:[0-9]{{1,6}}}}/{{name:[^/]+}}", self._send_file),
            web.get(f"/logs/{ATTEMPT}", self._send_log),
            web.get(f"/v1/builds/{ATTEMPT}/build.zip", self._send_build),
            web.get("/blobs/{key:(?:manifests|packs|logs)/.+}", self._send_blob),
        ]

    async def _list_files(self, request: web.Request) -> web.Response:
        self._access.check(request)
        async with opened_zip(self._blobs, build_key(*attempt_in(request))) as archive:
            files = [(info.filename, info.file_size) for info in files_in(archive)]
            if "links" not in request.query:  # as an earlier release's gateway asks
                return web.json_response(files)
            return web.json_response({"files": files, "links": await links_in(archive)})

    async def _send_file(self, request: web.Request) -> web.StreamResponse:
        job_id, attempt = attempt_in(request)
        self._access.check(request, f"/v1/builds/{job_id}/{attempt}/files")
        async with opened_zip(self._blobs, build_key(job_id, attempt)) as archive:
            if (index := int(request.match_info["index"])) >= len(files := files_in(archive)):
                raise Refusal(404, "The job has left no such file. List its files again.")
            response = web.StreamResponse(headers={"Content-Length": str(files[index].file_size)})
            async with contextlib.aclosing(content_of(archive, files[index])) as blocks:
                return await stream(request, response, blocks)

    async def _send_log(self, request: web.Request) -> web.StreamResponse:
        self._access.check(request)
        return await self._access.send(request, log_key(*attempt_in(request)), "output")

    async def _send_build(self, request: web.Request) -> web.StreamResponse:
        self._access.check(request)
        return await self._access.send(request, build_key(*attempt_in(request)), "zip")

    async def _send_blob(self, request: web.Request) -> web.StreamResponse:
        """For the staff's exports, which a gateway puts together."""
        self._access.check(request)
        return await self._access.send(request, request.match_info["key"], "source")

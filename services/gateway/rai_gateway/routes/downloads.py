"""A job's zip and the files in it, by signed link. They need no keys: the archiver checks the signature."""

from aiohttp import web
from pydantic import BaseModel

from rai_gateway.api.presenter import picture_type
from rai_gateway.api.route import Call, route
from rai_gateway.archiver_client import ArchiverClient
from rai_gateway.auth.policy import Action
from rai_gateway.streaming.formats import STREAM_HEADERS
from rai_shared.http.server import stream

RANGE = {"Range": "One range of bytes is honoured."}
_BUILD = "/v1/builds/{job:[a-z0-9]+}/{attempt:[0-9]{1,3}}"


class Signature(BaseModel):
    expires: int
    signature: str


class DownloadRoutes:
    def __init__(self, archiver: ArchiverClient) -> None:
        self._archiver = archiver

    @route(
        "GET",
        _BUILD + "/build.zip",
        Action.VISIT,
        query=Signature,
        headers=RANGE,
        produces={"application/zip": "The zip."},
    )
    async def build(self, call: Call) -> web.StreamResponse:
        """A job's /build.

        Use a job's `build_url` as it is.
        """
        name = {"Content-Disposition": f'attachment; filename="build-{call["job"]}.zip"'}
        return await passed_on(call, self._archiver, call.request.rel_url.raw_path_qs, "application/zip", **name)

    @route(
        "GET",
        _BUILD + "/files/{index:[0-9]{1,6}}/{name:[^/]+}",
        Action.VISIT,
        query=Signature,
        produces={"*/*": "The file."},
    )
    async def file(self, call: Call) -> web.StreamResponse:
        """One file of a job's /build.

        Use a file's `url` as it is. Whatever a job has put in the file, a browser runs none of it.
        """
        async with self._archiver.request("GET", call.request.rel_url.raw_path_qs) as found:
            headers = {
                "Content-Length": found.headers["Content-Length"],
                "Content-Type": picture_type(call["name"]) or "application/octet-stream",
                "Content-Disposition": "attachment",
                "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
            }
            response = web.StreamResponse(headers=headers | STREAM_HEADERS)
            return await stream(call.request, response, found.content.iter_any())


async def passed_on(call: Call, archiver: ArchiverClient, link: str, media: str, **headers: str) -> web.StreamResponse:
    """One of the archiver's blobs, or the range of it that is asked for."""
    request = call.request
    wanted = {"Range": request.headers["Range"]} if request.headers.get("Range", "\n").isprintable() else {}
    async with archiver.request("GET", link, headers=wanted) as found:
        passed = ("Accept-Ranges", "Content-Length", "Content-Range")
        headers |= {name: found.headers[name] for name in passed if name in found.headers} | {"Content-Type": media}
        response = web.StreamResponse(status=found.status, headers=headers | STREAM_HEADERS)
        return await stream(request, response, found.content.iter_any())

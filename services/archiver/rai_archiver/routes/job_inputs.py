"""For executors: what a job starts with."""

import io

from aiohttp import web

from rai_archiver.routes.access import ATTEMPT, Access
from rai_shared.errors import Refusal
from rai_shared.models.blob_keys import build_key, kept_key
from rai_shared.models.jobs import Job
from rai_shared.models.sources import manifest_key, pack_key, write_manifest
from rai_shared.store import Store


class JobInputRoutes:
    def __init__(self, access: Access, store: Store) -> None:
        self._access, self._store = access, store

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(f"/attempts/{ATTEMPT}/manifest", self._send_manifest),
            web.get(f"/attempts/{ATTEMPT}/staff-manifest", self._send_staff_manifest),
            web.get(f"/attempts/{ATTEMPT}/packs/{{pack:[a-f0-9]+}}", self._send_pack),
            web.get("/images/{stamp:[a-f0-9]+}", self._send_image),
            web.get(f"/attempts/{ATTEMPT}/base/{{part:build|kept}}", self._send_base),
            web.get(f"/attempts/{ATTEMPT}/parents/jobs/{{parent:[a-z0-9]+}}", self._send_parent_build),
            web.get(f"/attempts/{ATTEMPT}/parents/groups/{{number:[0-9]{{1,9}}}}", self._list_parent_group),
        ]

    async def _send_manifest(self, request: web.Request) -> web.StreamResponse:
        job = await self._access.running_job(request)
        return await self._access.send(request, manifest_key(job.source), "source")

    async def _send_staff_manifest(self, request: web.Request) -> web.StreamResponse:
        if source := (await self._access.running_job(request)).staff_source:
            return await self._access.send(request, manifest_key(source), "grader")
        write_manifest([], empty := io.BytesIO())
        return web.Response(body=empty.getvalue())

    async def _send_pack(self, request: web.Request) -> web.StreamResponse:
        await self._access.running_job(request)
        # A pack's name is a secret of 128 bits that only the manifests of its owner's sources hold.
        return await self._access.send(request, pack_key(request.match_info["pack"]), "source")

    async def _send_image(self, request: web.Request) -> web.StreamResponse:
        self._access.check(request)
        return await self._access.send(request, request.path.removeprefix("/"), "image")

    async def _send_base(self, request: web.Request) -> web.StreamResponse:
        base = (await self._access.running_job(request)).work.base
        if not (earlier := base and await self._store.jobs.get(base.job)):
            raise Refusal(404, "This job starts with an empty /build.")
        key = build_key if request.match_info["part"] == "build" else kept_key
        return await self._access.send(request, key(earlier.id, earlier.attempt), "zip")

    async def _send_parent_build(self, request: web.Request) -> web.StreamResponse:
        job, parent = await self._access.running_job(request), await self._store.jobs.get(request.match_info["parent"])
        if not (parent and parent.owner == job.owner and _takes_input_from(job, parent.id, parent.group)):
            raise Refusal(410, "This job has no such input.")
        return await self._access.send(request, build_key(parent.id, parent.attempt), "zip")

    async def _list_parent_group(self, request: web.Request) -> web.Response:
        job, number = await self._access.running_job(request), int(request.match_info["number"])
        group = await self._store.groups.get(owner=job.owner, number=number)
        if not (group and _takes_input_from(job, number)):
            raise Refusal(410, "This job has no such input.")
        return web.json_response([member.id for member in await self._store.jobs.members_of(group)])


def _takes_input_from(job: Job, *names: str | int | None) -> bool:
    return any(build.id in names for build in job.work.parent_builds)

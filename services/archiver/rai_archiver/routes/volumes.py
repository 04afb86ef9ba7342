"""Volumes. A gateway has checked who is asking; for an attempt, that is done here."""

import time

from aiohttp import web
from pydantic import BaseModel

from rai_archiver.routes.access import ATTEMPT, Access
from rai_archiver.volumes.trees import Trees
from rai_archiver.volumes.uploads import Uploads
from rai_archiver.volumes.versions import Versions, Writer
from rai_shared import volumes
from rai_shared.blobs import Blobs
from rai_shared.errors import Refusal
from rai_shared.http.parameters import json_of, query_of
from rai_shared.http.server import body_blocks
from rai_shared.models.jobs import Job
from rai_shared.models.sources import Digests, manifest_key, most_digest_bytes, pack_key
from rai_shared.models.volumes import AttemptsVolume, Mounted, Piece, Volume, VolumeMount, volume_id_in
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import DAY, GIB, KIB

_VOLUME = "/volumes/{volume:[a-f0-9]+}"


class _Base(BaseModel):
    base: int


class VolumeRoutes:
    def __init__(self, access: Access, settings: Settings, store: Store, blobs: Blobs) -> None:
        self._access, self._settings, self._store = access, settings, store
        trees = Trees(settings, store, blobs)
        self._uploads, self._versions = Uploads(settings, store, blobs, trees), Versions(settings, store, blobs, trees)

    def routes(self) -> list[web.RouteDef]:
        mount = f"/attempts/{ATTEMPT}/volumes/{{index:[0-9]{{1,2}}}}"
        return [
            web.post(f"{_VOLUME}/missing", self._begin_upload),
            web.post(f"{_VOLUME}/files", self._add_files),
            web.post(f"{_VOLUME}/pieces", self._add_piece),
            web.post(f"{_VOLUME}/versions", self._add_version),
            web.get(f"{_VOLUME}/{{kind:manifests|packs}}/{{blob:[a-f0-9]+}}", self._send_blob),
            web.get(mount, self._mount),
            web.get(f"{mount}/manifests/{{tree:[a-f0-9]+}}", self._send_manifest),
            web.post(mount, self._save),
        ]

    # For gateways, and through them for users

    async def _begin_upload(self, request: web.Request) -> web.Response:
        volume, _ = await self._volume_and_asker(request)
        upload = await json_of(request, Digests, most_digest_bytes(self._settings.max_volume_files))
        return _answer(await self._uploads.begin(volume, upload.digests))

    async def _add_files(self, request: web.Request) -> web.Response:
        volume, asker = await self._volume_and_asker(request)
        await self._uploads.add_files(volume, body_blocks(request, self._settings.max_upload, "The upload"), asker)
        return web.json_response({})

    async def _add_piece(self, request: web.Request) -> web.Response:
        volume, asker = await self._volume_and_asker(request)
        blocks = body_blocks(request, self._settings.max_upload, "The piece")
        await self._uploads.add_piece(volume, query_of(request, Piece), blocks, asker)
        return web.json_response({})

    async def _add_version(self, request: web.Request) -> web.Response:
        volume, asker = await self._volume_and_asker(request)
        base = await volumes.version_of(self._store, volume, query_of(request, _Base).base)
        blocks = body_blocks(request, self._settings.max_upload, "The upload")
        return _answer(await self._versions.save(volume, base, blocks, self._settings.max_unpacked, Writer(asker)))

    async def _send_blob(self, request: web.Request) -> web.StreamResponse:
        self._access.check(request)
        where = request.match_info
        key = (manifest_key if where["kind"] == "manifests" else pack_key)(where["blob"])
        return await self._send_of(where["volume"], request, key)

    async def _volume_and_asker(self, request: web.Request) -> tuple[Volume, str]:
        self._access.check(request)
        if not (volume := await self._store.volumes.get(id=request.match_info["volume"])):
            raise Refusal(410, "The volume has just been removed. Upload it again.")
        return volume, request.query["asker"]

    # For executors

    async def _mount(self, request: web.Request) -> web.Response:
        version = (await self._attempts_volume(request))[1].mounted
        return _answer(Mounted(version=version.number, tree=version.tree, files=version.files, size=version.size))

    async def _send_manifest(self, request: web.Request) -> web.StreamResponse:
        _, used = await self._attempts_volume(request)
        return await self._send_of(used.volume, request, manifest_key(request.match_info["tree"]))

    async def _save(self, request: web.Request) -> web.Response:
        job, used = await self._attempts_volume(request)
        mount, base = job.work.volumes[used.index], used.mounted
        if not mount.write or query_of(request, _Base).base != base.number:
            raise Refusal(403, f"This attempt has not mounted that version of {mount.title} for writing.")
        most = job.work.limits.disk + base.size + GIB
        blocks = body_blocks(request, most + 4 * KIB * self._settings.max_volume_files, f"The volume {mount.title}")
        if used.saved:
            async for _ in blocks:  # its sender reads no answer before it has sent all
                pass
            return _answer(used.saved)
        if not (volume := await self._store.volumes.get(id=used.volume)):
            raise Refusal(410, f"The volume {mount.title} was removed while the job ran, so nothing was saved to it.")
        saved = await self._versions.save(volume, base, blocks, most, Writer(job.owner, job.id))
        await self._store.attempts_volumes.put(used.but(saved=saved))
        return _answer(saved)

    async def _attempts_volume(self, request: web.Request) -> tuple[Job, AttemptsVolume]:
        """The attempt's first request chooses the version."""
        job, index = await self._access.running_job(request), int(request.match_info["index"])
        if index >= len(job.work.volumes):
            raise Refusal(404, "The job has no such volume.")
        while not (used := await self._store.attempts_volumes.get(job=job.id, attempt=job.attempt, index=index)):
            volume = await self._mountable(job, job.work.volumes[index])
            pending = self._settings.max_wait if job.placements[0].pooled else 0
            await self._versions.keep(volume.current, until := time.time() + pending + job.work.limits.time + DAY)
            chosen = AttemptsVolume(
                job=job.id, attempt=job.attempt, index=index, volume=volume.id, mounted=volume.current, kept_until=until
            )
            if await self._store.attempts_volumes.add(chosen):
                return job, chosen
        return job, used

    async def _mountable(self, job: Job, mount: VolumeMount) -> Volume:
        """Asked again, since a share may have been taken back, or the quota used up, while the job waited."""
        if not (user := await self._store.users.get(name=job.owner)):
            raise Refusal(403, f"The user {job.owner} has been removed.")
        volume = await volumes.mountable(self._store, self._settings, user, mount)
        may_be_new = mount.write and mount.owner == user.name
        return await volumes.create(self._store, user.name, mount.name) if may_be_new else volume

    async def _send_of(self, volume_id: str, request: web.Request, key: str) -> web.StreamResponse:
        if volume_id_in(key) != volume_id:
            raise Refusal(404, "That is no part of this volume. Ask for its manifest again.")
        return await self._access.send(request, key, "volume")


def _answer(model: BaseModel) -> web.Response:
    return web.json_response(text=model.model_dump_json())

"""The archiver's routes. Each is reached by a signed link: a gateway's own, a user's, or an attempt's."""

import contextlib
import io
import time
from typing import NoReturn

import structlog
from aiohttp import web
from prometheus_client import Counter, Gauge
from pydantic import BaseModel

from rai_archiver.expiry import Expiry
from rai_archiver.job_metrics import metrics_of
from rai_archiver.log_archiving import LogArchiving
from rai_archiver.sources.storage import Sources
from rai_archiver.space import Space
from rai_archiver.volumes.routes import VolumeRoutes
from rai_archiver.zip_reader import content_of, files_in, links_in, opened_zip
from rai_shared.blobs import Blobs, MissingBlob
from rai_shared.bus import Bus
from rai_shared.crypto.links import Signer
from rai_shared.errors import Refusal, Unavailable
from rai_shared.http.parameters import json_of
from rai_shared.http.server import application, body_blocks, stream, whole_body
from rai_shared.loops import alongside, every
from rai_shared.models import output
from rai_shared.models.blob_keys import build_key, kept_key, log_key, node_output_id, part_key, setup_key
from rai_shared.models.jobs import Job
from rai_shared.models.messages import JobChanged
from rai_shared.models.retention import life_of_zip
from rai_shared.models.sources import manifest_key, most_digest_bytes, pack_key, write_manifest
from rai_shared.settings import Settings
from rai_shared.store import Store, step_times
from rai_shared.units import GIB, HOUR, MINUTE

log = structlog.get_logger()

RECEIVED = Counter("rai_archiver_received_bytes", "What the archiver has taken in", ["kind"])
FREE_DISK = Gauge("rai_blobs_free_disk_bytes", "Free space on the disk that holds the blobs; infinite on S3")
_ATTEMPT = "{job:[a-z0-9]+}/{attempt:[0-9]{1,3}}"
_NODE = "nodes/{node:[0-9]{1,3}}"
_PART = "parts/{part:image|node-[0-9]{1,3}}"
_SETUP = "setups/{fingerprint:[a-f0-9]{64}}"
_MAX_IMAGE_SIZE = 100 * GIB


class _Digests(BaseModel):
    digests: list[str]


class _Patterns(BaseModel):
    patterns: list[str]


class _Life(BaseModel):
    until: float


class Archiver:
    def __init__(self, settings: Settings, store: Store, bus: Bus, blobs: Blobs, signer: Signer) -> None:
        self._settings, self._store, self._bus, self._blobs, self._signer = (settings, store, bus, blobs, signer)
        self._sources, self._space = Sources(settings, store, blobs), Space(settings, blobs)
        self._volumes = VolumeRoutes(settings, store, blobs, signer, self._running_job, self._send)
        FREE_DISK.set_function(blobs.free_space)

    def app(self) -> web.Application:
        app = application(self._settings.idle_timeout, self._store.check, self._bus.check)
        app.add_routes(
            [
                web.post("/sources/{owner}", self._add_source),
                web.post("/sources/{owner}/missing", self._tell_missing),
                web.post("/examine/{source:[a-f0-9]+}", self._examine),
                web.post("/keep/{source:[a-f0-9]+}", self._keep_source),
                web.get(f"/listings/{_ATTEMPT}", self._list_files),
                web.get(f"/v1/builds/{_ATTEMPT}/files/{{index:[0-9]{{1,6}}}}/{{name:[^/]+}}", self._send_file),
                web.get(f"/logs/{_ATTEMPT}", self._send_log),
                web.get(f"/v1/builds/{_ATTEMPT}/build.zip", self._send_build),
                web.get(f"/attempts/{_ATTEMPT}/manifest", self._send_manifest),
                web.get(f"/attempts/{_ATTEMPT}/staff-manifest", self._send_staff_manifest),
                web.get(f"/attempts/{_ATTEMPT}/packs/{{pack:[a-f0-9]+}}", self._send_pack),
                web.get("/images/{stamp:[a-f0-9]+}", self._send_image),
                web.post(f"/attempts/{_ATTEMPT}/output", self._add_output),
                web.get(f"/attempts/{_ATTEMPT}/output/{{start:[0-9]{{1,9}}}}", self._send_output),
                web.put(f"/attempts/{_ATTEMPT}/build", self._add_build),
                web.put(f"/attempts/{_ATTEMPT}/kept", self._add_kept),
                web.get(f"/attempts/{_ATTEMPT}/base/{{part:build|kept}}", self._send_base),
                web.get(f"/attempts/{_ATTEMPT}/parents/jobs/{{parent:[a-z0-9]+}}", self._send_parent_build),
                web.get(f"/attempts/{_ATTEMPT}/parents/groups/{{number:[0-9]{{1,9}}}}", self._list_parent_group),
                web.post(f"/attempts/{_ATTEMPT}/{_NODE}/output", self._add_output),
                web.get(f"/attempts/{_ATTEMPT}/{_NODE}/output/{{start:[0-9]{{1,9}}}}", self._send_output),
                web.put(f"/attempts/{_ATTEMPT}/{_PART}", self._add_part),
                web.get(f"/attempts/{_ATTEMPT}/{_PART}", self._send_part),
                web.put(f"/attempts/{_ATTEMPT}/{_SETUP}", self._add_setup),
                web.post(f"/attempts/{_ATTEMPT}/{_SETUP}", self._renew_setup),
                web.get(f"/attempts/{_ATTEMPT}/{_SETUP}", self._send_setup),
                *self._volumes.routes(f"/attempts/{_ATTEMPT}"),
            ]
        )
        return app

    async def run(self) -> NoReturn:
        """Each has a loop of its own, so that nothing holds up what frees a full disk."""
        logs = LogArchiving(self._settings, self._store, self._blobs)
        async with alongside(every(2, logs.archive_logs), every(10 * MINUTE, self._blobs.delete_abandoned_drafts)):
            await every(2, Expiry(self._settings, self._store, self._blobs).delete_expired)

    # For gateways, and through them for users

    async def _add_source(self, request: web.Request) -> web.Response:
        self._signer.check(request.path, request.query)
        blocks = body_blocks(request, self._settings.max_upload, "The upload")
        source = await self._sources.add(request.match_info["owner"], blocks)
        RECEIVED.labels("source").inc(request.content.total_bytes)
        return web.json_response(text=source.model_dump_json())

    async def _tell_missing(self, request: web.Request) -> web.Response:
        self._signer.check(request.path, request.query)
        asked = await json_of(request, _Digests, most_digest_bytes(self._settings.max_files))
        return web.json_response(
            {"missing": await self._sources.upload_index.missing(request.match_info["owner"], asked.digests)}
        )

    async def _keep_source(self, request: web.Request) -> web.Response:
        self._signer.check(request.path, request.query)
        await self._sources.keep(request.match_info["source"], (await json_of(request, _Life)).until)
        return web.Response(status=204)

    async def _examine(self, request: web.Request) -> web.Response:
        self._signer.check(request.path, request.query)
        patterns = (await json_of(request, _Patterns)).patterns
        found = await self._sources.examine(request.match_info["source"], patterns)
        return web.json_response(text=found.model_dump_json())

    async def _list_files(self, request: web.Request) -> web.Response:
        self._signer.check(request.path, request.query)
        async with opened_zip(self._blobs, build_key(*_attempt_in(request))) as archive:
            files = [(info.filename, info.file_size) for info in files_in(archive)]
            if "links" not in request.query:  # as an earlier release's gateway asks
                return web.json_response(files)
            return web.json_response({"files": files, "links": await links_in(archive)})

    async def _send_file(self, request: web.Request) -> web.StreamResponse:
        job_id, attempt = _attempt_in(request)
        self._signer.check(f"/v1/builds/{job_id}/{attempt}/files", request.query)
        async with opened_zip(self._blobs, build_key(job_id, attempt)) as archive:
            if (index := int(request.match_info["index"])) >= len(files := files_in(archive)):
                raise Refusal(404, "The job has left no such file. List its files again.")
            response = web.StreamResponse(headers={"Content-Length": str(files[index].file_size)})
            async with contextlib.aclosing(content_of(archive, files[index])) as blocks:
                return await stream(request, response, blocks)

    async def _send_log(self, request: web.Request) -> web.StreamResponse:
        self._signer.check(request.path, request.query)
        return await self._send(request, log_key(*_attempt_in(request)), "output")

    async def _send_build(self, request: web.Request) -> web.StreamResponse:
        self._signer.check(request.path, request.query)
        return await self._send(request, build_key(*_attempt_in(request)), "zip")

    # For executors

    async def _send_manifest(self, request: web.Request) -> web.StreamResponse:
        job = await self._running_job(request)
        return await self._send(request, manifest_key(job.source), "source")

    async def _send_staff_manifest(self, request: web.Request) -> web.StreamResponse:
        if source := (await self._running_job(request)).staff_source:
            return await self._send(request, manifest_key(source), "grader")
        write_manifest([], empty := io.BytesIO())
        return web.Response(body=empty.getvalue())

    async def _send_pack(self, request: web.Request) -> web.StreamResponse:
        await self._running_job(request)
        # A pack's name is a secret of 128 bits that only the manifests of its owner's sources hold.
        return await self._send(request, pack_key(request.match_info["pack"]), "source")

    async def _send_image(self, request: web.Request) -> web.StreamResponse:
        self._signer.check(request.path, request.query)
        return await self._send(request, request.path.removeprefix("/"), "image")

    async def _add_output(self, request: web.Request) -> web.Response:
        job = await self._running_job(request)
        frames = await whole_body(request)
        try:
            first, *_ = chunks = output.decode(frames)
        except ValueError as error:
            raise Refusal(400, f"The output is not framed as it should be: {error}") from None
        batch = output.Batch(first.number, chunks[-1].number + 1, frames)
        if node := request.match_info.get("node"):
            await self._store.output.add(node_output_id(job.id, node), job.attempt, batch)
        else:
            await step_times.note_arrival(self._store.output, job, chunks, time.time())
            await self._store.output.add(job.id, job.attempt, batch)
            await self._bus.tell_gateways(JobChanged(job=job.id))
        RECEIVED.labels("output").inc(len(frames))
        return web.Response(status=204)

    async def _send_output(self, request: web.Request) -> web.Response:
        """A node's for node 0, or the job's own for an executor that adopts it."""
        job, where = await self._running_job(request), request.match_info
        owner = node_output_id(job.id, where["node"]) if "node" in where else job.id
        batches = await self._store.output.read(owner, job.attempt, int(where["start"]), 8)
        return web.Response(body=b"".join(batch.frames for batch in batches))

    async def _add_build(self, request: web.Request) -> web.Response:
        job = await self._running_job(request)
        key = build_key(job.id, job.attempt)
        await self._store.expiry.keep([key], time.time() + life_of_zip(job, self._settings))
        most = job.work.limits.disk * job.needs.nodes + GIB
        await self._space.put_result(key, body_blocks(request, most, "The zip"))
        if job.group and (metrics := await metrics_of(job, self._blobs)):
            await self._store.job_metrics.put(metrics)
        RECEIVED.labels("build").inc(request.content.total_bytes)
        log.debug("zip stored", size=request.content.total_bytes)
        return web.Response(status=204)

    async def _add_kept(self, request: web.Request) -> web.Response:
        job = await self._running_job(request)
        key = kept_key(job.id, job.attempt)
        await self._store.expiry.keep([key], time.time() + life_of_zip(job, self._settings))
        await self._space.put_result(key, body_blocks(request, GIB, "The record of /build"))
        return web.Response(status=204)

    async def _send_base(self, request: web.Request) -> web.StreamResponse:
        base = (await self._running_job(request)).work.base
        if not (earlier := base and await self._store.jobs.get(base.job)):
            raise Refusal(404, "This job starts with an empty /build.")
        key = build_key if request.match_info["part"] == "build" else kept_key
        return await self._send(request, key(earlier.id, earlier.attempt), "zip")

    async def _send_parent_build(self, request: web.Request) -> web.StreamResponse:
        job, parent = await self._running_job(request), await self._store.jobs.get(request.match_info["parent"])
        if not (parent and parent.owner == job.owner and _takes_input_from(job, parent.id, parent.group)):
            raise Refusal(410, "This job has no such input.")
        return await self._send(request, build_key(parent.id, parent.attempt), "zip")

    async def _list_parent_group(self, request: web.Request) -> web.Response:
        job, number = await self._running_job(request), int(request.match_info["number"])
        group = await self._store.groups.get(owner=job.owner, number=number)
        if not (group and _takes_input_from(job, number)):
            raise Refusal(410, "This job has no such input.")
        return web.json_response([member.id for member in await self._store.jobs.members_of(group)])

    # Between the nodes of a job

    async def _add_part(self, request: web.Request) -> web.Response:
        job, name = await self._running_job(request), request.match_info["part"]
        key, limits = part_key(job.id, job.attempt, name), job.work.limits
        await self._store.expiry.keep([key], time.time() + limits.time + HOUR)
        most = _MAX_IMAGE_SIZE if name == "image" else limits.disk + GIB
        await self._space.put_result(key, body_blocks(request, most, f"The {name}"))
        return web.Response(status=204)

    async def _send_part(self, request: web.Request) -> web.StreamResponse:
        job = await self._running_job(request)
        return await self._send(request, part_key(job.id, job.attempt, request.match_info["part"]), "part")

    # Between the jobs of one setup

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
        return await self._send(request, await self._setup_in(request), "image")

    async def _setup_in(self, request: web.Request) -> str:
        return setup_key((await self._running_job(request)).work.namespace, request.match_info["fingerprint"])

    async def _keep_setup(self, key: str) -> None:
        await self._store.expiry.keep([key], time.time() + self._settings.keep_images)

    async def _running_job(self, request: web.Request) -> Job:
        job_id, attempt = _attempt_in(request)
        self._signer.check(f"/attempts/{job_id}/{attempt}", request.query)
        job = await self._store.jobs.get(job_id)
        if not job or not job.is_running(attempt):
            raise Refusal(409, "This attempt is over.")
        return job

    async def _send(self, request: web.Request, key: str, what: str) -> web.StreamResponse:
        try:
            size = await self._blobs.size(key)
        except MissingBlob:
            raise Refusal(410, f"The job's {what} is no longer kept. Run the job again.") from None
        except Unavailable as error:
            log.warning("a blob cannot be read", blob=key, cause=str(error))
            whose = f"The {what} of job {job_id}" if (job_id := request.match_info.get("job")) else f"The {what}"
            raise Refusal(503, f"{whose} cannot be read. If that lasts, tell the operator.", retry_after=1) from None
        response = web.StreamResponse(headers={"Accept-Ranges": "bytes"})
        start, end = _range(request, size)
        if end - start < size:
            response.set_status(206)
            response.headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        response.content_length = end - start
        return await stream(request, response, self._blobs.read(key, start, end))


def _attempt_in(request: web.Request) -> tuple[str, int]:
    return request.match_info["job"], int(request.match_info["attempt"])


def _takes_input_from(job: Job, *names: str | int | None) -> bool:
    return any(build.id in names for build in job.work.parent_builds)


def _range(request: web.Request, size: int) -> tuple[int, int]:
    try:
        start, end, _ = request.http_range.indices(size)
    except ValueError:
        return 0, size  # HTTP lets a server ignore a range that it does not understand
    if size and start >= end:
        raise Refusal(416, f"The range lies outside the file, which has {size} bytes.")
    return start, end

"""For executors: a job's output and its zip."""

import time

import structlog
from aiohttp import web

from rai_archiver.job_metrics import metrics_of
from rai_archiver.routes.access import ATTEMPT, RECEIVED, Access
from rai_archiver.space import Space
from rai_shared.blobs import Blobs
from rai_shared.bus import Bus
from rai_shared.errors import Refusal
from rai_shared.http.server import body_blocks, whole_body
from rai_shared.models import output
from rai_shared.models.blob_keys import build_key, kept_key, node_output_id
from rai_shared.models.messages import JobChanged
from rai_shared.models.retention import life_of_zip
from rai_shared.settings import Settings
from rai_shared.store import Store, step_times
from rai_shared.units import GIB

log = structlog.get_logger()

_NODE = "nodes/{node:[0-9]{1,3}}"


class JobResultRoutes:
    def __init__(self, access: Access, settings: Settings, store: Store, bus: Bus, blobs: Blobs) -> None:
        self._access, self._settings, self._store, self._bus, self._blobs = access, settings, store, bus, blobs
        self._space = Space(settings, blobs)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(f"/attempts/{ATTEMPT}/output", self._add_output),
            web.post(f"/attempts/{ATTEMPT}/{_NODE}/output", self._add_output),
            web.get(f"/attempts/{ATTEMPT}/output/{{start:[0-9]{{1,9}}}}", self._send_output),
            web.get(f"/attempts/{ATTEMPT}/{_NODE}/output/{{start:[0-9]{{1,9}}}}", self._send_output),
            web.put(f"/attempts/{ATTEMPT}/build", self._add_build),
            web.put(f"/attempts/{ATTEMPT}/kept", self._add_kept),
        ]

    async def _add_output(self, request: web.Request) -> web.Response:
        job = await self._access.running_job(request)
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
        job, where = await self._access.running_job(request), request.match_info
        owner = node_output_id(job.id, where["node"]) if "node" in where else job.id
        batches = await self._store.output.read(owner, job.attempt, int(where["start"]), 8)
        return web.Response(body=b"".join(batch.frames for batch in batches))

    async def _add_build(self, request: web.Request) -> web.Response:
        job = await self._access.running_job(request)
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
        job = await self._access.running_job(request)
        key = kept_key(job.id, job.attempt)
        await self._store.expiry.keep([key], time.time() + life_of_zip(job, self._settings))
        await self._space.put_result(key, body_blocks(request, GIB, "The record of /build"))
        return web.Response(status=204)

"""What all routes share: the check of a link, and the sending of a blob."""

import structlog
from aiohttp import web
from prometheus_client import Counter

from rai_shared.blobs import Blobs, MissingBlob
from rai_shared.crypto.links import Signer
from rai_shared.errors import Refusal, Unavailable
from rai_shared.http.server import stream
from rai_shared.models.jobs import Job
from rai_shared.store import Store

log = structlog.get_logger()

RECEIVED = Counter("rai_archiver_received_bytes", "What the archiver has taken in", ["kind"])
ATTEMPT = "{job:[a-z0-9]+}/{attempt:[0-9]{1,3}}"


class Access:
    def __init__(self, store: Store, blobs: Blobs, signer: Signer) -> None:
        self._store, self._blobs, self._signer = store, blobs, signer

    def check(self, request: web.Request, signed_path: str | None = None) -> None:
        """A link may be signed for a folder, and so open all that is in it."""
        self._signer.check(signed_path or request.path, request.query)

    async def running_job(self, request: web.Request) -> Job:
        job_id, attempt = attempt_in(request)
        self.check(request, f"/attempts/{job_id}/{attempt}")
        job = await self._store.jobs.get(job_id)
        if not job or not job.is_running(attempt):
            raise Refusal(409, "This attempt is over.")
        return job

    async def send(self, request: web.Request, key: str, what: str) -> web.StreamResponse:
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


def attempt_in(request: web.Request) -> tuple[str, int]:
    return request.match_info["job"], int(request.match_info["attempt"])


def _range(request: web.Request, size: int) -> tuple[int, int]:
    try:
        start, end, _ = request.http_range.indices(size)
    except ValueError:
        return 0, size  # HTTP lets a server ignore a range that it does not understand
    if size and start >= end:
        raise Refusal(416, f"The range lies outside the file, which has {size} bytes.")
    return start, end

"""The gateway's calls to the archiver."""

import contextlib
import json
from collections.abc import AsyncIterable, AsyncIterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlencode

import aiohttp
import structlog
from yarl import URL

from rai_shared.blobs import MissingBlob
from rai_shared.crypto.links import Signer
from rai_shared.errors import Refusal, Unavailable
from rai_shared.models import output
from rai_shared.models.jobs import Job
from rai_shared.models.sources import Examination, Source
from rai_shared.models.volumes import Volume
from rai_shared.units import HOUR, MINUTE

log = structlog.get_logger()

# No limit on a whole transfer. Repacking the largest upload is the longest silence.
_TIMEOUT = aiohttp.ClientTimeout(connect=5, sock_read=10 * MINUTE)
_VOLUME_TIMEOUT = aiohttp.ClientTimeout(connect=5, sock_read=HOUR)  # to join the pieces of the largest file


class Listing(NamedTuple):
    files: Sequence[tuple[str, int]] = ()  # names and sizes
    links: Sequence[tuple[str, str | None]] = ()  # names and targets


class ArchiverClient:
    def __init__(self, session: aiohttp.ClientSession, url: str, signer: Signer) -> None:
        self._session, self._url, self._signer = session, url, signer

    async def add_source(self, owner: str, blocks: AsyncIterable[bytes]) -> Source:
        async with self.request("POST", self._signer.link(f"/sources/{owner}", HOUR), body=blocks) as response:
            return Source.model_validate_json(await response.read())

    async def missing(self, owner: str, blocks: AsyncIterable[bytes]) -> bytes:
        async with self.request("POST", self._signer.link(f"/sources/{owner}/missing", HOUR), body=blocks) as response:
            return await response.read()

    async def keep_source(self, source: str, until: float) -> None:
        """For one whose record has gone, as it does after a day."""
        body = json.dumps({"until": until}).encode()
        async with self.request("POST", self._signer.link(f"/keep/{source}", HOUR), body=body):
            pass

    async def examine(self, source: str, required: Sequence[str] = ()) -> Examination:
        body = json.dumps({"patterns": required}).encode()
        async with self.request("POST", self._signer.link(f"/examine/{source}", HOUR), body=body) as response:
            return Examination.model_validate_json(await response.read())

    def volume_link(self, volume: Volume, path: str) -> str:
        return self._signer.link(f"/volumes/{volume.id}/{path}", HOUR)

    async def upload_to(self, volume: Volume, step: str, blocks: AsyncIterable[bytes], **query: object) -> bytes:
        link = f"{self.volume_link(volume, step)}&{urlencode(query)}"
        async with self.request("POST", link, body=blocks, limits=_VOLUME_TIMEOUT) as response:
            return await response.read()

    async def listing_of(self, job: Job) -> Listing:
        link = self._signer.link(f"/listings/{job.id}/{job.attempt}", HOUR)
        async with self.request("GET", f"{link}&links") as response:
            found = await response.json()
        return Listing(**found) if isinstance(found, dict) else Listing(found)  # an earlier release lists no links

    async def file_of(self, job: Job, index: int = 0) -> AsyncIterator[bytes]:
        """By its place in the listing."""
        files = f"/v1/builds/{job.id}/{job.attempt}/files"
        link = self._signer.link(files, HOUR).replace(files, f"{files}/{index}/file", 1)
        async with self.request("GET", link) as response:
            async for block in response.content.iter_any():
                yield block

    async def source_from_zip_of(self, job: Job, owner: str) -> Source:
        link = self._signer.link(f"/v1/builds/{job.id}/{job.attempt}/build.zip", HOUR)
        async with self.request("GET", link) as response:
            return await self.add_source(owner, response.content.iter_any())

    async def read(self, key: str, start: int = 0, end: int | None = None) -> AsyncIterator[bytes]:
        """A part of a source or a log, as `Blobs.read` gives it."""
        link, wanted = self._signer.link(f"/blobs/{key}", HOUR), {"Range": f"bytes={start}-{end - 1 if end else ''}"}
        try:
            async with self.request("GET", link, headers=wanted) as response:
                async for block in response.content.iter_any():
                    yield block
        except Refusal as refusal:
            raise MissingBlob if refusal.status == 410 else refusal from None

    async def log(self, job_id: str, attempt: int) -> AsyncIterator[list[output.Chunk]]:
        async with self.request("GET", self._signer.link(f"/logs/{job_id}/{attempt}", HOUR)) as response:
            try:
                async for chunks in output.decode_stream(response.content.iter_any()):
                    yield chunks
            except ValueError:
                log.warning("a stored log is damaged", job=job_id, attempt=attempt)
                raise Refusal(410, "The job's stored output is damaged. Run the job again.") from None

    @contextlib.asynccontextmanager
    async def request(
        self,
        method: str,
        link: str,
        *,
        body: AsyncIterable[bytes] | bytes | None = None,
        headers: Mapping[str, str] | None = None,
        limits: aiohttp.ClientTimeout = _TIMEOUT,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """What the archiver refuses is refused in its words."""
        url = URL(self._url + link, encoded=True)
        try:
            async with self._session.request(method, url, data=body, headers=headers, timeout=limits) as response:
                if not response.ok:
                    raise Refusal(response.status, (await response.json(content_type=None))["detail"])
                yield response
        except (aiohttp.ClientError, ValueError) as error:
            raise _explained(error) from None


def _explained(error: Exception) -> Exception:
    if isinstance(error.__cause__, Refusal):  # of the user's body, raised while we passed it on
        return error.__cause__
    return Unavailable(f"The archiver is not answering ({type(error).__name__}).")  # its text would hold the link

"""An attempt's calls to the archiver. Each is safe to repeat, and is repeated through an outage."""

import asyncio
import io
import time
from collections.abc import AsyncIterable, Awaitable, Callable
from typing import IO

import aiohttp
import structlog
from yarl import URL

from rai_shared.errors import Unavailable
from rai_shared.models import output
from rai_shared.scratch import blocks_of, fill
from rai_shared.units import MINUTE, duration_text

log = structlog.get_logger()

_PATIENCE = 10 * MINUTE
_TIMEOUT = aiohttp.ClientTimeout(connect=5, sock_read=2 * MINUTE)


class Expired(Unavailable):
    """The archiver no longer has it, or never had."""


class ArchiverLink:
    def __init__(self, session: aiohttp.ClientSession, link: str, node: int = 0) -> None:
        self._session, self._link = session, URL(link)
        self._node = node  # what any but node 0 sends is for node 0

    async def download(self, path: str, file: IO[bytes]) -> None:
        async def receive(response: aiohttp.ClientResponse) -> None:
            await fill(file, response.content.iter_any())

        await self._request("GET", path, receive=receive)

    async def upload(self, path: str, blocks: Callable[[], AsyncIterable[bytes]]) -> None:
        await self._request("PUT", path, body=blocks)

    async def send_output(self, frames: bytes) -> None:
        await self._request("POST", f"nodes/{self._node}/output" if self._node else "output", body=lambda: frames)

    async def stored_output(self, start: int, node: int = 0) -> list[output.Chunk]:
        """Some of what has been sent, from the chunk of that number."""
        await self.download(f"nodes/{node}/output/{start}" if node else f"output/{start}", frames := io.BytesIO())
        return output.decode(frames.getvalue())

    async def send_build(self, file: IO[bytes]) -> None:
        await self.upload(f"parts/node-{self._node}" if self._node else "build", lambda: blocks_of(file))

    async def send_kept(self, record: bytes) -> None:
        await self.upload("kept", lambda: blocks_of(io.BytesIO(record)))

    async def _request(
        self,
        method: str,
        path: str,
        body: Callable[[], object] = lambda: None,
        receive: Callable[[aiohttp.ClientResponse], Awaitable[None]] | None = None,
    ) -> None:
        url = (self._link / path).with_query(self._link.query)
        failing_since = None
        while True:
            try:
                async with self._session.request(method, url, data=body(), timeout=_TIMEOUT) as response:
                    if response.ok:
                        return await receive(response) if receive else None
                    if response.status < 500 and response.status != 408:
                        refusal = Expired if response.status == 410 else Unavailable
                        raise refusal(f"the archiver refused the job's {path.partition('/')[0]} ({response.status})")
                    cause = "its disk is full" if response.status == 507 else f"status {response.status}"
            except (aiohttp.ClientError, TimeoutError) as error:
                cause = type(error).__name__  # its text would hold the link
            if failing_since is None:
                failing_since = time.monotonic()
                log.warning("the archiver is not serving; will try again", cause=cause, at=str(self._link.origin()))
            elif time.monotonic() - failing_since > _PATIENCE:
                raise Unavailable(f"the archiver could not be used for {duration_text(_PATIENCE)} ({cause})")
            await asyncio.sleep(0.5)

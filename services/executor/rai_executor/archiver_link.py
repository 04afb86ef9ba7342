"""An attempt's calls to the archiver. Each is safe to repeat, and is repeated through an outage."""

import asyncio
import contextlib
import io
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Mapping
from typing import IO, Any, TypeVar

import aiohttp
import structlog
from pydantic import BaseModel
from yarl import URL

from rai_shared.errors import Unavailable
from rai_shared.models import output
from rai_shared.scratch import blocks_of, fill
from rai_shared.units import HOUR, MINUTE, duration_text

log = structlog.get_logger()
M = TypeVar("M", bound=BaseModel)

_PATIENCE = 10 * MINUTE
_TIMEOUT = aiohttp.ClientTimeout(connect=5, sock_read=2 * MINUTE)
_TIMEOUT_OF_A_SAVE = aiohttp.ClientTimeout(connect=5, sock_read=HOUR)  # its answer comes once all is stored


class Refused(Unavailable):
    def __init__(self, message: str, detail: str) -> None:
        super().__init__(message)
        self.detail = detail  # the archiver's own words, for the job's owner


class Expired(Refused):
    """The archiver no longer has it, or never had."""


class ArchiverLink:
    def __init__(self, session: aiohttp.ClientSession, link: str, node: int = 0) -> None:
        self._session, self._link = session, URL(link)
        self._node = node  # what any but node 0 sends is for node 0

    async def download(self, path: str, file: IO[bytes]) -> None:
        async def receive(response: aiohttp.ClientResponse) -> None:
            await fill(file, response.content.iter_any())

        await self._request("GET", path, receive=receive)

    async def read(self, path: str, start: int, end: int) -> memoryview:
        data = await self._request("GET", path, receive=aiohttp.ClientResponse.read, headers=_range(start, end))
        if len(data) != end - start:
            raise Unavailable(f"{path[:14]} is shorter than its manifest says")
        return memoryview(data)

    async def get(self, path: str, answer: type[M]) -> M:
        return answer.model_validate_json(await self._request("GET", path, receive=aiohttp.ClientResponse.read))

    async def post(
        self, path: str, query: Mapping[str, int], blocks: Callable[[], AsyncIterable[bytes]], answer: type[M]
    ) -> M:
        read = aiohttp.ClientResponse.read
        data = await self._request("POST", path, blocks, read, params=query, timeout=_TIMEOUT_OF_A_SAVE)
        return answer.model_validate_json(data)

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

    async def renew_setup(self, name: str) -> None:
        """Counts as a use of its image."""
        await self._request("POST", f"setups/{name}")

    async def _request(
        self,
        method: str,
        path: str,
        body: Callable[[], object] = lambda: None,
        receive: Callable[[aiohttp.ClientResponse], Awaitable[Any]] | None = None,
        **options: Any,
    ) -> Any:
        url = (self._link / path).with_query(self._link.query)
        failing_since, options = None, {"timeout": _TIMEOUT} | options
        while True:
            try:
                async with self._session.request(method, url, data=body(), **options) as response:
                    if response.ok:
                        return await receive(response) if receive else None
                    if response.status < 500 and response.status != 408:
                        raise await _refusal(response, path)
                    cause = "its disk is full" if response.status == 507 else f"status {response.status}"
            except (aiohttp.ClientError, TimeoutError) as error:
                cause = type(error).__name__  # its text would hold the link
            if failing_since is None:
                failing_since = time.monotonic()
                log.warning("the archiver is not serving; will try again", cause=cause, at=str(self._link.origin()))
            elif time.monotonic() - failing_since > _PATIENCE:
                raise Unavailable(f"the archiver could not be used for {duration_text(_PATIENCE)} ({cause})")
            await asyncio.sleep(0.5)


def _range(start: int, end: int) -> dict[str, str]:
    return {"Range": f"bytes={start}-{end - 1}"}


async def _refusal(response: aiohttp.ClientResponse, path: str) -> Refused:
    message = detail = f"the archiver refused the job's {path.partition('/')[0]} ({response.status})"
    with contextlib.suppress(aiohttp.ClientError, ValueError, KeyError):  # a proxy's has none
        detail = (await response.json())["detail"]
    return (Expired if response.status == 410 else Refused)(message, detail)

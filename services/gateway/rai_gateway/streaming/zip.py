"""A zip that is sent while it is made."""

import asyncio
import stat
import time
import zipfile
from collections.abc import AsyncIterable, AsyncIterator

from aiohttp import web

from rai_course.sources.reader import File, readable
from rai_gateway.streaming.formats import STREAM_HEADERS
from rai_shared.http.server import stream

MOST_FILES = 200_000  # its directory is held in memory until the end


class _Written:
    """Having no `seek`, it makes zipfile put each size after the content."""

    def __init__(self) -> None:
        self._blocks: list[bytes] = []

    def write(self, block: bytes) -> int:
        self._blocks.append(block)
        return len(block)

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass

    def take(self) -> bytes:
        blocks, self._blocks = self._blocks, []
        return b"".join(blocks)


async def send_zip(request: web.Request, name: str, files: AsyncIterable[File]) -> web.StreamResponse:
    headers = {"Content-Type": "application/zip", "Content-Disposition": f'attachment; filename="{name}"'}
    return await stream(request, web.StreamResponse(headers=headers | STREAM_HEADERS), _zipped(files))


async def _zipped(files: AsyncIterable[File]) -> AsyncIterator[bytes]:
    written = _Written()
    with zipfile.ZipFile(written, "w") as archive:
        async for file in files:
            if not file.content:
                archive.mkdir(readable(file.path), 0o755)
                continue
            info = zipfile.ZipInfo(readable(file.path), time.localtime()[:6])
            info.external_attr, info.compress_type = (stat.S_IFREG | file.mode) << 16, zipfile.ZIP_DEFLATED
            info.file_size = file.size  # by which zipfile knows to use Zip64
            with archive.open(info, "w") as member:
                async for block in file.content:
                    await asyncio.to_thread(member.write, block)
                    yield written.take()
    yield written.take()

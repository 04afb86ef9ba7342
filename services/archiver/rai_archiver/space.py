"""Keeps `min_free_disk` free. Jobs that have run may use half of it for their results; the rest is for logs."""

import asyncio
import contextlib
import errno
import shutil
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from typing import IO

from rai_shared.blobs import Blobs, DiskFull
from rai_shared.errors import Refusal
from rai_shared.scratch import scratch_file
from rai_shared.settings import Settings


class Space:
    def __init__(self, settings: Settings, blobs: Blobs) -> None:
        self._blobs, self._min_free = blobs, settings.min_free_disk
        self.spool = settings.data / "spool"
        self.spool.mkdir(parents=True, exist_ok=True)

    @contextlib.contextmanager
    def for_upload(self) -> Iterator[None]:
        with _refusing("The service is short of disk space and takes no uploads. Tell its operator."):
            if min(shutil.disk_usage(self.spool).free, self._blobs.free_space()) < self._min_free:
                raise DiskFull
            yield

    @contextlib.asynccontextmanager
    async def scratch_file(self) -> AsyncIterator[IO[bytes]]:
        file = scratch_file(self.spool)
        try:
            yield file
        finally:
            await asyncio.to_thread(file.close)  # freeing gigabytes takes the file system a while

    @contextlib.asynccontextmanager
    async def spooled(self, blocks: AsyncIterable[bytes]) -> AsyncIterator[IO[bytes]]:
        """A scratch file with the blocks, at its end."""
        async with self.scratch_file() as file:
            async for block in blocks:
                await asyncio.to_thread(file.write, block)
            yield file

    async def put_result(self, key: str, blocks: AsyncIterable[bytes]) -> None:
        with _refusing("The service is short of disk space and cannot store the job's results. Tell its operator."):
            await self._blobs.put(key, self._while_there_is_room(blocks))

    async def _while_there_is_room(self, blocks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        async for block in blocks:  # its sender does not know its size beforehand
            if self._blobs.free_space() < self._min_free / 2:
                raise DiskFull
            yield block


@contextlib.contextmanager
def _refusing(detail: str) -> Iterator[None]:
    try:
        yield
    except (DiskFull, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise Refusal(507, detail) from None

"""Temporary files."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, TypeVar

from rai_shared.units import MIB

T = TypeVar("T")

# Not the default pool, where a block would wait behind whole zips. One thread, so that a retry's calls stay in order.
_DISK_THREAD = ThreadPoolExecutor(1, "disk")


def scratch_file(folder: Path) -> IO[bytes]:
    """In memory while it is small. It has no name, so a crash leaves nothing behind."""
    return SpooledTemporaryFile(MIB, dir=str(folder))


async def blocks_of(file: IO[bytes]) -> AsyncIterator[bytes]:
    """From its start."""
    await on_disk_thread(file.seek, 0)
    while block := await on_disk_thread(file.read, MIB):
        yield block


async def fill(file: IO[bytes], blocks: AsyncIterable[bytes]) -> None:
    """From its start, where it is left for a reader."""
    await on_disk_thread(file.seek, 0)
    async for block in blocks:
        await on_disk_thread(file.write, block)
    await on_disk_thread(file.flush)
    await on_disk_thread(file.seek, 0)


async def on_disk_thread(call: Callable[..., T], *arguments: object) -> T:
    """For one brief read or write. A cancelled caller waits for it, so that no file is closed beneath it."""
    return await _to_its_end(asyncio.get_running_loop().run_in_executor(_DISK_THREAD, call, *arguments))


async def in_thread(call: Callable[..., T], *arguments: object) -> T:
    """The same for one that may take long."""
    return await _to_its_end(asyncio.get_running_loop().run_in_executor(None, call, *arguments))


async def _to_its_end(calling: asyncio.Future[T]) -> T:
    try:
        return await asyncio.shield(calling)
    except asyncio.CancelledError:
        await asyncio.gather(calling, return_exceptions=True)
        raise

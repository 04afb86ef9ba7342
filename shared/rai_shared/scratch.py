"""Temporary files."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from rai_shared.units import MIB


def scratch_file(folder: Path) -> IO[bytes]:
    """In memory while it is small. It has no name, so a crash leaves nothing behind."""
    return SpooledTemporaryFile(MIB, dir=str(folder))


async def blocks_of(file: IO[bytes]) -> AsyncIterator[bytes]:
    """From its start."""
    file.seek(0)
    while block := file.read(MIB):
        yield block
        await asyncio.sleep(0)

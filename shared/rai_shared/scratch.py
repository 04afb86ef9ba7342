"""Temporary files."""

from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from rai_shared.units import MIB


def scratch_file(folder: Path) -> IO[bytes]:
    """In memory while it is small. It has no name, so a crash leaves nothing behind."""
    return SpooledTemporaryFile(MIB, dir=str(folder))

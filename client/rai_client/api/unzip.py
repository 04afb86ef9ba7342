"""Unpacks a job's zip."""

from __future__ import annotations

import contextlib
import os
import stat
import time
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Callable

from rai_client.api.unpacking import Member, unpack
from rai_client.errors import Failure

Entries = list[tuple[zipfile.ZipInfo, str]]  # each with the name to give it


def unzip(file: IO[bytes], folder: Path, warn: Callable[[str], None], *, windows: bool = os.name == "nt") -> int:
    """Replaces files of the same name, leaves the folder's other files alone, and returns how many it wrote."""
    with opened(file) as archive:
        entries = [(info, name_of(info)) for info in archive.infolist()]
        return unzip_entries(archive, entries, folder, warn, windows=windows)


def unzip_entries(
    archive: zipfile.ZipFile,
    entries: Entries,
    folder: Path,
    warn: Callable[[str], None],
    *,
    windows: bool = os.name == "nt",
) -> int:
    members = [
        Member(name, _mode(info, name), _mtime(info), info.file_size, partial(_blocks, archive, info))
        for info, name in entries
    ]
    return unpack(members, folder, warn, windows=windows)


@contextlib.contextmanager
def opened(file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise Failure(f"The job's zip is damaged ({error}). Download it again.") from None


def _blocks(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    with archive.open(info) as content:
        while block := content.read(1 << 20):
            yield block


def name_of(info: zipfile.ZipInfo) -> str:
    """A name that is not marked as UTF-8 is the job's raw bytes, which zipfile has read as cp437."""
    name = info.orig_filename.partition("\0")[0]
    return name if info.flag_bits & 0x800 else name.encode("cp437").decode(errors="surrogateescape")


def _mode(info: zipfile.ZipInfo, name: str) -> int:
    """In a zip, it is the name that makes a folder."""
    mode = info.external_attr >> 16 or 0o644
    return stat.S_IFDIR if name.endswith("/") else mode if stat.S_ISLNK(mode) else stat.S_IFREG | stat.S_IMODE(mode)


def _mtime(info: zipfile.ZipInfo) -> float:
    """From the extended timestamp, which unlike the plain one is in UTC and to the second."""
    return (
        int.from_bytes(info.extra[at + 5 : at + 9], "little")
        if (at := info.extra.find(b"UT\x05\x00")) >= 0
        else time.time()
    )

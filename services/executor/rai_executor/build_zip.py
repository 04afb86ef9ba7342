"""Zips a job's /build. Every process of the job is dead by now, so nothing changes under the walk."""

import os
import posixpath
import shutil
import stat
import struct
import time
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from rai_shared.jobs import Limits
from rai_shared.sources import MAX_DEPTH, MAX_PATH_BYTES
from rai_shared.units import KIB, MIB, size_text

_SAMPLE_SIZE = 64 * KIB
_DOS_TIMES = 315532800, 4354819198  # 1980 to 2107


class _Item(NamedTuple):
    path: bytes
    mode: int
    size: int
    mtime: float


class _LeftOut:
    def __init__(self) -> None:
        self._counts: defaultdict[str, int] = defaultdict(int)
        self._examples: dict[str, bytes] = {}

    def add(self, path: bytes, why: str) -> None:
        self._counts[why] += 1
        self._examples.setdefault(why, path)

    def notes(self) -> Iterator[str]:
        for why, count in self._counts.items():
            more = f" and {count - 1:,} more" if count > 1 else ""
            yield f"Left out of the zip, {why}: {self._examples[why][:100].decode(errors='replace')!r}{more}"


def write_zip(folder: Path, file: IO[bytes], limits: Limits) -> list[str]:
    """Returns a note on each kind of thing that was left out."""
    root, left_out = bytes(folder) + b"/", _LeftOut()
    items = _within_size(list(_walk(root, limits.files, left_out)), limits.disk, left_out)
    with zipfile.ZipFile(file, "w") as archive:
        for item in items:
            if stat.S_ISDIR(item.mode):
                archive.writestr(_Info(item), b"")
            elif stat.S_ISREG(item.mode):
                _add_file(archive, root, item)
            elif target := _inner_target(item.path, os.readlink(root + item.path)):
                archive.writestr(_Info(item), target)
            else:
                left_out.add(item.path, "as a link that leads out of /build")
    return list(left_out.notes())


def _walk(root: bytes, max_files: int, left_out: _LeftOut) -> Iterator[_Item]:
    """Breadth first, so that if there are too many, those at the top are kept."""
    folders, seen = [b""], 0
    for folder in folders:
        with os.scandir(root + folder) as entries:
            for entry in entries:
                path = folder + entry.name
                if (seen := seen + 1) > max_files:
                    left_out.add(path, f"being past the limit of {max_files:,} files, with all that follows")
                    return
                if len(path) > MAX_PATH_BYTES or path.count(b"/") >= MAX_DEPTH:
                    left_out.add(path, "as too deep or too long a path")
                    continue
                status = entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode):
                    folders.append(path + b"/")
                    yield _Item(path + b"/", status.st_mode, 0, status.st_mtime)
                elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                    yield _Item(path, status.st_mode, status.st_size, status.st_mtime)
                else:
                    left_out.add(path, "as a FIFO, socket or device")


def _within_size(items: list[_Item], budget: int, left_out: _LeftOut) -> list[_Item]:
    """Sparse files and hard links count in full, as they would once unzipped. The largest go first."""
    why = f"to keep it within the disk limit of {size_text(budget)}"
    items.sort(key=lambda item: (item.size, item.path))
    total = sum(item.size for item in items)
    while total > budget:
        largest = items.pop()
        total -= largest.size
        left_out.add(largest.path, why)
    return sorted(items)


def _inner_target(path: bytes, target: bytes) -> bytes | None:
    """Climbs only through real folders and then only descends, so no chain of such links can lead out."""
    folder = posixpath.dirname(b"/build/" + path)
    destination = posixpath.normpath(posixpath.join(folder, target))
    return posixpath.relpath(destination, folder) if (destination + b"/").startswith(b"/build/") else None


def _add_file(archive: zipfile.ZipFile, root: bytes, item: _Item) -> None:
    info = _Info(item)
    with open(os.open(root + item.path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as content:
        start = content.read(_SAMPLE_SIZE)
        # Models, images and archives do not shrink, and deflating them is ten times slower than copying.
        if len(start) < _SAMPLE_SIZE or len(zlib.compress(start, 1)) < 0.9 * len(start):
            info.compress_type = zipfile.ZIP_DEFLATED
        with archive.open(info, "w") as member:
            member.write(start)
            shutil.copyfileobj(content, member, MIB)


class _Info(zipfile.ZipInfo):
    """Adds what zipfile has no public way to say: a name that is not UTF-8, and a level for one member."""

    def __init__(self, item: _Item) -> None:
        dos_time = time.gmtime(min(max(item.mtime, _DOS_TIMES[0]), _DOS_TIMES[1]))[:6]
        super().__init__(item.path.decode(errors="surrogateescape"), dos_time)
        owner_needs = 0o700 if stat.S_ISDIR(item.mode) else 0o600
        self.external_attr = (item.mode & ~0o7000 | owner_needs) << 16  # without set-uid, set-gid and sticky
        self.extra = struct.pack("<2sHBI", b"UT", 5, 1, int(min(max(item.mtime, 0), 2**32 - 1)))  # mtime in UTC
        self.file_size = item.size  # tells zipfile when to use zip64
        self._compresslevel = 1

    def _encodeFilenameFlags(self) -> tuple[bytes, int]:  # noqa: N802
        try:
            return self.filename.encode(), self.flag_bits | 0x800
        except UnicodeEncodeError:
            return self.filename.encode(errors="surrogateescape"), self.flag_bits

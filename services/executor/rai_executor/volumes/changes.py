"""What a job has left in a writable volume, as the tar that the archiver takes. All of it blocks.

Every process of the job is dead by now, so nothing changes under the walk. It follows no link, and opens only plain
files. A file whose content the volume had at the start is listed and not sent, as in a client's upload.
"""

import hashlib
import io
import json
import os
import posixpath
import stat
import tarfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO

from rai_executor.drivers.archives import END_OF_TAR, header_of, in_messages, padding_after
from rai_executor.output.build_zip import Item, LeftOut, walk, within_size
from rai_shared.models.jobs import Limits
from rai_shared.models.sources import MAX_PATH_BYTES, NANOSECONDS, Entry
from rai_shared.units import MIB

_LATEST_TIME = 2**32 - 1


class Changes:
    def __init__(self, folder: Path, held: IO[bytes]) -> None:
        """`held` is an empty file, for the list of what is not sent."""
        self._root, self._held = bytes(folder) + b"/", held
        self._sent: list[Entry] = []

    def find(self, base: Collection[Entry], limits: Limits, left_out: LeftOut) -> None:
        items = within_size(list(walk(self._root, lambda path: True, limits.files, left_out)), limits.disk, left_out)
        sizes, digests = set(), set()
        for entry in base:
            sizes.add(entry.size)
            digests.add(bytes.fromhex(entry.digest))
        for item in items:
            entry = _entry_of(item)
            if len(os.fsencode(entry.target)) > MAX_PATH_BYTES:
                left_out.add(item.path, "as a link whose target is too long")
            elif entry.kind == "file" and entry.size in sizes and (digest := _digest_of(item.place)) in digests:
                self._hold(entry._replace(digest=digest.hex()))
            else:
                self._sent.append(entry)
        if left_out.has_files:
            self._keep_the_rest(base, items)

    def tar(self) -> Iterator[bytes]:
        return in_messages(self._pieces())

    def _keep_the_rest(self, base: Iterable[Entry], items: list[Item]) -> None:
        """What was left out would look deleted. So then nothing is, and each such path stays as it was."""
        seen = {os.fsdecode(item.path).rstrip("/") for item in items}
        folders = {"", *(entry.path for entry in self._sent if entry.kind == "folder")}
        for entry in base:
            if entry.path in seen or posixpath.dirname(entry.path) not in folders:
                continue
            if entry.kind == "folder":
                folders.add(entry.path)
            if entry.kind == "file":
                self._hold(entry)
            else:
                self._sent.append(entry)

    def _hold(self, entry: Entry) -> None:
        self._held.write(json.dumps([entry.path, entry.mode, entry.mtime, entry.digest]).encode() + b"\n")

    def _pieces(self) -> Iterator[bytes]:
        for entry in self._sent:
            yield header_of(entry)
            if entry.kind == "file":
                with _open(self._root + os.fsencode(entry.path)) as content:
                    yield from _padded(content, entry.size)
        listing = tarfile.TarInfo("held")
        listing.size, listing.pax_headers = self._held.seek(0, os.SEEK_END), {"RAI.held": "1"}
        self._held.seek(0)
        yield listing.tobuf(tarfile.PAX_FORMAT)
        yield from _padded(self._held, listing.size)
        yield END_OF_TAR


def _entry_of(item: Item) -> Entry:
    """In whole seconds, as a client sends them and a pod keeps them."""
    mtime = min(max(item.mtime_ns // NANOSECONDS, 0), _LATEST_TIME)
    entry = Entry(os.fsdecode(item.path).rstrip("/"), "file", item.mode & 0o777, mtime, item.size)
    if stat.S_ISLNK(item.mode):
        return entry._replace(kind="link", size=0, target=os.fsdecode(os.readlink(item.place)))
    return entry._replace(kind="folder") if stat.S_ISDIR(item.mode) else entry


def _open(place: bytes) -> io.BufferedReader:
    return open(os.open(place, os.O_RDONLY | os.O_NOFOLLOW), "rb")


def _digest_of(place: bytes) -> bytes:
    with _open(place) as content:
        return hashlib.file_digest(content, "sha256").digest()


def _padded(content: IO[bytes], size: int) -> Iterator[bytes]:
    yield from iter(lambda: content.read(MIB), b"")
    yield padding_after(size)

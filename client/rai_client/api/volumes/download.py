"""Writes a version of a volume into a folder. Files that are there already are not fetched again."""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import os
import stat
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rai_client import formatting
from rai_client.api.unpacking import Member, unpack
from rai_client.api.volumes import Volume, title_of
from rai_client.errors import Failure
from rai_client.project.digests import digests_of
from rai_client.project.scanner import Item

_MANIFEST_HEADER = b'{"version": 1}\n'
_TYPES = {"file": stat.S_IFREG, "folder": stat.S_IFDIR, "link": stat.S_IFLNK}
_WINDOW = 8 << 20  # what one request fetches at most
_GAP = 256 << 10  # of unwanted bytes, which cost less than another request


class Entry(NamedTuple):
    """A line of a manifest. Files' contents lie end to end in packs."""

    path: str
    kind: str
    mode: int
    mtime: float
    size: int
    digest: str
    pack: str
    offset: int
    target: str


def download(volume: Volume, folder: Path, version: int | None) -> int:
    """Returns the version."""
    if folder.exists() and not folder.is_dir():
        raise Failure(f"{folder} is a file. Name a folder, which need not exist.")
    record, reporter = volume.describe(), volume.transport.reporter
    version = record["version"] if version is None else version
    entries = _manifest(volume, version) if version else []
    folder.mkdir(parents=True, exist_ok=True)

    present = _present(volume, entries, folder.resolve())
    wanted = sorted((each for each in entries if each.path not in present), key=lambda each: (each.pack, each.offset))
    packs = _Packs(volume, wanted)
    members = [
        Member(each.path, _TYPES[each.kind] | each.mode, each.mtime, each.size, partial(packs.content, each))
        for each in wanted
    ]
    count = unpack(members, folder, reporter.warn, kept=present.values())

    got = f"{count:,} {'file' if count == 1 else 'files'}, {formatting.size(packs.total)}"
    rest = f"; {len(present):,} {'was' if len(present) == 1 else 'were'} there already" if present else ""
    reporter.say(f"Got version {version} of the volume {title_of(record)} into {folder} ({got}{rest}).")
    return version


def _manifest(volume: Volume, version: int) -> list[Entry]:
    lines = io.BytesIO(volume.transport.fetch("GET", volume.route("manifest", version=version)))
    if lines.readline() != _MANIFEST_HEADER:
        raise Failure("This rai is too old to read the volume. Download it again from the service.")
    return [Entry(*json.loads(line)) for line in lines]


def _present(volume: Volume, entries: Sequence[Entry], root: Path) -> dict[str, int]:
    """The files and links that the folder has as the volume does, with their inodes. None behind a link counts."""
    folders, alike, links = {""}, {}, {}
    for entry in entries:
        if entry.path.rpartition("/")[0] in folders:
            with contextlib.suppress(OSError, ValueError):
                status = os.lstat(path := os.path.join(root, entry.path))
                if entry.kind == "folder" and stat.S_ISDIR(status.st_mode):
                    folders.add(entry.path)
                elif entry.kind == "file" and stat.S_ISREG(status.st_mode) and status.st_size == entry.size:
                    alike[entry] = Item(entry.path, path, status)
                elif entry.kind == "link" and os.readlink(path) == entry.target:
                    links[entry.path] = status.st_ino
    digests = digests_of(alike.values(), str(root), volume.transport.reporter)
    return links | {
        entry.path: item.status.st_ino for entry, item in alike.items() if digests[entry.path] == entry.digest
    }


class _Packs:
    """Fetches neighbouring files by one request. It is quick if they are read in the order in which they are given."""

    def __init__(self, volume: Volume, entries: Sequence[Entry]) -> None:
        self._volume, self._ends = volume, _ends_of_runs([entry for entry in entries if entry.size])
        self._pack, self._start, self._window = "", 0, b""
        self._done, self.total = 0, sum(entry.size for entry in entries)

    def content(self, entry: Entry) -> Iterator[bytes]:
        if entry.kind == "link":
            yield entry.target.encode(errors="surrogateescape")
            return
        digest, at, end = hashlib.sha256(), entry.offset, entry.offset + entry.size
        while at < end and (block := self._read(entry, at, end)):
            digest.update(block)
            at, self._done = at + len(block), self._done + len(block)
            self._volume.transport.reporter.transfer("Downloading", self._done, self.total)
            yield block
        if digest.hexdigest() != entry.digest:
            raise Failure(f"{entry.path!r} arrived damaged. Try again, and if that lasts, tell the operator.")

    def _read(self, entry: Entry, at: int, end: int) -> bytes:
        if entry.pack != self._pack or not 0 <= at - self._start < len(self._window):
            headers = {"Range": f"bytes={at}-{min(at + _WINDOW, self._ends[entry.path]) - 1}"}
            self._window = self._volume.transport.fetch("GET", self._volume.route(f"packs/{entry.pack}"), None, headers)
            self._pack, self._start = entry.pack, at
        return self._window[at - self._start : end - self._start]


def _ends_of_runs(files: Sequence[Entry]) -> dict[str, int]:
    """For each, where the last of those that follow it closely in its pack ends."""
    ends, following, end = {}, None, 0
    for file in reversed(files):
        if not following or following.pack != file.pack or following.offset > file.offset + file.size + _GAP:
            end = file.offset + file.size
        ends[file.path], following = end, file
    return ends

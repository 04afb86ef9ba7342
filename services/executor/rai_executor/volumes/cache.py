"""The versions of volumes that lie ready on the executor's disk, as FOLDER/VOLUME/TREE.RANDOM.

No name comes twice, so a warm sandbox that has mounted an evicted version fits no later job. A version is whole once
it has the file `whole`. What a crash or a cancelled job has left without one is removed by `tidy`.
"""

import asyncio
import contextlib
import hashlib
import itertools
import os
import secrets
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

import structlog

from rai_executor.archiver_link import ArchiverLink
from rai_executor.verdict import JobOver
from rai_executor.volumes.spans import spans_of
from rai_executor.volumes.stored_tree import StoredTree
from rai_shared.errors import Unavailable
from rai_shared.loops import Changes, wait_for
from rai_shared.scratch import in_thread
from rai_shared.units import HOUR, duration_text, size_text

log = structlog.get_logger()

# Holds all that the cache starts with, since jobs that may yet be adopted could have it mounted.
EARLIER_BOOT = object()

_WHOLE = "whole"
_FILES_AT_ONCE = 10_000
_LONGEST_WAIT = HOUR  # since two jobs may each hold what the other waits for


@dataclass(frozen=True, eq=False)
class Request:
    """For a version of a volume."""

    holder: object  # the version is not evicted until this is released
    title: str  # of the volume
    tree: str
    link: ArchiverLink
    manifest: str  # its path there
    note: Callable[[str], None]

    @property
    def volume(self) -> str:
        return hashlib.sha256(self.title.encode()).hexdigest()[:16]


class _Version:
    def __init__(self, folder: Path, holder: object) -> None:
        self.stored, self.volume, self.tree = StoredTree(folder), folder.parent.name, folder.stem
        self.is_whole = (folder / _WHOLE).exists()
        self.holders = {holder}


class VolumeCache:
    def __init__(self, folder: Path, size: int, min_free_disk: int) -> None:
        self._folder, self._size = folder, size
        self._spare_disk = 2 * min_free_disk  # so that the cache gives way before the executor takes no more jobs
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = sorted(folder.glob("*/*"), key=os.path.getmtime)
        self._versions = [_Version(each, EARLIER_BOOT) for each in found]  # least recently used first
        self._measured: dict[str, int] = {}  # by volume, whose versions share files; forgotten when one comes or goes
        self._promised: dict[str, int] = {}  # to the version that is being fetched
        self._fetching: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._evicting, self._releases = asyncio.Lock(), Changes()

    def find(self, request: Request) -> StoredTree | None:
        for version in self._whole_versions(request.volume):
            if version.tree == request.tree:
                version.holders.add(request.holder)
                self._versions.sort(key=lambda each: each is version)
                os.utime(version.stored.folder)  # for the next boot
                return version.stored
        return None

    async def fetch(self, request: Request) -> StoredTree:
        volume = request.volume
        async with self._fetching.setdefault(volume, asyncio.Lock()):  # a sweep's jobs all want the same one
            if found := self.find(request):
                return found
            (folder := self._folder / volume / f"{request.tree}.{secrets.token_hex(4)}").mkdir(parents=True)
            self._versions.append(version := _Version(folder, request.holder))
            try:
                await self._make_room(request, await self._begin(request, version.stored))
                await _fill(version.stored, request.link)
            finally:
                self._promised.pop(volume, None)
                self._measured.pop(volume, None)
            version.is_whole = True
            return version.stored

    def release(self, holder: object, only: StoredTree | None = None) -> None:
        for version in self._versions:
            if holder in version.holders and only in (None, version.stored):
                version.holders.remove(holder)
                self._releases.announce()

    async def tidy(self) -> None:
        """Removes what no job will ask for again, and more while the disk is short."""
        async with self._evicting:
            for version in self._outdated():
                await self._evict(version)
            while await self._free_disk() < self._spare_disk and (unused := self._unused()):
                await self._evict(unused[0])

    async def _begin(self, request: Request, stored: StoredTree) -> int:
        with stored.entries.file.open("wb") as manifest:
            await request.link.download(request.manifest, manifest)
        if not (earlier := self._whole_versions(request.volume)):
            return await in_thread(stored.begin_with, None)
        (latest := earlier[-1]).holders.add(request)
        try:
            return await in_thread(stored.begin_with, latest.stored)
        finally:
            self.release(request)

    async def _make_room(self, request: Request, room: int) -> None:
        self._measured.pop(request.volume, None)
        deadline = None
        while shortage := await self._promise(request.volume, room):
            if room > self._size or not any(version.holders - {request.holder} for version in self._versions):
                raise JobOver(f"the volume {request.title} does not fit on its machine, {shortage}; tell the operator")
            if not deadline:
                deadline = time.monotonic() + _LONGEST_WAIT
                request.note(f"Waiting for other jobs to end and leave room for the volume {request.title}.")
            if not await wait_for(self._releases.next, deadline - time.monotonic()):
                raise Unavailable(f"its machine had no room for {request.title} for {duration_text(_LONGEST_WAIT)}")

    async def _promise(self, volume: str, room: int) -> str | None:
        """Or else says why not."""
        async with self._evicting:
            while shortage := await self._shortage(room):
                if room > self._size or not (unused := self._unused()):
                    return shortage
                replaced = [each for each in unused if each.volume == volume]
                await self._evict([*self._outdated(), *replaced, *unused][0])
            self._promised[volume] = room
            return None

    async def _shortage(self, room: int) -> str | None:
        """A version that is half fetched may count twice, which errs on the safe side."""
        used = wanted = room + sum(self._promised.values())
        for volume in {version.volume for version in self._versions}:
            is_growing = volume in self._promised
            used += (size := self._measured.get(volume) or await in_thread(_disk_use, self._folder / volume))
            if not is_growing:
                self._measured[volume] = size
        if used > self._size:
            return f"whose cache holds {size_text(self._size)} (RAID_VOLUME_CACHE)"
        if (free := await self._free_disk()) < wanted + self._spare_disk:
            return f"whose disk has only {size_text(max(free - self._spare_disk, 0))} to spare"
        return None

    async def _evict(self, version: _Version) -> None:
        if version.holders:  # a job has come since it was chosen
            return
        self._versions.remove(version)
        try:
            await in_thread(_remove, version.stored.folder)
        finally:
            self._measured.pop(version.volume, None)
        log.info("evicted from the cache of volumes", folder=str(version.stored.folder))

    def _unused(self) -> list[_Version]:
        return [version for version in self._versions if not version.holders]

    def _outdated(self) -> list[_Version]:
        """A new job always gets a volume's latest version."""
        latest = {version.volume: version for version in self._versions if version.is_whole}
        return [version for version in self._unused() if version is not latest.get(version.volume)]

    def _whole_versions(self, volume: str) -> list[_Version]:
        return [version for version in self._versions if version.is_whole and version.volume == volume]

    async def _free_disk(self) -> int:
        return (await asyncio.to_thread(shutil.disk_usage, self._folder)).free


async def _fill(stored: StoredTree, link: ArchiverLink) -> None:
    entries = iter(stored.entries)
    while batch := await in_thread(lambda: list(itertools.islice(entries, _FILES_AT_ONCE))):
        for span in spans_of(await in_thread(stored.create_missing_files, batch)):
            await in_thread(stored.append, span.contents(await link.read(f"packs/{span.pack}", span.start, span.end)))
    await in_thread(stored.finish)
    await in_thread(_mark_whole, stored.folder)


def _mark_whole(folder: Path) -> None:
    """Only once it would outlast a power cut. One fsync for each of a million files would take hours."""
    if subprocess.run(["sync", "--file-system", folder], start_new_session=True, check=False).returncode:
        raise Unavailable(f"a volume could not be written to {folder}")
    (folder / _WHOLE).touch()


def _remove(folder: Path) -> None:
    with contextlib.suppress(OSError):
        (folder / _WHOLE).unlink()
    shutil.rmtree(folder, ignore_errors=True)


def _disk_use(folder: Path) -> int:
    """du counts a file once, however many versions have a link to it."""
    said = subprocess.run(["du", "-sB1", folder], capture_output=True, start_new_session=True, check=False).stdout
    return int(said.split()[0]) if said else 0

"""Lays a source out for a job."""

import asyncio
import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from rai_executor.archiver_link import ArchiverLink
from rai_executor.large_files import close_in_thread
from rai_executor.sources.inputs import inputs_of
from rai_executor.sources.pack_cache import PackCache
from rai_shared.models.jobs import Work
from rai_shared.models.sources import Entry, read_manifest
from rai_shared.scratch import scratch_file
from rai_shared.units import KIB

_BLOCK_SIZE = 256 * KIB


class Tree:
    """A source whose packs are at hand. Fetching one needs no sandbox, so it happens while that is got ready."""

    def __init__(self, entries: Collection[Entry], packs: dict[str, IO[bytes]]) -> None:
        self.entries, self.packs = entries, packs

    def content_of(self, entry: Entry) -> Iterator[bytes]:
        pack, position, end = self.packs[entry.pack], entry.offset, entry.offset + entry.size
        while position < end:
            if not (block := os.pread(pack.fileno(), min(end - position, _BLOCK_SIZE), position)):
                raise OSError(f"pack {entry.pack[:8]} is shorter than its manifest says")
            position += len(block)
            yield block

    def lay_out(self, target: Path) -> None:
        """Links come last, so that whatever the manifest says, nothing is written through one."""
        for entry in self.entries:
            if entry.kind == "folder":
                os.mkdir(place_of(entry, target))
            elif entry.kind == "file":
                with open(place_of(entry, target), "xb") as file:
                    self._write(entry, file)
        finish(self.entries, target)

    def _write(self, entry: Entry, file: IO[bytes]) -> None:
        position, end = entry.offset, entry.offset + entry.size
        while position < end:
            if not (sent := os.sendfile(file.fileno(), self.packs[entry.pack].fileno(), position, end - position)):
                raise OSError(f"pack {entry.pack[:8]} is shorter than its manifest says")
            position += sent


async def fetch_tree(
    work: Work, link: ArchiverLink, cache: PackCache, open_files: ExitStack, name: str = "manifest"
) -> Tree:
    with scratch_file(cache.folder) as manifest:
        await link.download(name, manifest)
        entries = await asyncio.to_thread(list, read_manifest(manifest))
    if work.inputs is not None:
        entries = await asyncio.to_thread(inputs_of, work, entries)
    wanted = {entry.pack for entry in entries if entry.kind == "file"}
    packs = {}
    for pack in wanted:
        packs[pack] = await cache.open(pack, link)
        open_files.callback(close_in_thread, packs[pack])
    return Tree(entries, packs)


def finish(entries: Collection[Entry], target: Path) -> None:
    for entry in entries:
        if entry.kind == "link":
            os.symlink(_raw(entry.target), place_of(entry, target))
    for entry in entries:  # now that nothing more will touch the folders' times
        path = place_of(entry, target)
        if entry.kind != "link":
            os.chmod(path, entry.mode)
        if entry.mtime_ns:
            os.utime(path, ns=(entry.mtime_ns, entry.mtime_ns), follow_symlinks=False)
        else:
            os.utime(path, (entry.mtime, entry.mtime), follow_symlinks=False)


def place_of(entry: Entry, target: Path) -> bytes:
    return bytes(target) + b"/" + _raw(entry.path)


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")

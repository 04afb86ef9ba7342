"""Lays a source out as a job's /src."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from rai_executor.archiver_link import ArchiverLink
from rai_executor.pack_cache import PackCache
from rai_shared.scratch import scratch_file
from rai_shared.sources import Entry, read_manifest


async def lay_out_source(link: ArchiverLink, packs: PackCache, target: Path) -> list[Entry]:
    """Links come last, so that whatever the manifest says, nothing is written through one."""
    with scratch_file(target.parent) as manifest:
        await link.download("manifest", manifest)
        entries = await asyncio.to_thread(_make_folders, manifest, target)
    by_pack = defaultdict(list)
    for entry in entries:
        if entry.kind == "file":
            by_pack[entry.pack].append(entry)
    for pack_id, files in by_pack.items():
        with await packs.open(pack_id, link) as pack:
            await asyncio.to_thread(_copy_files, files, pack, target)
    await asyncio.to_thread(_finish, entries, target)
    return entries


def _make_folders(manifest: IO[bytes], target: Path) -> list[Entry]:
    entries = list(read_manifest(manifest))
    for entry in entries:
        if entry.kind == "folder":
            os.mkdir(_path(target, entry))
    return entries


def _copy_files(files: Iterable[Entry], pack: IO[bytes], target: Path) -> None:
    for entry in files:
        with open(_path(target, entry), "xb", buffering=0) as file:
            position, end = entry.offset, entry.offset + entry.size
            while position < end:
                if not (sent := os.sendfile(file.fileno(), pack.fileno(), position, end - position)):
                    raise OSError(f"pack {entry.pack[:8]} is shorter than its manifest says")
                position += sent
            os.chmod(file.fileno(), entry.mode)
            os.utime(file.fileno(), (entry.mtime, entry.mtime))


def _finish(entries: list[Entry], target: Path) -> None:
    for entry in entries:
        if entry.kind == "link":
            os.symlink(_raw(entry.target), _path(target, entry))
    for entry in entries:  # now that nothing more will touch the folders' times
        if entry.kind == "folder":
            os.chmod(_path(target, entry), entry.mode)
        if entry.kind != "file":
            os.utime(_path(target, entry), (entry.mtime, entry.mtime), follow_symlinks=False)


def _path(target: Path, entry: Entry) -> bytes:
    return bytes(target) + b"/" + _raw(entry.path)


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")

"""The files that a user has uploaded lately, which that user, and nobody else, need not send again."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from rai_shared.blobs import Blobs, MissingBlob
from rai_shared.scratch import scratch_file
from rai_shared.sources import USABLE_FOR, Entry, Source, manifest_key, pack_key, read_manifest
from rai_shared.store import Store
from rai_shared.units import KIB, MIB

MAX_PACKS = 32  # earlier ones that a source may draw on, since an executor fetches each
_WORTH_INDEXING = 256 * KIB  # a client sends a smaller project whole
_MAX_PROJECTS = 8

Held = dict[str, Entry]  # by digest


class Holdings:
    def __init__(self, store: Store, blobs: Blobs, spool: Path, max_files: int) -> None:
        self._store, self._blobs, self._spool, self._max_files = store, blobs, spool, max_files

    async def of(self, owner: str) -> Held:
        held: Held = {}
        for source in _latest_of_each_project(await self._store.sources_of(owner, 200))[:_MAX_PROJECTS]:
            if len(held) < self._max_files:
                with scratch_file(self._spool) as manifest, contextlib.suppress(MissingBlob):
                    async for block in self._blobs.read(manifest_key(source.id)):
                        manifest.write(block)
                    await asyncio.to_thread(_index, manifest, held)
        return held

    async def missing(self, owner: str, digests: Iterable[str]) -> list[str]:
        """Files that are scattered, or that would keep a large pack alive for little, are better sent again."""
        held, wanted = await self.of(owner), dict.fromkeys(digests)
        used: Counter[str] = Counter()
        for digest in wanted.keys() & held.keys():
            used[held[digest].pack] += held[digest].size
        packs = used.most_common(MAX_PACKS)
        sizes = await asyncio.gather(*(self._size_of(pack) for pack, _ in packs))
        worthwhile = {pack for (pack, use), size in zip(packs, sizes, strict=True) if size <= 4 * use + MIB}
        return [digest for digest in wanted if digest not in held or held[digest].pack not in worthwhile]

    async def _size_of(self, pack: str) -> float:
        try:
            return await self._blobs.size(pack_key(pack))
        except MissingBlob:
            return float("inf")


def _latest_of_each_project(newest_first: list[Source]) -> list[Source]:
    """Versions of one project have the same main pack."""
    latest: dict[str, Source] = {}
    for source in newest_first:
        if source.size >= _WORTH_INDEXING and time.time() < source.created_at + USABLE_FOR:
            latest.setdefault(source.packs[0], source)
    return list(latest.values())


def _index(manifest: IO[bytes], held: Held) -> None:
    manifest.seek(0)
    for entry in read_manifest(manifest):
        if entry.kind == "file":
            held.setdefault(entry.digest, entry)

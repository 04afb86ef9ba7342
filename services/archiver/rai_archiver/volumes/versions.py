"""Saves a tree as a volume's next version."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterable, Iterable
from typing import NamedTuple
from weakref import WeakValueDictionary

from rai_archiver.sources.packer import Packer
from rai_archiver.volumes.merge import changes, merge
from rai_archiver.volumes.repacking import packs_to_empty, repack, use_of_packs
from rai_archiver.volumes.trees import UNLISTED_FOR, Trees, gone
from rai_shared import volumes
from rai_shared.blobs import Blobs, MissingBlob
from rai_shared.errors import Refusal
from rai_shared.models.sources import Entry, pack_key
from rai_shared.models.volumes import MAX_CONFLICTS_TOLD, EarlierVersion, Pack, Saved, Version, Volume
from rai_shared.settings import Settings
from rai_shared.store import Store


class Writer(NamedTuple):
    user: str
    job: str | None = None


class Versions:
    def __init__(self, settings: Settings, store: Store, blobs: Blobs, trees: Trees) -> None:
        self._settings, self._store, self._blobs, self._trees = settings, store, blobs, trees
        self._saving: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def save(
        self, volume: Volume, base: Version, blocks: AsyncIterable[bytes], max_size: int, writer: Writer
    ) -> Saved:
        """The blocks are an archive of the whole tree that the writer has made of the base."""
        with self._trees.space.for_upload():
            await self.keep(base, time.time() + UNLISTED_FOR)
            packer, pack = await self._trees.receive(volume, blocks, max_size)
            async with self._saving.setdefault(volume.id, asyncio.Lock()):  # or a sweep's jobs would all merge in vain
                while stored := await self._store.volumes.get(id=volume.id):
                    try:
                        if saved := await self._try_to_save(stored, base, packer, pack, writer):
                            return saved
                    except MissingBlob:
                        raise _overtaken() from None
        raise gone(volume)

    async def keep(self, version: Version, until: float) -> None:
        if version.tree:
            await self._store.expiry.keep(version.blob_keys, until)

    async def _try_to_save(
        self, volume: Volume, base: Version, ours: Packer, pack: Pack, writer: Writer
    ) -> Saved | None:
        """None if someone else has changed the volume meanwhile."""
        now, current = time.time(), volume.current
        entries, saved = await asyncio.to_thread(self._merged, volume, base, ours, writer.job or writer.user)
        if saved.version == current.number:
            return saved
        size = sum(entry.size for entry in entries)
        if not writer.job and size > current.size:  # a job was checked as it began, and its work is not thrown away
            await volumes.check_quota(self._store, self._settings, volume, size, writer.user)
        sizes = {each.id: each.size for each in (pack, *base.packs, *current.packs, *volume.parts_at(now))}
        used, packs = await self._packs_of(volume, entries, sizes)
        await self._trees.put_manifest(tree := volume.new_blob_id(), entries)
        made = {"saved_at": now, "saved_by": writer.user, "job": writer.job}
        version = Version(number=saved.version, tree=tree, files=len(entries), size=size, packs=packs, **made)
        await self._retire(volume)
        parts = tuple(part for part in volume.parts_at(now) if part.id not in used)
        return saved if await self._store.volumes.replace(volume.but(current=version, parts=parts)) else None

    def _merged(self, volume: Volume, base: Version, ours: Packer, label: str) -> tuple[list[Entry], Saved]:
        trees, current = self._trees, volume.current
        wanted = {entry.digest for entry in ours.unsent()}
        ours.fill_in(trees.files_with(wanted, [base.tree, *volume.trees_at(time.time())]))
        theirs = changes(trees.entries(base.tree), trees.entries(current.tree)) if base.tree != current.tree else ()
        entries, conflicts = merge(ours.entries.values(), theirs, label)
        counts = Counter(
            _kind_of_change(before, after) for _, before, after in changes(trees.entries(current.tree), entries)
        )
        return entries, Saved(
            version=current.number + bool(counts),
            conflicts=tuple(conflicts[:MAX_CONFLICTS_TOLD]),
            conflict_count=len(conflicts),
            added=counts["added"],
            changed=counts["changed"],
            removed=counts["removed"],
        )

    async def _packs_of(
        self, volume: Volume, entries: list[Entry], sizes: dict[str, int]
    ) -> tuple[Iterable[str], tuple[Pack, ...]]:
        """Those that the entries drew on, and those that they lie in once the wasteful ones are emptied."""
        used = await asyncio.to_thread(use_of_packs, entries)
        if used.keys() - sizes.keys():
            raise _overtaken()
        emptied = packs_to_empty(used, sizes)
        packs = [Pack(id=each, size=sizes[each]) for each in used if each not in emptied]
        if emptied:
            async with self._trees.space.scratch_file() as file:
                await asyncio.to_thread(repack, entries, emptied, self._blobs, file, pack_id := volume.new_blob_id())
                packs.append(Pack(id=pack_id, size=file.tell()))
                await self._trees.put(pack_key(pack_id), file)
        return used.keys(), tuple(packs)

    async def _retire(self, volume: Volume) -> None:
        """Before the volume stops listing the blobs of its current version, or they could be deleted in between."""
        if volume.current.tree:
            await self.keep(volume.current, until := time.time() + self._settings.keep_versions)
            earlier = EarlierVersion(**dict(volume.current), volume=volume.id, kept_until=until)
            await self._store.earlier_versions.put(earlier)


def _kind_of_change(before: Entry | None, after: Entry | None) -> str:
    was, now_is = (bool(entry and entry.kind != "folder") for entry in (before, after))
    return "changed" if was and now_is else "removed" if was else "added" if now_is else "folder"


def _overtaken() -> Refusal:
    return Refusal(409, "Files that were not sent have left the volume meanwhile. Upload it again.")

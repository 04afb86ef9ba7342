"""Reads and writes the manifests and packs of volumes."""

import asyncio
import time
from collections.abc import AsyncIterable, Collection, Iterable, Iterator
from typing import IO

from rai_archiver.sources.archive_reader import Member, members_of
from rai_archiver.sources.packer import Packer
from rai_archiver.sources.upload_index import Held, entries_of
from rai_archiver.space import Space
from rai_shared.blobs import Blobs
from rai_shared.errors import Refusal
from rai_shared.models.sources import Entry, manifest_key, pack_key, write_manifest
from rai_shared.models.volumes import Pack, Volume
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import DAY

UNLISTED_FOR = DAY  # how long a new blob may wait for its volume to list it


class VolumePacker(Packer):
    """It leaves no file out, and its limit is on what is sent: the rest is the quota's business."""

    WHAT = "volume"

    def fill_in(self, held: Held) -> None:
        for entry in self.unsent():
            if not (found := held.get(entry.digest)):
                raise Refusal(409, f"The volume does not hold {entry.path[:200]!r}. Upload it again.")
            self.entries[entry.path] = found._replace(path=entry.path, mode=entry.mode, mtime=entry.mtime)

    def _is_key_file(self, path: str, member: Member, start: bytes) -> bool:
        return False


class Trees:
    def __init__(self, settings: Settings, store: Store, blobs: Blobs) -> None:
        self._store, self._blobs, self._max_files = store, blobs, settings.max_volume_files
        self.space = Space(settings, blobs)

    def entries(self, tree: str | None) -> Iterator[Entry]:
        """It blocks."""
        return entries_of(self._blobs, tree) if tree else iter(())

    def files_with(self, digests: Collection[str], trees: Iterable[str | None]) -> Held:
        """It blocks. The first tree that has one counts."""
        held: Held = {}
        for tree in dict.fromkeys(trees):
            for entry in self.entries(tree if len(held) < len(digests) else None):
                if entry.digest in digests:
                    held.setdefault(entry.digest, entry)
        return held

    async def receive(self, volume: Volume, blocks: AsyncIterable[bytes], max_size: int) -> tuple[VolumePacker, Pack]:
        """Reads an archive, and stores the contents that it brings as a pack."""
        pack_id = volume.new_blob_id()
        async with self.space.scratch_file() as pack:
            packer = VolumePacker(pack, pack_id, max_size=max_size, max_files=self._max_files)
            async with self.space.spooled(blocks) as upload:
                await asyncio.to_thread(self._pack, upload, packer)
            if any(entry.pack for entry in packer.entries.values()):
                await self.put(pack_key(pack_id), pack)
            return packer, Pack(id=pack_id, size=await asyncio.to_thread(pack.seek, 0, 2))

    async def put_manifest(self, tree: str, entries: Iterable[Entry]) -> None:
        async with self.space.scratch_file() as manifest:
            await asyncio.to_thread(write_manifest, entries, manifest)
            await self.put(manifest_key(tree), manifest)

    async def put(self, key: str, content: IO[bytes] | AsyncIterable[bytes]) -> None:
        if not isinstance(content, AsyncIterable):
            await asyncio.to_thread(content.seek, 0)
        await self._store.expiry.keep([key], time.time() + UNLISTED_FOR)
        await self._blobs.put(key, content)

    def _pack(self, upload: IO[bytes], packer: Packer) -> None:
        upload.seek(0)
        with members_of(upload, self._max_files) as members:
            packer.add_all(members)


def gone(volume: Volume) -> Refusal:
    return Refusal(410, f"The volume {volume.title} has been removed meanwhile, so nothing was saved to it.")

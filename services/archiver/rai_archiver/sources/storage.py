"""Stores uploaded trees."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterable, Iterable
from typing import IO

from rai_archiver.sources.archive_reader import members_of
from rai_archiver.sources.packer import Packer
from rai_archiver.sources.required_files import examine
from rai_archiver.sources.upload_index import MAX_PACKS, UploadIndex, entries_of
from rai_archiver.space import Space
from rai_shared.blobs import Blobs, MissingBlob
from rai_shared.errors import Refusal
from rai_shared.models.retention import life_of_source
from rai_shared.models.sources import Entry, Examination, Source, manifest_key, pack_key, write_manifest
from rai_shared.settings import Settings
from rai_shared.spec import MAX_SPEC_SIZE, is_spec_name, refuse_plain_password
from rai_shared.store import Store
from rai_shared.units import MIB

_MAX_SPECS = 4  # two are enough to say that there are too many
_LARGE_UPLOAD, LARGE_UPLOADS_AT_ONCE = 4 * MIB, 4


class Sources:
    def __init__(self, settings: Settings, store: Store, blobs: Blobs) -> None:
        self._settings, self._store, self._blobs = settings, store, blobs
        self._space = Space(settings, blobs)
        self._large_uploads = asyncio.Semaphore(LARGE_UPLOADS_AT_ONCE)  # so that they leave threads for the small
        self.upload_index = UploadIndex(store, blobs, settings.max_files)

    async def add(self, owner: str, blocks: AsyncIterable[bytes]) -> Source:
        with self._space.for_upload():
            source = await self._store_files(owner, blocks)
        await self._store.sources.put(source)  # last, since later uploads count on its files
        return source

    async def examine(self, source_id: str, required: Iterable[str] = ()) -> Examination:
        return await asyncio.to_thread(examine, entries_of(self._blobs, source_id), required)

    async def keep(self, source_id: str, until: float) -> None:
        try:
            packs = await asyncio.to_thread(lambda: {entry.pack for entry in entries_of(self._blobs, source_id)})
        except MissingBlob:
            raise Refusal(410, "That job's project is no longer kept. Run the job again.") from None
        await self._store.expiry.keep([manifest_key(source_id), *map(pack_key, packs - {""})], until)

    async def _store_files(self, owner: str, blocks: AsyncIterable[bytes]) -> Source:
        space = self._space
        async with space.spooled(blocks) as upload, space.scratch_file() as pack, space.scratch_file() as manifest:
            received_at = time.monotonic()
            async with self._large_uploads if upload.tell() > _LARGE_UPLOAD else contextlib.nullcontext():
                source = await self._pack(owner, upload, pack, manifest)
            await self._store.expiry.keep(source.blob_keys, source.kept_until)
            files = {manifest_key(source.id): manifest, pack_key(source.id): pack}
            await asyncio.gather(*(self._blobs.put(key, files[key]) for key in files.keys() & source.blob_keys))
        return source.but(storing_seconds=time.monotonic() - received_at)

    async def _pack(self, owner: str, upload: IO[bytes], pack: IO[bytes], manifest: IO[bytes]) -> Source:
        source_id = secrets.token_hex(16)
        packer = Packer(pack, source_id, max_size=self._settings.max_unpacked, max_files=self._settings.max_files)
        await asyncio.to_thread(self._repack, upload, packer)
        if packer.unsent():
            await asyncio.to_thread(packer.fill_in, await self.upload_index.of(owner))
        return await asyncio.to_thread(self._describe, source_id, owner, packer, pack, manifest)

    def _repack(self, upload: IO[bytes], packer: Packer) -> None:
        upload.seek(0)
        with members_of(upload, self._settings.max_files) as members:
            packer.add_all(members)

    def _describe(self, source_id: str, owner: str, packer: Packer, pack: IO[bytes], manifest: IO[bytes]) -> Source:
        if len(packs := packer.packs()) > MAX_PACKS + 1:
            raise Refusal(409, "The files that were not sent are too scattered. Upload the project whole.")
        write_manifest(packer.entries.values(), manifest)
        specs = [entry for entry in packer.entries.values() if entry.kind == "file" and is_spec_name(entry.path)]
        contents = tuple((entry.path, _start_of(entry, pack)) for entry in specs[:_MAX_SPECS])
        for name, content in contents:
            refuse_plain_password(name, content)
        now = time.time()
        source = Source(
            id=source_id,
            owner=owner,
            files=len(packer.entries),
            size=packer.size,
            packs=packs,
            specs=contents,
            key_files=tuple(ascii(path[:200]) for path in sorted(packer.key_files)[:10]),
            digest_with_key_files=packer.digest_with_key_files(),
            created_at=now,
            kept_until=now + life_of_source(self._settings),
        )
        pack.seek(0)
        manifest.seek(0)
        return source


def _start_of(entry: Entry, pack: IO[bytes]) -> bytes:
    """One byte more than a spec may have, so that its reader can refuse it."""
    pack.seek(entry.offset)
    return pack.read(min(entry.size, MAX_SPEC_SIZE + 1))

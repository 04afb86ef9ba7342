"""Takes a volume's new files in parts, so that an upload that breaks off goes on where it stopped."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Collection, Sequence

from rai_archiver.volumes.trees import Trees, gone
from rai_shared import volumes
from rai_shared.blobs import Blobs
from rai_shared.errors import Refusal
from rai_shared.models.sources import Entry, pack_key
from rai_shared.models.volumes import Lacking, Part, Piece, Volume
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import DAY, HOUR

RESUMABLE_FOR = 7 * DAY
_MAX_PARTS = 4096


class Uploads:
    def __init__(self, settings: Settings, store: Store, blobs: Blobs, trees: Trees) -> None:
        self._settings, self._store, self._blobs, self._trees = settings, store, blobs, trees

    async def begin(self, volume: Volume, digests: Sequence[str]) -> Lacking:
        now, wanted = time.time(), dict.fromkeys(digests)
        held = await asyncio.to_thread(self._trees.files_with, wanted, volume.trees_at(now))
        missing = [digest for digest in wanted if digest not in held]
        pieces = [part for part in volume.parts_at(now) if part.piece_of in wanted and part.piece_of not in held]
        useful = {entry.pack for entry in held.values()} | {piece.id for piece in pieces}
        # What earlier uploads have left would use up the quota. The last hour's may be of one that is under way.
        await self._drop(volume, lambda part: part.id not in useful and part.kept_until < now + RESUMABLE_FOR - HOUR)
        received = {digest: _received(volume, digest) for digest in {str(piece.piece_of) for piece in pieces}}
        return Lacking(version=volume.current.number, missing=missing, received=received)

    async def add_files(self, volume: Volume, blocks: AsyncIterable[bytes], asker: str) -> None:
        with self._trees.space.for_upload():
            packer, pack = await self._trees.receive(volume, blocks, self._settings.max_unpacked)
            if files := [entry for entry in packer.entries.values() if entry.pack]:
                await self._trees.put_manifest(pack.id, files)
                await self._add(volume, Part(**dict(pack), kept_until=time.time() + RESUMABLE_FOR), asker)

    async def add_piece(self, volume: Volume, piece: Piece, blocks: AsyncIterable[bytes], asker: str) -> None:
        """The last one makes the file whole. One that is there already changes nothing."""
        if piece.offset > _received(volume, piece.digest):
            raise Refusal(409, "The pieces before this one are not here. Upload the volume again.")
        with self._trees.space.for_upload():
            async with self._trees.space.spooled(blocks) as content:
                part = Part(
                    id=volume.new_blob_id(),
                    size=content.tell(),
                    piece_of=piece.digest,
                    offset=piece.offset,
                    kept_until=time.time() + RESUMABLE_FOR,
                )
                await self._trees.put(pack_key(part.id), content)
            volume = await self._add(volume, part, asker)
            if _received(volume, piece.digest) >= piece.size:
                await self._join(volume, piece.digest)

    async def _join(self, volume: Volume, digest: str) -> None:
        pieces, pack_id, found = _pieces_of(volume, digest), volume.new_blob_id(), hashlib.sha256()

        async def content() -> AsyncIterator[bytes]:
            for piece in pieces:
                async for block in self._blobs.read(pack_key(piece.id)):
                    await asyncio.to_thread(found.update, block)
                    yield block

        await self._trees.put(pack_key(pack_id), content())
        if found.hexdigest() != digest:
            await self._drop(volume, lambda part: part.piece_of == digest)
            await self._store.expiry.end([pack_key(pack_id)])
            raise Refusal(409, "A file changed while it was being sent. Upload the volume again.")
        size = sum(piece.size for piece in pieces)
        await self._trees.put_manifest(pack_id, [Entry(digest, "file", 0o600, 0, size, digest, pack_id)])
        whole = Part(id=pack_id, size=size, kept_until=time.time() + RESUMABLE_FOR)
        await self._drop(volume, lambda part: part.piece_of == digest, in_their_place=[whole])

    async def _add(self, volume: Volume, part: Part, asker: str) -> Volume:
        def with_part(stored: Volume) -> Volume:
            is_new = not part.piece_of or (part.size and part.offset == _received(stored, part.piece_of))
            return stored.but(parts=(*stored.parts_at(time.time()), part)) if is_new else stored

        try:
            if len(parts := with_part(volume).parts) > _MAX_PARTS:
                raise Refusal(413, f"An upload may have {_MAX_PARTS:,} parts. Send larger ones.")
            await volumes.check_quota(self._store, self._settings, volume, sum(each.size for each in parts), asker)
            if not (stored := await self._store.volumes.update(with_part, id=volume.id)):
                raise gone(volume)
        except Refusal:
            await self._store.expiry.end(part.blob_keys)
            raise
        return stored

    async def _drop(
        self, volume: Volume, is_dropped: Callable[[Part], bool], in_their_place: Collection[Part] = ()
    ) -> None:
        def without(stored: Volume) -> Volume:
            dropped[:] = filter(is_dropped, stored.parts)
            return stored.but(parts=(*(part for part in stored.parts if not is_dropped(part)), *in_their_place))

        dropped: list[Part] = []
        if any(map(is_dropped, volume.parts)):
            await self._store.volumes.update(without, id=volume.id)
            await self._store.expiry.end([key for part in dropped for key in part.blob_keys])


def _pieces_of(volume: Volume, digest: str) -> list[Part]:
    """In order, as far as none has expired."""
    pieces: list[Part] = []
    for part in volume.parts_at(time.time()):
        if part.piece_of == digest and part.offset == (pieces[-1].offset + pieces[-1].size if pieces else 0):
            pieces.append(part)
    return pieces


def _received(volume: Volume, digest: str) -> int:
    return sum(piece.size for piece in _pieces_of(volume, digest))

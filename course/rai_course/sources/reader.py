"""Reads a stored source: for `raid` from the blobs themselves, and for a gateway through the archiver."""

import asyncio
import io
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import NamedTuple, Protocol

from rai_shared.models.sources import Entry, manifest_key, pack_key, read_manifest
from rai_shared.units import MIB


class BlobReader(Protocol):
    def read(self, key: str, start: int = 0, end: int | None = None) -> AsyncIterator[bytes]:
        """Raises MissingBlob. A range may reach past the blob's end."""


class File(NamedTuple):
    """One that is on its way into a folder or a zip. Its content is read before the next file is asked for."""

    path: str
    content: AsyncIterator[bytes] | None  # None for a folder
    mode: int = 0o644
    size: int = 0  # where it is known

    @classmethod
    def of(cls, path: str, content: bytes) -> "File":
        async def blocks() -> AsyncIterator[bytes]:
            yield content

        return cls(path, blocks())


class SourceReader:
    """Small files lie side by side in a pack, so it reads a megabyte at a time and keeps the last."""

    def __init__(self, blobs: BlobReader) -> None:
        self._blobs = blobs
        self._place, self._block = ("", 0), b""

    async def entries(self, source_id: str) -> list[Entry]:
        manifest = io.BytesIO(b"".join([block async for block in self._blobs.read(manifest_key(source_id))]))
        return await asyncio.to_thread(lambda: list(read_manifest(manifest)))

    def files(self, entries: Iterable[Entry]) -> Iterator[File]:
        """Folders first. No links: on the staff's machine, one could lead anywhere."""
        for entry in sorted(entries, key=lambda each: (each.kind == "file", each.pack, each.offset)):
            if entry.kind != "link":
                content = self.content(entry) if entry.kind == "file" else None
                yield File(entry.path, content, entry.mode & 0o755 | 0o600, entry.size)

    async def content(self, entry: Entry) -> AsyncIterator[bytes]:
        position, end = entry.offset, entry.offset + entry.size
        while position < end:
            start = position - position % MIB
            if self._place != (entry.pack, start):
                self._block = b"".join(
                    [each async for each in self._blobs.read(pack_key(entry.pack), start, start + MIB)]
                )
                self._place = entry.pack, start
            if not (piece := self._block[position - start : end - start]):
                raise ValueError("its stored files are damaged")
            position += len(piece)
            yield piece


def readable(path: str) -> str:
    """A name that is not UTF-8, or has a backslash, which Windows would take for a separator, gets a % there."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace").replace("\\", "%")

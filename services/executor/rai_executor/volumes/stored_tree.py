"""A version of a volume as a folder of the cache: its `files`, and the `manifest` that lists them. All of it blocks."""

import hashlib
import itertools
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import IO

from rai_executor.sources.tree import Tree, finish, place_of
from rai_shared.models.sources import Entry, read_manifest
from rai_shared.units import KIB, MIB

_BLOCK = 4 * KIB  # of the disk, which each file fills whole


class Manifest(Collection[Entry]):
    """Read anew for each pass, since a million entries would fill half a gigabyte."""

    def __init__(self, file: Path) -> None:
        self.file = file

    def __iter__(self) -> Iterator[Entry]:
        with self.file.open("rb") as lines:
            yield from read_manifest(lines)

    def __len__(self) -> int:
        with self.file.open("rb") as lines:
            return sum(1 for _ in lines) - 1

    def __bool__(self) -> bool:
        return any(itertools.islice(self, 1))

    def __contains__(self, entry: object) -> bool:
        return any(each == entry for each in self)


class StoredTree(Tree):
    entries: Manifest

    def __init__(self, folder: Path) -> None:
        super().__init__(Manifest(folder / "manifest"), {})
        self.folder, self.files = folder, folder / "files"

    def content_of(self, entry: Entry) -> Iterator[bytes]:
        with open(place_of(entry, self.files), "rb") as content:
            yield from iter(lambda: content.read(MIB), b"")

    def _write(self, entry: Entry, file: IO[bytes]) -> None:
        file.writelines(self.content_of(entry))

    # While it is laid out

    def begin_with(self, earlier: "StoredTree | None") -> int:
        """Makes its folders, and links the files that it shares with `earlier`. Returns the room for the rest."""
        shared, room = {_identity(entry) for entry in earlier.entries} if earlier else set(), 0
        self.files.mkdir()
        for entry in self.entries:
            if entry.kind == "folder":
                os.mkdir(place_of(entry, self.files))
            elif entry.kind == "file" and earlier and _identity(entry) in shared:
                os.link(place_of(entry, earlier.files), place_of(entry, self.files))
            else:
                room += entry.size + -entry.size % _BLOCK
        return room

    def create_missing_files(self, entries: Iterable[Entry]) -> list[Entry]:
        """Returns those that it has made, which are empty."""
        missing = [each for each in entries if each.kind == "file" and not os.path.exists(place_of(each, self.files))]
        for entry in missing:
            open(place_of(entry, self.files), "xb").close()
        return missing

    def append(self, contents: Iterable[tuple[Entry, memoryview]]) -> None:
        for entry, content in contents:
            with open(place_of(entry, self.files), "ab") as file:
                file.write(content)

    def finish(self) -> None:
        finish(self.entries, self.files)


def _identity(entry: Entry) -> bytes:
    """Two hard links share their mode and their time too."""
    return hashlib.blake2b(ascii((entry.path, entry.digest, entry.mode, entry.mtime)).encode(), digest_size=16).digest()

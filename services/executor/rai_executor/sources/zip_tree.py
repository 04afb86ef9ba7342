"""An earlier job's /build as a tree, read from its zip."""

import asyncio
import posixpath
import shutil
import stat
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from rai_executor.archiver_link import ArchiverLink, Expired
from rai_executor.large_files import large_file
from rai_executor.output.zip_fields import mtime_ns_of, path_of
from rai_executor.sources.tree import Tree
from rai_executor.verdict import JobOver
from rai_shared.models.sources import MAX_PATH_BYTES, Entry
from rai_shared.units import MIB


class ZipTree(Tree):
    def __init__(self, file: IO[bytes], outward_links: Iterable[Entry] = ()) -> None:
        """It blocks. `outward_links` are those that the zip has left out."""
        self._archive = zipfile.ZipFile(file)
        self._members = {
            path_of(info).decode(errors="surrogateescape").rstrip("/"): info for info in self._archive.infolist()
        }
        entries = [*(self._entry(path, info) for path, info in self._members.items()), *outward_links]
        super().__init__(list(_inside_folders(entries)), {})

    def content_of(self, entry: Entry) -> Iterator[bytes]:
        with self._archive.open(self._members[entry.path]) as content:
            yield from iter(lambda: content.read(MIB), b"")

    def _write(self, entry: Entry, file: IO[bytes]) -> None:
        with self._archive.open(self._members[entry.path]) as content:
            shutil.copyfileobj(content, file, MIB)

    def _entry(self, path: str, info: zipfile.ZipInfo) -> Entry:
        mode = info.external_attr >> 16
        entry = Entry(path, "file", mode & 0o777, 0, info.file_size).dated(mtime_ns_of(info))
        if stat.S_ISLNK(mode):
            with self._archive.open(info) as content:
                target = content.read(4 * MAX_PATH_BYTES).decode(errors="surrogateescape")
            return entry._replace(kind="link", size=0, target=target)
        return entry._replace(kind="folder") if stat.S_ISDIR(mode) else entry


async def fetch_graded_build(link: ArchiverLink, scratch: Path, open_files: ExitStack) -> Tree:
    """The zip alone. A link that it has left out could lead a grader to the staff's answers."""
    try:
        await link.download("base/build", archive := open_files.enter_context(large_file(scratch)))
    except Expired:
        raise JobOver("the submission's job left no /build, or it is no longer kept") from None
    return await asyncio.to_thread(ZipTree, archive)


def _inside_folders(entries: Iterable[Entry]) -> Iterator[Entry]:
    """As in a manifest, since another machine has written the zip."""
    folders = {""}
    for entry in entries:
        parent, name = posixpath.split(entry.path)
        if parent in folders and name not in ("", ".", ".."):
            if entry.kind == "folder":
                folders.add(entry.path)
            yield entry

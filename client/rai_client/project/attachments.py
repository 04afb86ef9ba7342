"""The files and folders that an assignment's file names, by paths from where it lies."""

from __future__ import annotations

import stat
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from rai_client import formatting
from rai_client.errors import Failure
from rai_client.project import scanner
from rai_client.project.tarball import content, packed
from rai_client.reporter import Reporter

MAX_FILE_SIZE = 16 << 20  # of one that the service is to read; it has lower limits for most kinds


class Tree(NamedTuple):
    """What is uploaded as one archive."""

    items: list[scanner.Item]
    is_packed: bool = False  # then its only item is that archive

    @property
    def size(self) -> int:
        return sum(item.size for item in self.items)

    def blocks(self) -> Iterator[bytes]:
        return content(self.items[0]) if self.is_packed else packed(self.items, lambda _: None, {})


def content_of(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_SIZE + 1)
    if len(content) > MAX_FILE_SIZE:
        raise Failure(f"{path} is larger than 16MiB. Is it the right file?")
    return content


def attached_file(assignment: Path, path: str) -> bytes:
    if not (file := _beside(assignment, path)).is_file():
        raise _not_there(assignment, path, "is not a file")
    return content_of(file)


def attached_folder(assignment: Path, path: str, max_files: int, reporter: Reporter) -> Tree:
    """Or a zip of one. A folder is sent as a project is, so that .raiignore and scripts from Windows work here too."""
    folder = _beside(assignment, path)
    if folder.suffix.lower() == ".zip" and folder.is_file():
        if not zipfile.is_zipfile(folder):
            raise Failure(f"{assignment.name}: {folder} is not a whole zip. Zip it again, or name the folder itself.")
        return Tree([scanner.Item(folder.name, str(folder), folder.stat())], is_packed=True)
    if not folder.is_dir():
        raise _not_there(assignment, path, "is not a folder or a zip")
    return Tree(scanner.scan(folder.resolve(), (), max_files, reporter))


def gathered(assignment: Path, paths: Iterable[tuple[str, str, bool]], max_files: int, reporter: Reporter) -> Tree:
    """Files and folders, each given with its place in the tree and whether it may be absent."""
    items: list[scanner.Item] = []
    for path, place, is_optional in paths:
        found = _beside(assignment, path)
        if found.is_dir():
            inside = scanner.scan(found.resolve(), (), max_files, reporter)
            items += (item._replace(name=f"{place}/{item.name}") for item in inside)
        elif found.exists() and stat.S_ISREG((status := found.stat()).st_mode):
            items += scanner.by_content([scanner.Item(place, str(found), status)], reporter)
        elif not is_optional:
            raise _not_there(assignment, path, "is not there")
        if len(items) > max_files:
            raise Failure(f"{assignment.name}: its tests have more than {max_files:,} files. Leave some out.")
    return Tree(list({item.name: item for item in items}.values()))


def _not_there(assignment: Path, path: str, what: str) -> Failure:
    place = formatting.printable(str(_beside(assignment, path)))
    return Failure(f"{assignment.name}: {place} {what}. Give its path from the assignment's file.")


def _beside(assignment: Path, path: str) -> Path:
    return assignment.parent / path.replace("\\", "/")

"""The submission's /build and the staff's files, and which of them a sandbox gets."""

import contextlib
import copy
import posixpath
from collections.abc import Iterable, Iterator
from typing import IO, Self

from rai_executor.archiver_link import ArchiverLink
from rai_executor.sources.inputs import inputs_of
from rai_executor.sources.pack_cache import PackCache
from rai_executor.sources.tree import Tree, fetch_tree
from rai_executor.sources.zip_tree import fetch_graded_build
from rai_executor.verdict import JobOver
from rai_shared.models.jobs import Work
from rai_shared.models.sources import Entry
from rai_shared.models.suites import Case


class Materials:
    def __init__(self, work: Work, build: Tree, staff: Tree) -> None:
        self._work, self._build, self.staff = work, build, staff
        self._staffs_files = {entry.path: entry for entry in staff.entries if entry.kind == "file"}

    @classmethod
    async def fetch(cls, work: Work, link: ArchiverLink, packs: PackCache, open_files: contextlib.ExitStack) -> Self:
        staff = await fetch_tree(work, link, packs, open_files, "staff-manifest")
        return cls(work, await fetch_graded_build(link, packs.folder, open_files), staff)

    def file(self, path: str) -> Entry:
        if path not in self._staffs_files:
            raise JobOver(f"the tests' upload has no file {path[:200]!r}; publish the assignment again with it")
        return self._staffs_files[path]

    def build_for(self, case: Case) -> Tree:
        return Overlay(self._build, self._staffs(inputs_of(self._work.but(inputs=case.files), [*self.staff.entries])))

    def stdin_of(self, case: Case, name: str) -> Tree:
        return self._staffs([self.file(case.stdin)._replace(path=name)] if case.stdin else [])

    def _staffs(self, entries: Iterable[Entry]) -> Tree:
        tree = copy.copy(self.staff)
        tree.entries = list(entries)
        return tree


class Overlay(Tree):
    """Two trees as one. What stands in the upper one's way is left out, so that no link can lead a file astray."""

    def __init__(self, lower: Tree, upper: Tree) -> None:
        self._lower, self._upper = lower, upper
        self._kinds = {entry.path: entry.kind for entry in upper.entries}
        super().__init__([*upper.entries, *self._uncovered(lower.entries)], {})

    def content_of(self, entry: Entry) -> Iterator[bytes]:
        return (self._upper if entry.path in self._kinds else self._lower).content_of(entry)

    def _write(self, entry: Entry, file: IO[bytes]) -> None:
        file.writelines(self.content_of(entry))

    def _uncovered(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        folders = {"", *(path for path, kind in self._kinds.items() if kind == "folder")}
        for entry in entries:
            if entry.path in self._kinds or posixpath.dirname(entry.path) not in folders:
                continue
            if entry.kind == "folder":
                folders.add(entry.path)
            # An executor that is not root could not finish a folder that shuts its owner out.
            yield entry._replace(mode=entry.mode | 0o700) if entry.kind == "folder" else entry

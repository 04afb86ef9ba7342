"""Merges what two writers have made of one version, path by path. No I/O."""

import heapq
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rai_shared.models.sources import Entry
from rai_shared.models.volumes import Conflict

_KEPT_OF_A_NAME = 150  # bytes, which leaves room for what is added to it


class Change(NamedTuple):
    path: str
    before: Entry | None
    after: Entry | None


def changes(before: Iterable[Entry], after: Iterable[Entry]) -> Iterator[Change]:
    """Of two trees that are sorted by path. A new time alone is no change."""
    sides = ((each.path, 0, each) for each in before), ((each.path, 1, each) for each in after)
    for path, rows in itertools.groupby(heapq.merge(*sides), key=lambda row: row[0]):
        found = {side: entry for _, side, entry in rows}
        if not _is_same(found.get(0), found.get(1)):
            yield Change(path, found.get(0), found.get(1))


def merge(ours: Iterable[Entry], theirs: Iterable[Change], label: str) -> tuple[list[Entry], list[Conflict]]:
    """Our tree with the changes that others have saved since its base, sorted by path. No new content is lost.

    Where both have changed a path, theirs keeps it, and ours gets a name with the label. A folder always keeps its own.
    """
    merged = _Merged(ours, label)
    for change in theirs:
        merged.apply(change)
    merged.restore_folders()
    merged.name_the_displaced()
    return sorted(merged.entries.values()), sorted(merged.conflicts, key=lambda conflict: conflict.path)


class _Merged:
    def __init__(self, ours: Iterable[Entry], label: str) -> None:
        self.entries, self._label = {entry.path: entry for entry in ours}, label
        self.conflicts: list[Conflict] = []
        self._displaced: list[Entry] = []

    def apply(self, change: Change) -> None:
        path, base, theirs = change
        ours = self.entries.pop(path, None)
        if _is_same(ours, base) or _content(ours) == _content(theirs):
            kept = theirs
        elif ours and theirs:
            kept, displaced = (ours, theirs) if ours.kind == "folder" else (theirs, ours)
            self._displaced.append(displaced)
        elif (kept := ours or theirs) and kept.kind != "folder":  # the other has deleted it
            self.conflicts.append(Conflict(path=_shown(path)))
        if kept:
            self.entries[path] = kept

    def restore_folders(self) -> None:
        """One may have deleted or replaced a folder in which the other has put something."""
        for entry in [*self.entries.values(), *self._displaced]:
            parent = entry.path
            while parent := parent.rpartition("/")[0]:
                if (there := self.entries.get(parent)) and there.kind == "folder":
                    break
                self._displaced += [there] if there else []
                self.entries[parent] = Entry(parent, "folder", 0o755, entry.mtime)

    def name_the_displaced(self) -> None:
        for entry in self._displaced:
            # One with the same content is from an earlier try of this save.
            is_free = (_content(entry), None)
            path = next(each for each in self._names_for(entry) if _content(self.entries.get(each)) in is_free)
            self.entries[path] = entry._replace(path=path)
            self.conflicts.append(Conflict(path=_shown(entry.path), kept_as=_shown(path)))

    def _names_for(self, entry: Entry) -> Iterator[str]:
        folder, slash, name = entry.path.rpartition("/")
        short = name.encode(errors="surrogateescape")[:_KEPT_OF_A_NAME].decode(errors="ignore")
        yield (first := f"{folder}{slash}{short}.conflict-{self._label}")
        yield from (f"{first}-{number}" for number in itertools.count(2))


def _content(entry: Entry | None) -> tuple[str, str, str] | None:
    return (entry.kind, entry.digest, entry.target) if entry else None


def _is_same(one: Entry | None, other: Entry | None) -> bool:
    return _content(one) == _content(other) and not (one and other and one.mode != other.mode)


def _shown(path: str) -> str:
    """It is stored and printed, and a job may have put any bytes in it."""
    return path if path.isprintable() else ascii(path)[1:-1]

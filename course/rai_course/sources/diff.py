"""What has changed from one source to another. A student chose the files, so every cost has a limit."""

import asyncio
import difflib
import time
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from rai_course.sources.reader import SourceReader, readable
from rai_shared.models.sources import Entry
from rai_shared.units import KIB, MIB, size_text

MOST_FILES = 200
MAX_FILE_SIZE = 256 * KIB
MAX_TOTAL_SIZE = 4 * MIB
MAX_SECONDS = 5


class FileChange(NamedTuple):
    path: str
    change: Literal["added", "removed", "changed"]
    diff: str | None = None  # unified
    note: str = ""  # why it has none


class Changes(NamedTuple):
    files: list[FileChange]
    left_out: int


async def changes_between(reader: SourceReader, earlier: Sequence[Entry], later: Sequence[Entry]) -> Changes:
    old, new = ({each.path: each for each in entries if each.kind == "file"} for entries in (earlier, later))
    paths = sorted(
        path for path in old | new if not (path in old and path in new and old[path].digest == new[path].digest)
    )
    files, room, deadline = [], MAX_TOTAL_SIZE, time.monotonic() + MAX_SECONDS
    for path in paths[:MOST_FILES]:
        sides = old.get(path), new.get(path)
        change = FileChange(readable(path), "changed" if all(sides) else "added" if path in new else "removed")
        sizes = [each.size for each in sides if each]
        if max(sizes) > MAX_FILE_SIZE:
            files.append(change._replace(note=f"it is larger than {size_text(MAX_FILE_SIZE)}"))
        elif (room := room - sum(sizes)) < 0:
            files.append(change._replace(note=f"only {size_text(MAX_TOTAL_SIZE)} are compared in all"))
        else:
            before, after = [await _content(reader, each) for each in sides]
            files.append(await asyncio.to_thread(_compared, change, before, after, deadline))
    return Changes(files, len(paths) - len(files))


async def _content(reader: SourceReader, entry: Entry | None) -> bytes:
    return b"".join([block async for block in reader.content(entry)]) if entry else b""


def _compared(change: FileChange, before: bytes, after: bytes, deadline: float) -> FileChange:
    if b"\0" in before or b"\0" in after:
        return change._replace(note="it is not text")
    old, new = ([line.decode(errors="backslashreplace") for line in each.splitlines()] for each in (before, after))
    if old == new:
        return change._replace(note="only its line ends differ" if old else "it is empty")
    try:
        lines = [f"--- a/{change.path}", f"+++ b/{change.path}", *_hunks(_Matcher(old, new, deadline), old, new)]
    except TimeoutError:
        return change._replace(note="comparing it took too long")
    return change._replace(diff="".join(f"{line}\n" for line in lines))


class _Matcher(difflib.SequenceMatcher[str]):
    """difflib takes cubic time on some texts, and its own `unified_diff` cannot be stopped."""

    def __init__(self, old: list[str], new: list[str], deadline: float) -> None:
        super().__init__(None, old, new)
        self._deadline = deadline

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        if time.monotonic() > self._deadline:
            raise TimeoutError
        return super().find_longest_match(alo, ahi, blo, bhi)


def _hunks(matcher: _Matcher, old: list[str], new: list[str]) -> Iterator[str]:
    for steps in matcher.get_grouped_opcodes():
        (_, old_first, _, new_first, _), (_, _, old_last, _, new_last) = steps[0], steps[-1]
        yield f"@@ -{_span(old_first, old_last)} +{_span(new_first, new_last)} @@"
        for kind, old_start, old_end, new_start, new_end in steps:
            yield from (f"{' ' if kind == 'equal' else '-'}{line}" for line in old[old_start:old_end])
            yield from (f"+{line}" for line in new[new_start:new_end] if kind != "equal")


def _span(start: int, end: int) -> str:
    """An empty one is named by the line before it."""
    return f"{start + (end > start)},{end - start}"

"""Whether a source holds the files that an assignment requires. No I/O."""

import fnmatch
import posixpath
import re
from collections.abc import Iterable, Mapping

from rai_shared.models.autograders import autograder_scripts_in
from rai_shared.models.sources import Entry, Examination, digest_of, exact_digest_of

# What systems and editors leave beside a person's files. The client has the same two rules, to spare the upload.
_CLUTTER = re.compile(
    r"(^|/)(\._|\.#|~\$|\.~lock\.)|:Zone\.Identifier$"
    r"|(^|/)(__MACOSX|\.ipynb_checkpoints|\.DS_Store|Thumbs\.db|desktop\.ini|\.gitkeep|\.keep)(/|$)"
)
_NAMES_A_FILE = re.compile(r"[^/]\.[A-Za-z][A-Za-z0-9]{0,4}$")
_MAX_LINKS = 40  # as in Linux


def examine(source: Iterable[Entry], required: Iterable[str]) -> Examination:
    entries = {entry.path: entry for entry in source}
    largest = {wanted: _largest_match(wanted, entries) for wanted in required}
    return Examination(
        digest=digest_of(entries.values()),
        exact_digest=exact_digest_of(entries.values()),
        missing=tuple(wanted for wanted, size in largest.items() if size is None),
        empty=tuple(wanted for wanted, size in largest.items() if size == 0),
        autograder_scripts=autograder_scripts_in(entries.values()),
    )


def _largest_match(wanted: str, entries: Mapping[str, Entry]) -> int | None:
    """The size of the largest file that meets the requirement, by its own name or by its folder's."""
    paths = [wanted] if wanted in entries else [p for p in fnmatch.filter(entries, wanted) if not _CLUTTER.search(p)]
    matches = [entry for path in paths if (entry := _followed(path, entries))]
    sizes = [entry.size for entry in matches if entry.kind == "file"]
    if not any(sizes) and not _NAMES_A_FILE.search(wanted):
        folders = {entry.path for entry in matches if entry.kind == "folder"}
        files = (each for each in entries.values() if each.kind == "file" and not _CLUTTER.search(each.path))
        sizes += [each.size for each in files if _lies_in(folders, each.path)]
    return max(sizes, default=None)


def _lies_in(folders: set[str], path: str) -> bool:
    while path := posixpath.dirname(path):
        if path in folders:
            return True
    return False


def _followed(path: str, entries: Mapping[str, Entry]) -> Entry | None:
    """None for a link that leads out of the source, to nothing, or in a circle."""
    reached, ahead, links = "", path.split("/"), 0
    while ahead:
        reached = posixpath.normpath(posixpath.join(reached, ahead.pop(0)))
        if reached == ".":
            continue
        if not (entry := entries.get(reached)):
            return None
        if entry.kind == "link":
            if (links := links + 1) > _MAX_LINKS or entry.target.startswith("/"):
                return None
            reached, ahead = posixpath.dirname(reached), [*entry.target.split("/"), *ahead]
    return entries.get(reached)

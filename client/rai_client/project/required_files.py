"""Whether a project holds the files that an assignment requires. The service has the last word."""

from __future__ import annotations

import os
import re
import stat
from fnmatch import fnmatchcase
from pathlib import Path

from rai_client.project.scanner import Item

# What systems and editors leave beside a person's files.
_CLUTTER = re.compile(
    r"(^|/)(\._|\.#|~\$|\.~lock\.)|:Zone\.Identifier$"
    r"|(^|/)(__MACOSX|\.ipynb_checkpoints|\.DS_Store|Thumbs\.db|desktop\.ini|\.gitkeep|\.keep)(/|$)"
)
_NAMES_A_FILE = re.compile(r"[^/]\.[A-Za-z][A-Za-z0-9]{0,4}$")


def missing_from(folder: Path, items: list[Item], required: list[str]) -> list[str]:
    """Each requirement that is not met, with what seems to be wrong."""
    files = {item.path: item for item in items if stat.S_ISREG(item.status.st_mode)}
    filled = {str(above) for item in files.values() if not _CLUTTER.search(item.name) for above in _folders_of(item)}
    missing = []
    for wanted in required:
        matches = [item for item in items if item.name == wanted] or [
            item for item in items if fnmatchcase(item.name, wanted) and not _CLUTTER.search(item.name)
        ]
        places = map(_place_of, matches)
        if not any(place in files or (place in filled and not _NAMES_A_FILE.search(wanted)) for place in places):
            hint = _why_not(matches[0]) if matches else _where_it_may_be(wanted, folder, items)
            missing.append(f"{wanted} ({hint})" if hint else wanted)
    return missing


def _folders_of(item: Item) -> list[Path]:
    return list(Path(item.path).parents)[: item.name.count("/")]


def _place_of(item: Item) -> str | None:
    """None for an absolute link, which leads nowhere in a job."""
    if not stat.S_ISLNK(item.status.st_mode):
        return item.path
    return None if os.path.isabs(os.readlink(item.path)) else os.path.realpath(item.path)


def _why_not(item: Item) -> str:
    if stat.S_ISLNK(item.status.st_mode):
        return f"{item.name} is a link to something that is not sent; put a copy in its place"
    return f"{item.name} is a folder" if _NAMES_A_FILE.search(item.name) else f"{item.name} is an empty folder"


def _where_it_may_be(wanted: str, folder: Path, items: list[Item]) -> str | None:
    names = sorted(item.name for item in items if not _CLUTTER.search(item.name))
    if like := next((name for name in names if fnmatchcase(f"/{name.lower()}", f"*/{wanted.lower()}*")), None):
        return f"rename or move {like}"
    return f"it is ignored; add the line !/{wanted} to .raiignore" if (folder / wanted).exists() else None

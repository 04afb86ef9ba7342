"""Where in a sandbox a job may have a tree mounted. No I/O."""

import itertools
import posixpath
import re
from collections.abc import Iterable

from rai_shared.models.sources import MAX_NAME_BYTES

_NEEDED_BY_A_SHELL = "/bin", "/etc", "/lib", "/lib64", "/usr/bin", "/usr/lib"
_RESERVED = "/src", "/build", "/staff", "/.rai", "/proc", "/sys", "/dev", *_NEEDED_BY_A_SHELL
_PLAIN = re.compile(r"[\w./+@=-]+")  # engines list their mounts with commas, colons and spaces between


def checked_mount_paths(paths: Iterable[str]) -> list[str]:
    """In their normal form. Raises a ValueError that names the cause and the next step."""
    normal = [_checked(path) for path in paths]
    for one, other in itertools.combinations(normal, 2):
        if one == other:
            raise ValueError(f"{one} is named twice; give each a folder of its own")
        if _overlap(one, other):
            raise ValueError(f"{one} and {other} overlap; put neither inside the other")
    return normal


def _checked(text: str) -> str:
    if not text.startswith("/") or ".." in text.split("/"):
        raise ValueError(f"{text[:80]!r} is not a full path; write it like /data/images")
    if not _PLAIN.fullmatch(text) or len(text.encode()) > MAX_NAME_BYTES:
        raise ValueError(f"{text[:80]!r} cannot be mounted at; use up to {MAX_NAME_BYTES} letters, digits and / . _ -")
    path = posixpath.normpath("/" + text.lstrip("/"))
    if reserved := next((each for each in _RESERVED if _overlap(path, each)), None):
        how = "lies inside" if path.startswith(f"{reserved}/") else "would cover"
        raise ValueError(f"{path} {how} {reserved}, which the job needs; choose a path such as /data/images")
    return path


def _overlap(one: str, other: str) -> bool:
    return posixpath.commonpath([one, other]) in (one, other)

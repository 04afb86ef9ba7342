"""What an image is built from: the job's source, less what `.dockerignore` lists."""

import hashlib
import io
import posixpath
import re
import tarfile
from collections.abc import Collection
from pathlib import Path
from typing import IO

from pathspec import PathSpec

from rai_executor.verdict import JobOver
from rai_shared.models.sources import Entry
from rai_shared.units import KIB, size_text

PINNED_DOCKERFILE = ".rai.Dockerfile"
_IGNORE_FILE = ".dockerignore"
_MAX_TEXT = 256 * KIB
_MAX_RULES = 1000
_TYPES = {"file": tarfile.REGTYPE, "folder": tarfile.DIRTYPE, "link": tarfile.SYMTYPE}


class BuildContext:
    def __init__(self, folder: Path, entries: Collection[Entry]) -> None:
        self._folder, self._entries = folder, {entry.path: entry for entry in entries}
        ignored = _rules(self.read(_IGNORE_FILE) or b"")
        ours = PINNED_DOCKERFILE, _IGNORE_FILE
        self._kept = sorted(entry for entry in entries if entry.path not in ours and not ignored.match_file(entry.path))

    def read(self, path: str) -> bytes | None:
        """Goes by the manifest, so a link is followed within the source and never on the host."""
        entry = self._entries.get(path)
        if entry and entry.kind == "link":
            entry = self._entries.get(posixpath.normpath(posixpath.join(posixpath.dirname(path), entry.target)))
        if not entry or entry.kind != "file":
            return None
        if entry.size > _MAX_TEXT:
            raise JobOver(f"{path} is larger than {size_text(_MAX_TEXT)}")
        return (self._folder / entry.path).read_bytes()

    def fingerprint(self, *other_inputs: object) -> str:
        """Of contents and modes. As for the engine's cache, times do not count."""
        # Entry by entry, since one call on a long list would hold the interpreter's lock against the event loop.
        kept = ", ".join(ascii((each.path, each.kind, each.mode, each.digest, each.target)) for each in self._kept)
        return hashlib.sha256(f"([{kept}], {other_inputs!a})".encode()).hexdigest()

    def write_tar(self, file: IO[bytes], dockerfile: bytes) -> None:
        with tarfile.open(fileobj=file, mode="w", encoding="utf-8") as tar:
            # The engine drops these two from what COPY sees if they are listed as ignored.
            add_text(tar, PINNED_DOCKERFILE, dockerfile)
            add_text(tar, _IGNORE_FILE, f"{PINNED_DOCKERFILE}\n{_IGNORE_FILE}".encode())
            for entry in self._kept:
                info = tarfile.TarInfo(entry.path)
                info.type, info.mode, info.mtime = _TYPES[entry.kind], entry.mode, int(entry.mtime)
                info.size, info.linkname = entry.size, entry.target
                if entry.kind == "file":
                    with (self._folder / entry.path).open("rb") as content:
                        tar.addfile(info, content)
                else:
                    tar.addfile(info)


def add_text(tar: tarfile.TarFile, name: str, text: bytes) -> None:
    info = tarfile.TarInfo(name)
    info.size = len(text)
    tar.addfile(info, io.BytesIO(text))


def _rules(content: bytes) -> PathSpec:  # type: ignore[type-arg]
    """Docker's patterns are git's, but each starts at the top, and the last one that matches decides."""
    lines = [line.strip() for line in content.decode("utf-8-sig", errors="surrogateescape").splitlines()]
    patterns = [
        "!" * line.startswith("!") + "/" + posixpath.normpath(line.removeprefix("!").strip()).lstrip("/")
        for line in lines
        if line and not line.startswith("#")
    ]
    # Each wildcard multiplies the time that a match can take.
    if len(patterns) > _MAX_RULES or any(len(re.findall(r"\*+", pattern)) > 4 for pattern in patterns):
        raise JobOver(f"{_IGNORE_FILE} may have {_MAX_RULES} patterns, each with at most 4 wildcards")
    try:
        return PathSpec.from_lines("gitignore", patterns)
    except (ValueError, re.error) as error:
        raise JobOver(f"{_IGNORE_FILE}: {error}") from None

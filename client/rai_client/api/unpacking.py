"""Writes a tree into a folder. Others chose every name in it, so nothing is written outside it or through a link."""

from __future__ import annotations

import errno
import os
import re
import shutil
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Callable, NamedTuple

from rai_client import formatting
from rai_client.errors import Failure

_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]|conin\$|conout\$) *(\..*)?", re.IGNORECASE)
_FATAL = (errno.ENOSPC, errno.EROFS, errno.EIO)
_MAX_WARNINGS = 20


class _Skipped(Exception):
    pass


class Member(NamedTuple):
    name: str
    mode: int  # with its type
    mtime: float
    size: int
    content: Callable[[], Iterable[bytes]]  # of a link, its target


def unpack(
    members: Sequence[Member],
    folder: Path,
    warn: Callable[[str], None],
    *,
    kept: Iterable[int] = (),
    windows: bool = os.name == "nt",
) -> int:
    """Replaces files of the same name, but for those whose inodes are `kept`. Returns how many it wrote."""
    needed = sum(member.size for member in members)
    if needed > shutil.disk_usage(folder).free:
        raise Failure(f"The files need {formatting.size(needed)}, and {folder} has less. Make room, and try again.")
    return _Unpacker(folder, warn, kept, windows).run(members)


class _Unpacker:
    def __init__(self, root: Path, warn: Callable[[str], None], kept: Iterable[int], windows: bool) -> None:
        self._warn, self._windows = warn, windows
        self._folders: dict[tuple[str, ...], str] = {(): os.path.abspath(root)}
        self._written = set(kept)  # inodes, by which a name that the disk takes for another's shows itself
        self._is_repository = os.path.lexists(root / ".git")
        self._warnings = 0

    def run(self, members: Sequence[Member]) -> int:
        folder_times, count = [], 0
        # Links last, so that none is there to be written through.
        for member in sorted(members, key=lambda member: stat.S_ISLNK(member.mode)):
            try:
                parts = self._parts(member.name)
                if stat.S_ISDIR(member.mode):
                    folder_times.append((self._folder(parts), member.mtime))
                else:
                    self._write(member, parts)
                    count += 1
            except (_Skipped, UnicodeError) as cause:
                self._complain(f"{member.name!r} was skipped: {cause}")
            except OSError as error:
                if error.errno in _FATAL:
                    raise
                self._complain(f"{member.name!r} was skipped: {error.strerror}")
        for path, mtime in folder_times:
            os.utime(path, (mtime, mtime))
        if self._warnings > _MAX_WARNINGS:
            self._warn(f"{self._warnings - _MAX_WARNINGS:,} more names were skipped or changed")
        return count

    def _parts(self, name: str) -> tuple[str, ...]:
        parts = tuple(part for part in name.split("/") if part not in ("", "."))
        if not parts or name.startswith("/") or ".." in parts or len(parts) > 256:
            raise _Skipped("it lies outside the folder")
        if self._is_repository and parts[0].lower() == ".git":
            raise _Skipped("it would change a repository's hooks and settings")
        held = tuple(map(_for_windows, parts)) if self._windows else parts
        if held[-1] != parts[-1]:
            self._complain(f"{name!r} was renamed to {held[-1]!r}, a name that Windows can hold")
        return held

    def _folder(self, parts: tuple[str, ...]) -> str:
        if parts not in self._folders:
            path = os.path.join(self._folder(parts[:-1]), parts[-1])
            if os.path.islink(path) or not os.path.isdir(path):
                os.mkdir(path := self._vacant(parts))
            self._folders[parts] = path
        return self._folders[parts]

    def _write(self, member: Member, parts: tuple[str, ...]) -> None:
        target = self._link_target(member, parts) if stat.S_ISLNK(member.mode) else None
        path = self._vacant(parts)
        if target:
            os.symlink(target, path)
        else:
            _write_file(member, path)
        self._written.add(os.lstat(path).st_ino)

    def _vacant(self, parts: tuple[str, ...]) -> str:
        wanted = path = os.path.join(self._folder(parts[:-1]), parts[-1])
        copies = 1
        while os.path.lexists(path):
            status = os.lstat(path)
            if not stat.S_ISDIR(status.st_mode) and not (status.st_ino and status.st_ino in self._written):
                os.unlink(path)  # from an earlier job
                break
            copies += 1
            path = "{}~{number}{}".format(*os.path.splitext(wanted), number=copies)
        if path != wanted:
            self._complain(f"{'/'.join(parts)!r} was renamed to {os.path.basename(path)!r}, because its name is taken")
        return path

    def _link_target(self, member: Member, parts: tuple[str, ...]) -> str:
        """It may climb through its own folders and then only descend, so no chain of links leads out."""
        target = next(iter(member.content()), b"")[:4096].decode(errors="surrogateescape")
        steps = target.split("/")
        climbs = steps.count("..")
        descent = steps[climbs:]
        odd = self._windows and any(step != "." and step != _for_windows(step) for step in descent)
        if not steps[0] or climbs >= len(parts) or ".." in descent or "\0" in target or odd:
            raise _Skipped("it is a link that leads out of the folder")
        return target

    def _complain(self, text: str) -> None:
        self._warnings += 1
        if self._warnings <= _MAX_WARNINGS:
            self._warn(text)


def _write_file(member: Member, path: str) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    descriptor = os.open(path, flags, member.mode & 0o777 | 0o600)
    try:
        with open(descriptor, "wb") as file:
            file.writelines(member.content())
    except BaseException:  # a part of it would pass for the whole
        os.unlink(path)
        raise
    os.utime(path, (member.mtime, member.mtime))


def _for_windows(name: str) -> str:
    held = re.sub(r'[<>:"\\|?*\x00-\x1f\ud800-\udfff]|[. ]$', "_", name)
    return f"_{held}" if _DEVICE_NAME.fullmatch(held) else held

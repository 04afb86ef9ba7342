"""A job's folder on the shared file system. batch.sh has the other end. All of this blocks.

We append lines to `orders`, and the node appends frames to the log. Both keep all that was said, so a new boot of the
executor reads where things stand. The log comes in numbered segments, and with two of them unread, the job waits.
"""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from rai_shared.units import KIB, MIB

_READ_AT_ONCE = 4 * MIB
_FRAMES_WITH_DATA = "stdout", "stderr"


class Frame(NamedTuple):
    kind: str
    words: list[str]
    data: bytes = b""


class JobFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._segment, self._offset = 0, 0

    def create(self) -> None:
        self.remove()
        self.path.mkdir(parents=True)
        for name in ("orders", "log.0"):
            (self.path / name).touch()

    def remove(self) -> None:
        """A node that finds its orders gone stops the job."""
        with contextlib.suppress(FileNotFoundError):
            (self.path / "orders").unlink()
        shutil.rmtree(self.path, ignore_errors=True)  # the node may just be writing; the next sweep gets the rest

    def has_whole_log(self) -> bool:
        return (self.path / "log.0").exists()

    def order(self, *words: object) -> None:
        with contextlib.suppress(FileNotFoundError), open(self.path / "orders", "a", opener=_if_it_exists) as orders:
            print(*words, file=orders)

    def began_at(self) -> float | None:
        """By our wall clock."""
        with contextlib.suppress(FileNotFoundError), (self.path / "orders").open() as orders:
            return next((float(order.split()[1]) for order in orders if order.startswith("begin ")), None)
        return None

    def new_frames(self) -> list[Frame]:
        try:
            with self._open(f"log.{self._segment}") as log:
                frames = list(self._frames_of(log))
        except FileNotFoundError:
            return []
        if frames and frames[-1].kind == "next":
            (self.path / f"log.{self._segment - 1}").unlink(missing_ok=True)
            self._segment, self._offset = self._segment + 1, 0
            self.order("read", self._segment)
        return frames

    def create_tar(self, name: str) -> IO[bytes]:
        return (self.path / f"{name}.tar").open("wb")

    def packed(self, name: str, size: int) -> IO[bytes] | None:
        """None until all of it has arrived."""
        with contextlib.suppress(FileNotFoundError):
            if (file := self._open(name)).seek(0, os.SEEK_END) >= size:
                return file
            file.close()
        return None

    def _open(self, name: str) -> IO[bytes]:
        try:
            return (self.path / name).open("rb")
        except FileNotFoundError:
            os.listdir(self.path)  # or NFS would go on saying so for up to a minute
            raise

    def _frames_of(self, log: IO[bytes]) -> Iterator[Frame]:
        """Up to one that has not all arrived. NFS shows zeros in the place of what is still on its way."""
        end = log.seek(self._offset) + _READ_AT_ONCE
        while self._offset < end and (header := log.readline(KIB)).endswith(b"\n") and b"\0" not in header:
            kind, *words = header.decode(errors="replace").split()
            data = log.read(int(words[0])) if kind in _FRAMES_WITH_DATA else b""
            if kind in _FRAMES_WITH_DATA and hashlib.sha256(data).hexdigest() != words[1]:
                return
            self._offset = log.tell()
            yield Frame(kind, words, data)


def _if_it_exists(path: str, flags: int) -> int:
    return os.open(path, flags & ~os.O_CREAT)

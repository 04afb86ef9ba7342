"""A project as a stream of tar.gz, which is never whole in memory or on disk."""

from __future__ import annotations

import contextlib
import json
import os
import stat
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Callable

from rai_client.errors import Failure
from rai_client.project.scanner import Item
from rai_client.project.script_repair import unix_text

_BLOCK = 1 << 20
_SAMPLE = 1 << 14


def packed(items: Sequence[Item], on_progress: Callable[[int], None], held: Mapping[str, str]) -> Iterator[bytes]:
    """The files in `held`, which gives their digests by name, are listed and not sent."""
    pending, done = bytearray(), 0
    for piece in _tar(items, held):
        pending += piece
        if len(pending) >= _BLOCK:
            yield _gzip_member(pending)
            on_progress(done := done + len(pending))
            pending.clear()
    yield _gzip_member(pending)


def _gzip_member(data: bytearray) -> bytes:
    """A gzip file may be many members in a row, so data that does not shrink need not be deflated."""
    middle = data[len(data) // 2 :][:_SAMPLE]
    shrinks = len(data) < _BLOCK or len(zlib.compress(middle, 1)) < 0.9 * len(middle)
    compressor = zlib.compressobj(1 if shrinks else 0, wbits=31)
    return compressor.compress(data) + compressor.flush()


def _tar(items: Sequence[Item], held: Mapping[str, str]) -> Iterator[bytes]:
    for item in items:
        if item.name not in held:
            yield from _member(_header(item), content(item) if item.size else ())
    if held:
        rows = ([item.name, item.mode, item.mtime, held[item.name]] for item in items if item.name in held)
        listing = "\n".join(map(json.dumps, rows)).encode()
        info = tarfile.TarInfo("held")
        info.size, info.pax_headers = len(listing), {"RAI.held": "1"}
        yield from _member(info, [listing])
    yield bytes(2 * tarfile.BLOCKSIZE)


def _member(info: tarfile.TarInfo, blocks: Iterable[bytes]) -> Iterator[bytes]:
    yield info.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")
    yield from blocks
    yield bytes(-info.size % tarfile.BLOCKSIZE)


@contextlib.contextmanager
def _reading(item: Item) -> Iterator[None]:
    try:
        yield
    except OSError as error:  # as an OSError, it would be taken for a broken connection
        raise Failure(f"{item.path} cannot be read: {error.strerror}. Mend that, or list it in .raiignore.") from None


def _header(item: Item) -> tarfile.TarInfo:
    info = tarfile.TarInfo(item.name)
    info.mode, info.mtime, info.size = item.mode, item.mtime, item.size
    if stat.S_ISDIR(item.status.st_mode):
        info.type = tarfile.DIRTYPE
    elif stat.S_ISLNK(item.status.st_mode):
        info.type, info.linkname = tarfile.SYMTYPE, link_target(item)
    return info


def link_target(item: Item) -> str:
    """An absolute link into the project must still lead there once the project is /src."""
    with _reading(item):
        target, root = os.readlink(item.path), item.path[: -len(item.name)]
    if os.path.isabs(target) and (target + os.sep).startswith(root):
        target = os.path.relpath(target, os.path.dirname(item.path))
    return target.replace(os.sep, "/")


def content(item: Item) -> Iterator[bytes]:
    """What is sent of a file: `item.size` bytes."""
    left = item.size
    blocks = piece_of(item, 0, item.status.st_size)
    for block in unix_text(blocks) if item.repair.dropped_bytes else blocks:
        if (left := left - len(block)) < 0:
            break
        yield block
    if left:
        raise Failure(f"{item.path} changed while it was being sent. Try again.")


def piece_of(item: Item, offset: int, size: int) -> Iterator[bytes]:
    """As it is on disk."""
    left = size
    with _reading(item), open(item.path, "rb") as file:
        file.seek(offset)
        while left and (block := file.read(min(left, _BLOCK))):
            left -= len(block)
            yield block
    if left:
        raise Failure(f"{item.path} shrank while it was being sent. Try again.")

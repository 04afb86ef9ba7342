"""A job's output: numbered chunks of bytes, framed alike on the wire, in the store and in the log blob."""

import struct
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from enum import IntEnum
from typing import NamedTuple

CUT_NOTICE = " bytes of output were cut here]"  # ends the line that stands for what a limit has removed
_VERSION = 1
_HEADER = struct.Struct(">BBII")  # version, kind, number, length


class Kind(IntEnum):
    STDOUT = 1
    STDERR = 2
    STEP = 3  # the text of the command that starts now
    NOTE = 4  # the service's own words
    PROGRESS = 5  # a note that the next one replaces


class Chunk(NamedTuple):
    number: int  # from 0, without gaps, within one attempt
    kind: Kind
    data: bytes


class Batch(NamedTuple):
    """Chunks `first` up to but not including `end`, framed."""

    first: int
    end: int
    frames: bytes


def encode(chunks: Iterable[Chunk]) -> bytes:
    return b"".join(_HEADER.pack(_VERSION, kind, number, len(data)) + data for number, kind, data in chunks)


def decode(frames: bytes) -> list[Chunk]:
    chunks, rest = _whole_frames(frames)
    if rest:
        raise ValueError("the last frame of output is cut short")
    return chunks


async def decode_stream(blocks: AsyncIterable[bytes]) -> AsyncIterator[list[Chunk]]:
    rest = b""
    async for block in blocks:
        chunks, rest = _whole_frames(rest + block)
        yield chunks


def _whole_frames(frames: bytes) -> tuple[list[Chunk], bytes]:
    chunks, offset = [], 0
    while (start := offset + _HEADER.size) <= len(frames):
        version, kind, number, length = _HEADER.unpack_from(frames, offset)
        if version != _VERSION:
            raise ValueError(f"output is framed in version {version}, which this release cannot read")
        if start + length > len(frames):
            break
        offset = start + length
        chunks.append(Chunk(number, Kind(kind), frames[start:offset]))
    return chunks, frames[offset:]


def last_line(output: bytes) -> str:
    """Fit to stand in a reason."""
    line = output.strip().rpartition(b"\n")[2]
    return "".join(filter(str.isprintable, line.decode(errors="replace")))[:200]

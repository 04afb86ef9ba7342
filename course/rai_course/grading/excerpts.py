"""The part of a job's output that tells why it failed, in bounded memory. It is empty once that is no longer kept."""

import contextlib
import re
from collections.abc import AsyncIterator, Callable

from rai_shared.errors import Refusal
from rai_shared.models.jobs import Job
from rai_shared.models.output import Chunk, Kind, last_line
from rai_shared.units import KIB

OutputOf = Callable[[Job], AsyncIterator[list[Chunk]]]

_EACH_END = 4 * KIB  # a compiler's first error tells most, but `make` may print much before it
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


async def output_of_failed_step(job: Job, output_of: OutputOf) -> str:
    """Of the last step, if the job names none."""
    failed = job.outcome.failed_step if job.outcome else None
    step, head, tail, size = -1, b"", b"", 0
    async for chunk in _kept_chunks(job, output_of):
        if chunk.kind is Kind.STEP:
            if failed is None or step < failed:
                head, tail, size = b"", b"", 0
            step += 1
        elif chunk.kind in (Kind.STDOUT, Kind.STDERR) and (failed is None or step <= failed):
            room, size = _EACH_END - len(head), size + len(chunk.data)
            head, tail = head + chunk.data[:room], (tail + chunk.data[room:])[-_EACH_END:]
    gap = b"\n[...]\n" * (size > len(head) + len(tail))
    return _TERMINAL_CODES.sub("", (head + gap + tail).decode(errors="replace")).strip("\n")


async def last_line_of(job: Job, output_of: OutputOf) -> str:
    """Of stderr, if it has one."""
    tails = {Kind.STDERR: b"", Kind.STDOUT: b""}
    async for chunk in _kept_chunks(job, output_of):
        if chunk.kind in tails:
            tails[chunk.kind] = (tails[chunk.kind] + chunk.data)[-KIB:]
    return last_line(tails[Kind.STDERR]) or last_line(tails[Kind.STDOUT])


async def _kept_chunks(job: Job, output_of: OutputOf) -> AsyncIterator[Chunk]:
    with contextlib.suppress(Refusal):
        async for chunks in output_of(job):
            for chunk in chunks:
                yield chunk

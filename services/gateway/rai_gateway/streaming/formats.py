"""A job's events on the wire: as server-sent events, or as its plain output. No I/O."""

import base64
import json
from collections.abc import Callable, Mapping

from pydantic import BaseModel

from rai_gateway.api.responses.base import iso
from rai_gateway.streaming.job_events import Changed, Ended, Event, Output, Restarted, Waiting
from rai_shared.models.jobs import Job
from rai_shared.models.output import Chunk, Kind

# A browser must not guess that a job's bytes are a page, and a proxy must not hold them back.
STREAM_HEADERS = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store", "X-Accel-Buffering": "no"}
ALIVE = b": alive\n\n"


def as_plain_output(event: Event) -> bytes:
    chunks = event.chunks if isinstance(event, Output) else []
    return b"".join(chunk.data for chunk in chunks if chunk.kind in (Kind.STDOUT, Kind.STDERR))


def as_server_sent(event: Event, present: Callable[[Job], BaseModel]) -> bytes:
    match event:
        case Output(attempt, chunks, steps_began_at):
            return b"".join(_chunk_event(attempt, chunk, steps_began_at) for chunk in chunks)
        case Waiting():
            return framed("queued", event._asdict())
        case Restarted(attempt):
            return framed("attempt", event._asdict(), f"{attempt}.0")
        case Changed(job):
            return framed("job", present(job).model_dump(mode="json"))
        case Ended(job):
            return framed("end", present(job).model_dump(mode="json"))
        case None:
            return ALIVE


def _chunk_event(attempt: int, chunk: Chunk, steps_began_at: float | None) -> bytes:
    if chunk.kind in (Kind.STDOUT, Kind.STDERR):
        data = {"base64": base64.b64encode(chunk.data).decode()}
    else:
        data = {"text": chunk.data.decode(errors="replace")}
    if chunk.kind is Kind.STEP and steps_began_at:
        data["at"] = iso(steps_began_at)
    return framed(chunk.kind.name.lower(), data, f"{attempt}.{chunk.number + 1}")


def framed(name: str, data: Mapping[str, object], resume_at: str | None = None) -> bytes:
    return ((f"id: {resume_at}\n" if resume_at else "") + f"event: {name}\ndata: {json.dumps(data)}\n\n").encode()

"""When the steps of a running job began. Its outcome says so only at the end, and a frame of output has no time.

They lie beside the job's live output and go with it: for each batch that holds a step, the time at which it arrived.
"""

from collections.abc import Sequence

from rai_shared.models.jobs import Job
from rai_shared.models.output import Batch, Chunk, Kind
from rai_shared.store.ports import OutputStore

_AS_GOOD_AS_THE_START = 1  # seconds; so a brief job costs no write


async def note_arrival(store: OutputStore, job: Job, chunks: Sequence[Chunk], now: float) -> None:
    if _holds_a_step(chunks) and now - (job.started_at or now) > _AS_GOOD_AS_THE_START:
        await store.add(_id_for(job), job.attempt, Batch(chunks[0].number, chunks[-1].number + 1, repr(now).encode()))


async def steps_began_at(store: OutputStore, job: Job, chunks: Sequence[Chunk]) -> float | None:
    """`chunks` are of one batch. None if they hold no step, or the job has ended."""
    if job.outcome or not _holds_a_step(chunks):
        return None
    found = await store.read(_id_for(job), job.attempt, chunks[0].number, limit=1)
    return float(found[0].frames) if found and found[0].first <= chunks[0].number else job.started_at


def _holds_a_step(chunks: Sequence[Chunk]) -> bool:
    return any(chunk.kind is Kind.STEP for chunk in chunks)


def _id_for(job: Job) -> str:
    return f"{job.id}.steps"

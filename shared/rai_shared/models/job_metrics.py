"""What a job of a group says of its own results, in /build/metrics.json."""

from rai_shared.models.record import Record


class JobMetrics(Record):
    """Read once, when the zip is stored, and kept for as long as the job's record."""

    id: str
    owner: str
    text: str = "{}"  # an object in strict JSON, whose keys and numbers not every store could hold as they are
    problem: str | None = None  # why the file could not be used


def metrics_id(job_id: str, attempt: int) -> str:
    return f"{job_id}-{attempt}"

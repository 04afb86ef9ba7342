"""What a job's owner is told of its writable volumes. No I/O."""

from collections.abc import Iterator

from rai_executor.output.build_zip import LeftOut
from rai_shared.models.volumes import Conflict, Saved, VolumeMount

_CONFLICTS_SHOWN = 10


def saved(title: str, saved: Saved) -> Iterator[str]:
    counts = {"added": saved.added, "changed": saved.changed, "removed": saved.removed}
    if changes := ", ".join(f"{count:,} {what}" for what, count in counts.items() if count):
        yield f"Saved the volume {title} as version {saved.version}: {changes}."
    else:
        yield f"The job changed no file of the volume {title}, which is at version {saved.version}."
    yield from map(_conflict, shown := saved.conflicts[:_CONFLICTS_SHOWN])
    if more := saved.conflict_count - len(shown):
        yield f"Another writer also changed {more:,} more of its paths."


def left_out(volume: VolumeMount, left_out: LeftOut) -> Iterator[str]:
    yield from left_out.notes(f"the volume {volume.title}", volume.path)
    if left_out.has_files:
        yield f"So what the job has deleted from {volume.path} stays in the volume."


def clause(sentences: str) -> str:
    """As the reason of an outcome."""
    return sentences[:1].lower() + sentences[1:].rstrip(".")


def _conflict(conflict: Conflict) -> str:
    if conflict.kept_as:
        return f"Another writer also changed {conflict.path[:200]!r}. This job's is kept as {conflict.kept_as[:200]!r}."
    return f"One writer deleted {conflict.path[:200]!r} and another changed it, so it stays."

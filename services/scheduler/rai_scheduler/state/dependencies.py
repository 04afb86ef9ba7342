"""Which jobs wait for which, and what a parent's end means for them. No I/O."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rai_shared.models.jobs import MAX_BLOCKED, Job, State


class ParentKey(NamedTuple):
    owner: str
    id: str | int  # a job's, or a group's number


class Dependencies:
    """Is told of every job that has not ended."""

    def __init__(self) -> None:
        self._children: dict[ParentKey, dict[str, Job]] = {}
        self._live: Counter[ParentKey] = Counter()

    def add(self, job: Job) -> None:
        for key in _keys_of(job):
            self._live[key] += 1
        for parent in job.after:
            self._children.setdefault(ParentKey(job.owner, parent.id), {})[job.id] = job

    def remove(self, job: Job) -> None:
        for key in _keys_of(job):
            self._live[key] -= 1
            if not self._live[key]:
                del self._live[key]
        for key in (ParentKey(job.owner, parent.id) for parent in job.after):
            del self._children[key][job.id]
            if not self._children[key]:
                del self._children[key]

    def seemingly_ended(self) -> Iterator[ParentKey]:
        """The parents to ask the store about, since one may also be too new to be known here.

        It is lazy, so that one pass ends a whole chain whose first job has failed.
        """
        return (key for key in list(self._children) if key not in self._live)

    def children_of(self, parent: ParentKey) -> Iterable[Job]:
        return self._children.get(parent, {}).values()

    def overdue(self, now: float) -> Iterator[Job]:
        children = (job for jobs in self._children.values() for job in jobs.values())
        return (job for job in children if now - job.submitted_at > MAX_BLOCKED)


def failure_of(states: Sequence[State]) -> str | None:
    """Of a parent whose jobs have all ended so, in words that follow its name. None if it has succeeded."""
    if not states:
        return "no longer exists"
    if not (bad := [state for state in states if state is not State.SUCCEEDED]):
        return None
    if len(states) > 1:
        return f"ended with {len(bad):,} of its {len(states):,} jobs unsuccessful"
    return f"ended as {bad[0].replace('_', ' ')}"


def _keys_of(job: Job) -> list[ParentKey]:
    return [ParentKey(job.owner, each) for each in (job.id, job.group) if each]

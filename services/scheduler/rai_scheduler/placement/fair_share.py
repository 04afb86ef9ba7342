"""Whose job is next: first which course's, and then which team's or user's. No I/O."""

import heapq
from collections.abc import Iterable, Iterator, Mapping

from rai_scheduler.placement.load import Load, share_of
from rai_shared.models.jobs import Job

# How many others may take what a job is waiting for before a machine is held for it.
PATIENCE = 8

_Rank = tuple[int, float, bool, float, str]
_OUT_OF_PATIENCE = -1


class FairShareQueue:
    """The lanes' heads in fair order. A lane gets another turn only if `advance` is called for its head.

    First come jobs whose patience is over, oldest first. Then the course with the fewest jobs running for its weight,
    and in it the share with the fewest; among equals, the one that has used least of late. Within a share, single jobs
    come before the rest of a group, and then the oldest.
    """

    def __init__(
        self, lanes: Iterable[Iterable[Job]], load: Load, usage: Mapping[str, float], passed_over: Mapping[str, int]
    ) -> None:
        """It follows `load` as that grows."""
        self._running, self._weights, self._usage, self._passed_over = load.shares, load.weights, usage, passed_over
        self._heads: dict[str, list[tuple[_Rank, Job, Iterator[Job]]]] = {}  # a heap for each course
        for lane in lanes:
            self._lane = iter(lane)
            self.advance()

    def __iter__(self) -> Iterator[Job]:
        while self._heads:
            course = min(self._heads, key=self._rank_of_course)
            rank, job, self._lane = heapq.heappop(self._heads[course])
            if not self._heads[course]:
                del self._heads[course]
            if rank == self._rank(job):
                yield job
            else:  # another lane of its share has started a job since it was ranked
                self._push(job)

    def advance(self) -> None:
        if job := next(self._lane, None):
            self._push(job)

    def _push(self, job: Job) -> None:
        heapq.heappush(self._heads.setdefault(job.course, []), (self._rank(job), job, self._lane))

    def _rank_of_course(self, course: str) -> tuple[float, float, _Rank]:
        first, weight = self._heads[course][0][0], self._weights.get(course, 1)
        if first[0] == _OUT_OF_PATIENCE:
            return _OUT_OF_PATIENCE, 0, first
        return self._running.get(course, 0) / weight, self._usage.get(course, 0) / weight, first

    def _rank(self, job: Job) -> _Rank:
        if self._passed_over.get(job.id, 0) >= PATIENCE:
            return _OUT_OF_PATIENCE, 0, False, job.in_line_since, job.id
        share = share_of(job)
        return self._running.get(share, 0), self._usage.get(share, 0), bool(job.index), job.in_line_since, job.id

"""The scheduler's copy of the jobs that have not ended, arranged for placement. No I/O."""

import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile
from typing import NamedTuple

from rai_scheduler.placement.load import shares_of
from rai_scheduler.state.dependencies import Dependencies
from rai_shared.models.jobs import Job, Needs, State
from rai_shared.models.usage import QuotaHolder, is_subject_to_quota, most_gpu_seconds
from rai_shared.units import MINUTE

USAGE_HALF_LIFE = 15 * MINUTE
LONGEST_HOLDUP = MINUTE


class _Lane(NamedTuple):
    holder: QuotaHolder
    is_of_a_group: bool  # so that nobody waits behind their own sweep
    is_subject_to_quota: bool
    needs: Needs

    @classmethod
    def of(cls, job: Job) -> "_Lane":
        return cls(QuotaHolder.of(job), bool(job.index), is_subject_to_quota(job), job.needs)


class ActiveJobs:
    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self.running: defaultdict[str, dict[str, Job]] = defaultdict(dict)  # by executor, then by id
        self.pending: dict[str, Job] = {}  # those of them that wait in a pool's engine
        self.dependencies = Dependencies()
        self.to_withdraw: set[str] = set()
        self.usage: dict[str, float] = {}  # by share: seconds of slots and GPUs, fading
        self.weights: dict[str, float] = {}  # by course: the share of the fleet that the operator has given it
        self.passed_over: Counter[str] = Counter()
        self.gpu_seconds_unused: dict[QuotaHolder, float] = {}  # of the week's quota, for those who have one
        self._gpu_seconds_reserved: Counter[QuotaHolder] = Counter()  # the most that their running jobs can use
        self._lanes: dict[_Lane, OrderedDict[str, Job]] = {}
        self._changed_owners: set[str] = set()

    def note(self, job: Job) -> None:
        known = self.jobs.get(job.id)
        if known and known.revision >= job.revision:
            return
        self._changed_owners.add(job.owner)
        if known:
            self._remove(known)
            if job.started_at and job.ended_at:
                self._charge(job, job.ended_at - job.started_at)
        if not job.state.is_final:
            self._add(job)

    def forget(self, job_ids: Iterable[str]) -> None:
        """Those that have been erased from the store."""
        for job_id in self.jobs.keys() & job_ids:
            self._remove(self.jobs[job_id])

    def take_changed_owners(self) -> set[str]:
        """Those with a job that is new or has changed since the last call."""
        owners, self._changed_owners = self._changed_owners, set()
        return owners

    def lanes(self) -> Iterator[Iterable[Job]]:
        """Without those that a quota holds back, which take no place in line."""
        return (jobs.values() for lane, jobs in self._lanes.items() if not self._is_held(lane))

    def waiting_for_gpus(self) -> set[QuotaHolder]:
        return {lane.holder for lane in self._lanes if lane.is_subject_to_quota}

    def gpu_seconds_free(self) -> dict[QuotaHolder, float]:
        return {holder: self._gpu_seconds_free(holder) for holder in self.gpu_seconds_unused}

    def is_held(self, job: Job) -> bool:
        return job.state is State.QUEUED and self._is_held(_Lane.of(job))

    def lanes_needing(self, feature: str) -> Iterator[tuple[Needs, Iterable[Job]]]:
        return ((lane.needs, jobs.values()) for lane, jobs in self._lanes.items() if feature in lane.needs.features)

    def held_up(self, now: float) -> list[Job]:
        """The pending jobs that have waited long enough to take a fixed machine instead."""
        jobs = (job for job in self.pending.values() if job.holdup and now - job.holdup.since > LONGEST_HOLDUP)
        return [job for job in jobs if not job.cancel_requested]

    def overdue(self, max_wait: float, now: float) -> list[Job]:
        """The queued and the pending jobs that have waited for longer than that."""
        lanes = (lane.values() for lane in self._lanes.values())
        fronts = (takewhile(lambda job: now - job.in_line_since > max_wait, lane) for lane in lanes)
        return [job for job in chain(*fronts, self.pending.values()) if job.seconds_waited(now) > max_wait]

    def waiting(self) -> Counter[Needs]:
        counts: Counter[Needs] = Counter()
        for lane, jobs in self._lanes.items():
            if not self._is_held(lane):
                counts[lane.needs] += len(jobs)
        return counts

    def fade_usage(self, seconds: float) -> None:
        factor = 0.5 ** (seconds / USAGE_HALF_LIFE)
        self.usage = {share: used * factor for share, used in self.usage.items() if used * factor > 0.001}

    def _is_held(self, lane: _Lane) -> bool:
        return lane.is_subject_to_quota and self._gpu_seconds_free(lane.holder) <= 0

    def _gpu_seconds_free(self, holder: QuotaHolder) -> float:
        return self.gpu_seconds_unused.get(holder, math.inf) - self._gpu_seconds_reserved[holder]

    def _charge(self, job: Job, seconds: float) -> None:
        used = seconds * (1 + job.needs.gpus) * job.needs.nodes
        for share in shares_of(job):
            self.usage[share] = self.usage.get(share, 0) + used

    def _add(self, job: Job) -> None:
        self.jobs[job.id] = job
        self.dependencies.add(job)
        if job.state is State.RUNNING:
            self._gpu_seconds_reserved[QuotaHolder.of(job)] += most_gpu_seconds(job)
            for placement in job.placements:
                self.running[placement.executor][job.id] = job
            if job.is_pending:
                self.pending[job.id] = job
        elif job.cancel_requested:
            self.to_withdraw.add(job.id)
        elif not job.is_blocked:
            lane = self._lanes.setdefault(_Lane.of(job), OrderedDict())
            lane[job.id] = job
            lane.move_to_end(job.id, last=job.attempt == 1)  # a job that we failed has waited its turn

    def _remove(self, job: Job) -> None:
        del self.jobs[job.id]
        self.dependencies.remove(job)
        if job.state is State.RUNNING:
            self._gpu_seconds_reserved[QuotaHolder.of(job)] -= most_gpu_seconds(job)
        self.pending.pop(job.id, None)
        self.to_withdraw.discard(job.id)
        self.passed_over.pop(job.id, None)
        for placement in job.placements:
            self.running[placement.executor].pop(job.id, None)
        lane = self._lanes.get(_Lane.of(job))
        if lane and lane.pop(job.id, None) and not lane:
            del self._lanes[_Lane.of(job)]

"""The scheduler's copy of the jobs that have not ended, arranged for placement. No I/O."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile

from rai_scheduler.placement.load import share_of
from rai_scheduler.state.dependencies import Dependencies
from rai_shared.models.jobs import Job, Needs, State
from rai_shared.units import MINUTE

USAGE_HALF_LIFE = 15 * MINUTE
LONGEST_HOLDUP = MINUTE


class ActiveJobs:
    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self.running: defaultdict[str, dict[str, Job]] = defaultdict(dict)  # by executor, then by id
        self.pending: dict[str, Job] = {}  # those of them that wait in a pool's engine
        self.dependencies = Dependencies()
        self.to_withdraw: set[str] = set()
        self.usage: dict[str, float] = {}  # by share: seconds of slots and GPUs, fading
        self.passed_over: Counter[str] = Counter()
        self._lanes: dict[tuple[str, bool, Needs], OrderedDict[str, Job]] = {}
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

    def take_changed_owners(self) -> set[str]:
        """Those with a job that is new or has changed since the last call."""
        owners, self._changed_owners = self._changed_owners, set()
        return owners

    def lanes(self) -> Iterator[Iterable[Job]]:
        return (lane.values() for lane in self._lanes.values())

    def lanes_needing(self, feature: str) -> Iterator[tuple[Needs, Iterable[Job]]]:
        return ((needs, lane.values()) for (_, _, needs), lane in self._lanes.items() if feature in needs.features)

    def held_up(self, now: float) -> list[Job]:
        """The pending jobs that have waited long enough to take a fixed machine instead."""
        jobs = (job for job in self.pending.values() if job.holdup and now - job.holdup.since > LONGEST_HOLDUP)
        return [job for job in jobs if not job.cancel_requested]

    def overdue(self, max_wait: float, now: float) -> list[Job]:
        """The queued and the pending jobs that have waited for longer than that."""
        fronts = (takewhile(lambda job: now - job.in_line_since > max_wait, lane) for lane in self.lanes())
        return [job for job in chain(*fronts, self.pending.values()) if job.seconds_waited(now) > max_wait]

    def waiting(self) -> Counter[Needs]:
        counts: Counter[Needs] = Counter()
        for (_, _, needs), lane in self._lanes.items():
            counts[needs] += len(lane)
        return counts

    def fade_usage(self, seconds: float) -> None:
        factor = 0.5 ** (seconds / USAGE_HALF_LIFE)
        self.usage = {share: used * factor for share, used in self.usage.items() if used * factor > 0.001}

    def _charge(self, job: Job, seconds: float) -> None:
        used = seconds * (1 + job.needs.gpus) * job.needs.nodes
        self.usage[share_of(job)] = self.usage.get(share_of(job), 0) + used

    def _add(self, job: Job) -> None:
        self.jobs[job.id] = job
        self.dependencies.add(job)
        if job.state is State.RUNNING:
            for placement in job.placements:
                self.running[placement.executor][job.id] = job
            if job.is_pending:
                self.pending[job.id] = job
        elif job.cancel_requested:
            self.to_withdraw.add(job.id)
        elif not job.is_blocked:
            lane = self._lanes.setdefault(_lane_of(job), OrderedDict())
            lane[job.id] = job
            lane.move_to_end(job.id, last=job.attempt == 1)  # a job that we failed has waited its turn

    def _remove(self, job: Job) -> None:
        del self.jobs[job.id]
        self.dependencies.remove(job)
        self.pending.pop(job.id, None)
        self.to_withdraw.discard(job.id)
        self.passed_over.pop(job.id, None)
        for placement in job.placements:
            self.running[placement.executor].pop(job.id, None)
        lane = self._lanes.get(_lane_of(job))
        if lane and lane.pop(job.id, None) and not lane:
            del self._lanes[_lane_of(job)]


def _lane_of(job: Job) -> tuple[str, bool, Needs]:
    return job.owner, bool(job.index), job.needs  # so that nobody waits behind their own sweep

"""What the fleet offers, and what of it is in use. No I/O."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rai_shared.models.fleet import Machine
from rai_shared.models.jobs import Job, Needs
from rai_shared.models.usage import QuotaHolder, most_gpu_seconds

BACKED_UP = math.inf  # the shortfall of a pool that takes no more such jobs until its engine has started some


class Offer(NamedTuple):
    """An executor that takes jobs."""

    name: str
    machine: Machine
    images: frozenset[str] = frozenset()


class Allocation(NamedTuple):
    """Where one node runs."""

    executor: str
    host: str
    gpus: tuple[str, ...]
    pooled: bool = False


@dataclass
class Load:
    """What is in use. GPUs are counted by UUID and whole machines by host, since executors may share them."""

    slots: Counter[str] = field(default_factory=Counter)  # by executor
    cores: Counter[str] = field(default_factory=Counter)  # by host, as are the next five
    memory: Counter[str] = field(default_factory=Counter)
    jobs: Counter[str] = field(default_factory=Counter)
    exclusive: set[str] = field(default_factory=set)
    pending_nodes: Counter[str] = field(default_factory=Counter)
    pending_gangs: set[str] = field(default_factory=set)
    pending_jobs: Counter[tuple[str, Needs]] = field(default_factory=Counter)  # by host and needs
    gpus: Counter[str] = field(default_factory=Counter)
    owners: Counter[str] = field(default_factory=Counter)
    shares: Counter[str] = field(default_factory=Counter)  # nodes, by each of `shares_of`
    weights: dict[str, float] = field(default_factory=dict)  # by course
    gpu_seconds_free: dict[QuotaHolder, float] = field(default_factory=dict)  # for those who have a quota

    def copy(self) -> "Load":
        return Load(**{name: counts.copy() for name, counts in vars(self).items()})

    def on(self, offers: Iterable[Offer]) -> "Load":
        """A copy of the part that bears on these."""
        part = Load(
            pending_nodes=self.pending_nodes.copy(),
            pending_gangs=self.pending_gangs.copy(),
            pending_jobs=self.pending_jobs.copy(),
        )
        for name, machine, _ in offers:
            part.slots[name] = self.slots[name]
            for ours, theirs in (self.cores, part.cores), (self.memory, part.memory), (self.jobs, part.jobs):
                theirs[machine.host] = ours[machine.host]
            for gpu in machine.gpus:
                part.gpus[gpu.uuid] = self.gpus[gpu.uuid]
            part.exclusive |= self.exclusive & {machine.host}
        return part

    def add(self, job: Job, allocations: Sequence[Allocation]) -> None:
        for allocation in allocations:
            self.reserve(job.needs, allocation)
        self.owners[job.owner] += 1
        if (holder := QuotaHolder.of(job)) in self.gpu_seconds_free:
            self.gpu_seconds_free[holder] -= most_gpu_seconds(job)
        for share in shares_of(job):
            self.shares[share] += len(allocations)
        if allocations[0].pooled and job.started_at is None:
            host = allocations[0].host
            self.pending_nodes[host] += len(allocations)
            self.pending_jobs[host, job.needs] += 1
            if len(allocations) > 1:
                self.pending_gangs.add(host)

    def reserve(self, needs: Needs, allocation: Allocation) -> None:
        executor, host, gpus, _ = allocation
        self.slots[executor] += 1
        self.cores[host] += needs.cores
        self.memory[host] += needs.memory
        self.jobs[host] += 1
        for uuid in gpus:
            self.gpus[uuid] += 1
        if needs.exclusive:
            self.exclusive.add(host)

    def allocation_for(self, needs: Needs, offer: Offer) -> Allocation:
        machine = offer.machine
        return Allocation(offer.name, machine.host, self.gpus_for(needs, machine), pooled=bool(machine.pool))

    def gpus_for(self, needs: Needs, machine: Machine) -> tuple[str, ...]:
        """The least busy of those that suit, and of these the smallest."""
        suitable = [gpu for gpu in machine.gpus if gpu.suits(needs)] if needs.gpus else []
        suitable.sort(key=lambda gpu: (self.gpus[gpu.uuid], gpu.memory))
        return tuple(gpu.uuid for gpu in suitable[: needs.gpus])

    def shortfall(self, needs: Needs, offer: Offer) -> float:
        """Roughly how many jobs must end on the machine before this one fits. Zero if it fits now."""
        machine, host = offer.machine, offer.machine.host
        short: float = max(0, self.slots[offer.name] + 1 - machine.slots)
        if machine.pool:  # all else is its engine's to count
            return BACKED_UP if self.is_backed_up(needs, machine) else short
        if needs.cores:
            short += max(0, self.cores[host] + needs.cores - machine.cores)
        if needs.memory:
            short += max(0, self.memory[host] + needs.memory - machine.memory) / machine.memory
        if needs.gpus:
            jobs_per_gpu = 1 if needs.exclusive else machine.jobs_per_gpu
            short += sum(max(0, self.gpus[uuid] + 1 - jobs_per_gpu) for uuid in self.gpus_for(needs, machine))
        return short + (self.jobs[host] if needs.exclusive else host in self.exclusive)

    def is_backed_up(self, needs: Needs, machine: Machine) -> bool:
        """Whether a pool has as many such jobs pending as it may."""
        if not machine.pool:
            return False
        if needs.nodes > 1:  # two could each hold half of the nodes
            return machine.host in self.pending_gangs
        # Jobs may pend for ever, so half of the slots are kept for those of other needs.
        is_crowded = 2 * self.pending_nodes[machine.host] >= machine.slots
        return self.pending_jobs[machine.host, needs] >= (1 if is_crowded else machine.pool.max_pending)


def share_of(job: Job) -> str:
    """Teams of one name in two courses are two teams."""
    return f"{job.course} team {job.team}" if job.team else f"{job.course} user {job.owner}"


def shares_of(job: Job) -> tuple[str, str]:
    """A job counts for its course, and for its share of that."""
    return job.course, share_of(job)

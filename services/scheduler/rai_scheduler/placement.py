"""Which waiting jobs start now, and where. A pure function: no I/O, no clock, and its inputs stay as they were."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from rai_shared.fleet import Machine
from rai_shared.images import own_name
from rai_shared.jobs import Job, Needs

# How many others may take what a job is waiting for before a machine is held for it.
PATIENCE = 8


class Offer(NamedTuple):
    """An executor that takes jobs."""

    name: str
    machine: Machine
    images: frozenset[str] = frozenset()


@dataclass
class Load:
    """What is in use. GPUs are counted by UUID and whole machines by host, since executors may share them."""

    slots: Counter[str] = field(default_factory=Counter)  # by executor
    cores: Counter[str] = field(default_factory=Counter)  # by host, as are the next three
    memory: Counter[str] = field(default_factory=Counter)
    jobs: Counter[str] = field(default_factory=Counter)
    exclusive: set[str] = field(default_factory=set)
    gpus: Counter[str] = field(default_factory=Counter)
    owners: Counter[str] = field(default_factory=Counter)
    shares: Counter[str] = field(default_factory=Counter)

    def copy(self) -> "Load":
        return Load(**{name: counts.copy() for name, counts in vars(self).items()})

    def add(self, job: Job, executor: str, host: str, gpus: Iterable[str]) -> None:
        self.reserve(job.needs, executor, host, gpus)
        self.owners[job.owner] += 1
        self.shares[share_of(job)] += 1

    def reserve(self, needs: Needs, executor: str, host: str, gpus: Iterable[str]) -> None:
        self.slots[executor] += 1
        self.cores[host] += needs.cores
        self.memory[host] += needs.memory
        self.jobs[host] += 1
        for uuid in gpus:
            self.gpus[uuid] += 1
        if needs.exclusive:
            self.exclusive.add(host)

    def gpus_for(self, needs: Needs, machine: Machine) -> tuple[str, ...]:
        """The least busy of those that suit, and of these the smallest."""
        suitable = [gpu for gpu in machine.gpus if gpu.suits(needs)] if needs.gpus else []
        suitable.sort(key=lambda gpu: (self.gpus[gpu.uuid], gpu.memory))
        return tuple(gpu.uuid for gpu in suitable[: needs.gpus])

    def shortfall(self, needs: Needs, offer: Offer) -> float:
        """Roughly how many jobs must end on the machine before this one fits. Zero if it fits now."""
        machine, host = offer.machine, offer.machine.host
        short: float = max(0, self.slots[offer.name] + 1 - machine.slots)
        if needs.cores:
            short += max(0, self.cores[host] + needs.cores - machine.cores)
        if needs.memory:
            short += max(0, self.memory[host] + needs.memory - machine.memory) / machine.memory
        if needs.gpus:
            jobs_per_gpu = 1 if needs.exclusive else machine.jobs_per_gpu
            short += sum(max(0, self.gpus[uuid] + 1 - jobs_per_gpu) for uuid in self.gpus_for(needs, machine))
        return short + (self.jobs[host] if needs.exclusive else host in self.exclusive)


class Start(NamedTuple):
    job: Job
    executor: str
    gpus: tuple[str, ...]


class Plan(NamedTuple):
    starts: list[Start]
    passed_over: Counter[str]  # by job id: how many of these starts went ahead of it


def share_of(job: Job) -> str:
    return f"team {job.team}" if job.team else f"user {job.owner}"


def place(
    lanes: Iterable[Iterable[Job]],
    offers: Sequence[Offer],
    load: Load,
    usage: Mapping[str, float],
    passed_over: Mapping[str, int],
) -> Plan:
    """A lane is one owner's waiting jobs of equal needs, oldest first. Only as many are read as can start."""
    plan, load = Plan([], Counter()), load.copy()
    open_slots = sum(max(0, offer.machine.slots - load.slots[offer.name]) for offer in offers)
    if not open_slots:
        return plan
    fleet = _Fleet(offers, load)
    blocked: list[Job] = []
    turns = Turns(lanes, load.shares, usage, passed_over)
    for job in turns:
        if (job.max_running and load.owners[job.owner] >= job.max_running) or not fleet.able(job.needs):
            continue
        if offer := fleet.best_for(job):
            gpus = load.gpus_for(job.needs, offer.machine)
            load.add(job, offer.name, offer.machine.host, gpus)
            fleet.notice_load_on(offer.machine.host)
            plan.starts.append(Start(job, offer.name, gpus))
            plan.passed_over.update(other.id for other in blocked if offer.machine.could_run(other.needs))
            if len(plan.starts) == open_slots:
                break
            turns.advance()
        elif passed_over.get(job.id, 0) >= PATIENCE:
            # Set aside what it needs on the machine that is closest to having it. Others may use the rest.
            offer = min(fleet.able(job.needs), key=lambda offer: load.shortfall(job.needs, offer))
            load.reserve(job.needs, offer.name, offer.machine.host, load.gpus_for(job.needs, offer.machine))
            fleet.notice_load_on(offer.machine.host)
        else:
            blocked.append(job)
    return plan


class _Wishes(NamedTuple):
    """All of a job that bears on where it goes."""

    needs: Needs
    image: str
    shunned: frozenset[str]  # executors that have failed it

    @classmethod
    def of(cls, job: Job) -> Self:
        image = own_name(job.work.namespace, job.work.image) if job.work.build else job.work.image
        return cls(job.needs, image, frozenset(setback.executor for setback in job.setbacks))


_Drawbacks = tuple[bool, bool, bool, int, float]


def _drawbacks(wishes: _Wishes, offer: Offer, load: Load) -> _Drawbacks:
    return (
        offer.name in wishes.shunned,
        bool(offer.machine.gpus) and not wishes.needs.gpus,
        wishes.image not in offer.images,
        # Filling one machine's GPUs first leaves the others whole for large jobs.
        sum(load.gpus[gpu.uuid] == 0 for gpu in offer.machine.gpus) if wishes.needs.gpus else 0,
        load.slots[offer.name] / offer.machine.slots,
    )


class _Fleet:
    """The offers under a load that only grows. Each is weighed once for like jobs, and again if its host fills."""

    def __init__(self, offers: Sequence[Offer], load: Load) -> None:
        self._offers, self._load = {offer.name: offer for offer in offers}, load
        self._able: dict[Needs, list[Offer]] = {}
        self._hopeless: set[Needs] = set()
        self._fitting: dict[_Wishes, dict[str, _Drawbacks]] = {}  # then by executor
        self._on_host: defaultdict[str, list[Offer]] = defaultdict(list)
        for offer in offers:
            self._on_host[offer.machine.host].append(offer)

    def able(self, needs: Needs) -> list[Offer]:
        if needs not in self._able:
            self._able[needs] = [offer for offer in self._offers.values() if offer.machine.could_run(needs)]
        return self._able[needs]

    def best_for(self, job: Job) -> Offer | None:
        """Of those that it fits now."""
        if job.needs in self._hopeless:
            return None
        if (wishes := _Wishes.of(job)) not in self._fitting:
            self._fitting[wishes] = {}
            self._weigh(wishes, self.able(job.needs))
        if fitting := self._fitting[wishes]:
            return self._offers[min(fitting, key=fitting.__getitem__)]
        self._hopeless.add(job.needs)
        return None

    def notice_load_on(self, host: str) -> None:
        for wishes, fitting in self._fitting.items():
            self._weigh(wishes, [offer for offer in self._on_host[host] if offer.name in fitting])

    def _weigh(self, wishes: _Wishes, offers: Iterable[Offer]) -> None:
        fitting = self._fitting[wishes]
        for offer in offers:
            if self._load.shortfall(wishes.needs, offer):
                fitting.pop(offer.name, None)
            else:
                fitting[offer.name] = _drawbacks(wishes, offer, self._load)


_Rank = tuple[int, float, bool, float, str]


class Turns:
    """The lanes' heads in fair order. A lane gets another turn only if `advance` is called for its head.

    First come jobs whose patience is over, oldest first. Then the share with the fewest jobs running, then the
    one that has used least of late. Within a share, single jobs come before the rest of a group, and then the oldest.
    """

    def __init__(
        self,
        lanes: Iterable[Iterable[Job]],
        running: Mapping[str, int],
        usage: Mapping[str, float],
        passed_over: Mapping[str, int],
    ) -> None:
        self._running, self._usage, self._passed_over = running, usage, passed_over
        self._heads: list[tuple[_Rank, Job, Iterator[Job]]] = []
        for lane in lanes:
            self._lane = iter(lane)
            self.advance()

    def __iter__(self) -> Iterator[Job]:
        while self._heads:
            rank, job, self._lane = heapq.heappop(self._heads)
            if rank == self._rank(job):
                yield job
            else:  # another lane of its share has started a job since it was ranked
                heapq.heappush(self._heads, (self._rank(job), job, self._lane))

    def advance(self) -> None:
        if job := next(self._lane, None):
            heapq.heappush(self._heads, (self._rank(job), job, self._lane))

    def _rank(self, job: Job) -> _Rank:
        if self._passed_over.get(job.id, 0) >= PATIENCE:
            return -1, 0, False, job.submitted_at, job.id
        share = share_of(job)
        return self._running.get(share, 0), self._usage.get(share, 0), bool(job.index), job.submitted_at, job.id

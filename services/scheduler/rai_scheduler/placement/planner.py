"""Which waiting jobs start now, and where. A pure function: no I/O, no clock, and its inputs stay as they were."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from rai_scheduler.placement.fair_share import PATIENCE, FairShareQueue
from rai_scheduler.placement.gangs import Gang, nearest_gang
from rai_scheduler.placement.load import BACKED_UP, Allocation, Load, Offer
from rai_shared.models.images import own_name
from rai_shared.models.jobs import Job, Needs
from rai_shared.models.usage import QuotaHolder, is_subject_to_quota


class Start(NamedTuple):
    job: Job
    allocations: tuple[Allocation, ...]  # by node


class Plan(NamedTuple):
    starts: list[Start]
    passed_over: Counter[str]  # by job id: how many of these starts went ahead of it


def place(
    lanes: Iterable[Iterable[Job]],
    offers: Sequence[Offer],
    load: Load,
    usage: Mapping[str, float],
    passed_over: Mapping[str, int],
) -> Plan:
    """A lane is one owner's waiting jobs of equal needs, oldest first. Only as many are read as can start.

    A lane may also be of jobs that are pending in a pool. They take their turn for the fixed machines alone.
    """
    plan, load = Plan([], Counter()), load.copy()
    open_slots = sum(max(0, offer.machine.slots - load.slots[offer.name]) for offer in offers)
    if not open_slots:
        return plan
    fleet = _Fleet(offers, load)
    blocked: list[Job] = []
    held_for: set[Needs] = set()  # once for like jobs, or a line for one GPU would hold every slot beside it
    queue = FairShareQueue(lanes, load, usage, passed_over)
    for job in queue:
        if _is_at_its_owners_limit(job, load) or not fleet.able(job):
            continue
        if allocations := fleet.free_allocations(job):
            load.add(job, allocations)
            fleet.notice_load_on(allocations)
            plan.starts.append(Start(job, allocations))
            plan.passed_over.update(other.id for other in blocked if fleet.could_use(other, allocations))
            if not (open_slots := open_slots - len(allocations)):
                break
            queue.advance()
        elif passed_over.get(job.id, 0) < PATIENCE:
            blocked.append(job)
        elif job.needs not in held_for:
            # Set aside what it needs where that is closest to being free. Others may use the rest.
            held_for.add(job.needs)
            for allocation in (allocations := fleet.nearest_allocations(job)):
                load.reserve(job.needs, allocation)
            fleet.notice_load_on(allocations)
    return plan


def _is_at_its_owners_limit(job: Job, load: Load) -> bool:
    others = load.owners[job.owner] - job.is_pending  # a pending job is counted already
    is_charged = is_subject_to_quota(job) and not job.is_pending
    has_no_gpu_hours = is_charged and load.gpu_seconds_free.get(QuotaHolder.of(job), 1) <= 0
    return has_no_gpu_hours or bool(job.max_running and others >= job.max_running)


class _Demand(NamedTuple):
    """All of a job that bears on where it can go."""

    needs: Needs
    leaves_a_pool: bool

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(job.needs, job.is_pending)

    def is_met_by(self, offer: Offer) -> bool:
        return not (self.leaves_a_pool and offer.machine.pool) and offer.machine.could_run(self.needs)


class _Preferences(NamedTuple):
    """All of a job that bears on where it goes."""

    demand: _Demand
    image: str
    shunned: frozenset[str]  # executors that have failed it

    @classmethod
    def of(cls, job: Job) -> Self:
        image = own_name(job.work.namespace, job.work.image) if job.work.build else job.work.image
        return cls(_Demand.of(job), image, frozenset(each.executor for each in job.setbacks if not each.excuse))


_Penalties = tuple[bool, bool, bool, bool, int, float]


def _penalties(preferences: _Preferences, offer: Offer, load: Load) -> _Penalties:
    needs = preferences.demand.needs
    return (
        offer.name in preferences.shunned,
        bool(offer.machine.pool),  # which may keep it pending, or start a machine for it
        bool(offer.machine.gpus) and not needs.gpus,
        preferences.image not in offer.images,
        # Filling one machine's GPUs first leaves the others whole for large jobs.
        sum(load.gpus[gpu.uuid] == 0 for gpu in offer.machine.gpus) if needs.gpus else 0,
        load.slots[offer.name] / offer.machine.slots,
    )


class _Fleet:
    """The offers under a load that only grows. Each is weighed once for like jobs, and again if its host fills."""

    def __init__(self, offers: Sequence[Offer], load: Load) -> None:
        self._offers, self._load = {offer.name: offer for offer in offers}, load
        self._able: dict[_Demand, list[Offer]] = {}
        self._hopeless: set[_Demand] = set()
        self._fitting: dict[_Preferences, dict[str, _Penalties]] = {}  # then by executor
        self._on_host: defaultdict[str, list[Offer]] = defaultdict(list)
        for offer in offers:
            self._on_host[offer.machine.host].append(offer)

    def able(self, job: Job) -> list[Offer]:
        if (demand := _Demand.of(job)) not in self._able:
            self._able[demand] = list(filter(demand.is_met_by, self._offers.values()))
        return self._able[demand]

    def free_allocations(self, job: Job) -> tuple[Allocation, ...]:
        """For all of its nodes, or none."""
        if (demand := _Demand.of(job)) in self._hopeless:
            return ()
        if job.needs.nodes > 1:
            if (gang := self._gang(job)) and not gang.shortfall:
                return gang.allocations
        elif offer := self._best_for(job):
            return (self._load.allocation_for(job.needs, offer),)
        self._hopeless.add(demand)
        return ()

    def nearest_allocations(self, job: Job) -> tuple[Allocation, ...]:
        """None in a pool that is backed up, where holding a slot would not help it."""
        if job.needs.nodes > 1:
            return gang.allocations if (gang := self._gang(job)) and gang.shortfall < BACKED_UP else ()
        offer = min(self.able(job), key=lambda offer: self._load.shortfall(job.needs, offer))
        is_in_vain = self._load.is_backed_up(job.needs, offer.machine)
        return () if is_in_vain else (self._load.allocation_for(job.needs, offer),)

    def could_use(self, job: Job, allocations: Iterable[Allocation]) -> bool:
        demand, offers = _Demand.of(job), (self._offers[allocation.executor] for allocation in allocations)
        return any(demand.is_met_by(each) and not self._load.is_backed_up(job.needs, each.machine) for each in offers)

    def notice_load_on(self, allocations: Iterable[Allocation]) -> None:
        for allocation in allocations:
            for preferences, fitting in self._fitting.items():
                self._weigh(preferences, [offer for offer in self._on_host[allocation.host] if offer.name in fitting])

    def _gang(self, job: Job) -> Gang | None:
        return nearest_gang(job.needs, self.able(job), self._load, _Preferences.of(job).shunned)

    def _best_for(self, job: Job) -> Offer | None:
        """Of those that it fits now."""
        if (preferences := _Preferences.of(job)) not in self._fitting:
            self._fitting[preferences] = {}
            self._weigh(preferences, self.able(job))
        fitting = self._fitting[preferences]
        return self._offers[min(fitting, key=fitting.__getitem__)] if fitting else None

    def _weigh(self, preferences: _Preferences, offers: Iterable[Offer]) -> None:
        fitting = self._fitting[preferences]
        for offer in offers:
            if self._load.shortfall(preferences.demand.needs, offer):
                fitting.pop(offer.name, None)
            else:
                fitting[offer.name] = _penalties(preferences, offer, self._load)

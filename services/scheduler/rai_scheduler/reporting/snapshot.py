"""The snapshot: what each executor is doing, where each job stands in line, and why it waits. No I/O."""

from collections import Counter
from itertools import islice

from rai_scheduler.placement.fair_share import FairShareQueue
from rai_scheduler.placement.load import Load, Offer, shares_of
from rai_scheduler.state.active_jobs import ActiveJobs
from rai_scheduler.state.executors import ExecutorRegistry
from rai_shared.models.features import FIRST_FEATURES
from rai_shared.models.fleet import ExecutorRow, FleetSnapshot, Machine, WaitingRow, describe
from rai_shared.models.jobs import Needs
from rai_shared.models.usage import renewal_text
from rai_shared.units import counted, size_text

MAX_PLACES = 3000


def snapshot_of(active: ActiveJobs, registry: ExecutorRegistry, now: float) -> FleetSnapshot:
    load = registry.load(active, now)
    pending = Counter(placement.executor for job in active.pending.values() for placement in job.placements)
    executors = [
        ExecutorRow(
            name=name,
            machine=member.machine,
            status=registry.status(name, now),
            trouble=member.heartbeat.trouble if member.heartbeat else None,
            shared_images=member.heartbeat.shared_images if member.heartbeat else {},
            running=load.slots[name],
            pending=pending[name],
            busy_gpus=sum(load.gpus[gpu.uuid] > 0 for gpu in member.machine.gpus),
            seen_at=member.seen_at // 60 * 60,  # coarse, so that an idle fleet's snapshot does not change
        )
        for name, member in sorted(registry.members.items())
    ]
    waiting = [
        WaitingRow(needs=needs, jobs=jobs, reason=_reason(needs, executors, load))
        for needs, jobs in active.waiting().items()
    ]
    held = tuple(
        (str(holder), _why_held(active.gpu_seconds_unused[holder], now))
        for holder, free in sorted(load.gpu_seconds_free.items())
        if free <= 0
    )
    return FleetSnapshot(executors=tuple(executors), waiting=tuple(waiting), places=_places(active, load), held=held)


def _why_held(unused: float, now: float) -> str:
    if unused > 0:
        return "its owner's running jobs could use up the week's GPU-hours, if they run to their time limits"
    return f"its owner's GPU-hours for the week are used up, until {renewal_text(now)}"


def _places(active: ActiveJobs, load: Load) -> dict[str, int]:
    """The order in which jobs would start if nothing changed, among those that want like machines."""
    foreseen = Load(shares=load.shares.copy(), weights=load.weights)
    lengths: Counter[object] = Counter()
    places = {}
    queue = FairShareQueue(active.lanes(), foreseen, active.usage, active.passed_over)
    for job in islice(queue, MAX_PLACES):
        line = job.needs.architecture, bool(job.needs.gpus), job.needs.queue
        lengths[line] += 1
        places[job.id] = lengths[line]
        foreseen.shares.update(shares_of(job))
        queue.advance()
    return places


def _reason(needs: Needs, executors: list[ExecutorRow], load: Load) -> str:
    able = [row for row in executors if row.status != "gone" and row.machine.could_run(needs)]
    ready = [row for row in able if row.status == "ready"]
    if not able:
        usual = [name for name in FIRST_FEATURES if all(name in row.machine.features for row in executors)]
        return f"waiting for a machine with {describe(needs, unsaid=usual)} to join"
    if not ready:
        return f"every machine that could run it is {' or '.join(sorted({row.status for row in able}))}"
    shortages = [_pool_shortage(needs, row, load) for row in ready if row.machine.pool]
    if fixed := [row for row in ready if not row.machine.pool]:
        shortages.insert(0, _shortage(needs, fixed, load))
    if all(shortages):
        return ", and ".join(dict.fromkeys(filter(None, shortages)))
    return "its owner is at the limit of running jobs, or the free slots are held for a larger job"


def _pool_shortage(needs: Needs, row: ExecutorRow, load: Load) -> str | None:
    machine = row.machine
    assert machine.pool
    pool = f"the {machine.pool.title}"
    if load.is_backed_up(needs, machine):
        if needs.nodes > 1:
            return f"{pool} has yet to start another job of several nodes"
        return f"{pool} has yet to start {counted(load.pending_jobs[machine.host, needs], 'job')} like it"
    if row.running + needs.nodes > machine.slots:
        return f"{pool} has {row.running} of its {counted(machine.slots, 'slot')} in use"
    return None


def _shortage(needs: Needs, ready: list[ExecutorRow], load: Load) -> str | None:
    machines = [row.machine for row in ready]
    if needs.nodes > 1:
        return f"its {needs.nodes} nodes must all be free at once, on machines that can share a network"
    if needs.exclusive:
        return "it needs a machine to itself"
    if all(machine.host in load.exclusive for machine in machines):
        return "another job has the whole machine"
    if shortage := _gpu_shortage(needs, machines, load):
        return shortage
    if all(row.running >= row.machine.slots for row in ready):
        return _all_busy(sum(machine.slots for machine in machines), needs, "slot")
    if all(load.shortfall(needs, Offer(row.name, row.machine)) for row in ready):
        wanted = [(needs.cores, counted(needs.cores, "core")), (needs.memory, f"{size_text(needs.memory)} of memory")]
        return f"no machine has {' and '.join(text for count, text in wanted if count) or 'a slot and the GPUs'} free"
    return None


def _gpu_shortage(needs: Needs, machines: list[Machine], load: Load) -> str | None:
    if not needs.gpus:
        return None
    suitable = [[gpu.uuid for gpu in machine.gpus if gpu.suits(needs)] for machine in machines]
    most_free = max(
        sum(load.gpus[uuid] < machine.jobs_per_gpu for uuid in uuids)
        for machine, uuids in zip(machines, suitable, strict=True)
    )
    if most_free == 0:
        return _all_busy(len(set().union(*suitable)), needs, "GPU")
    return f"no machine has {counted(needs.gpus, 'GPU')} free" if most_free < needs.gpus else None


def _all_busy(count: int, needs: Needs, thing: str) -> str:
    kind = f"{needs.architecture} {thing}" if needs.architecture else thing
    return f"the one {kind} is busy" if count == 1 else f"all {count} {kind}s are busy"

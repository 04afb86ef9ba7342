"""The executors that the scheduler knows, and whether each can be trusted with a job. No I/O."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from rai_scheduler.placement.load import Allocation, Load, Offer
from rai_scheduler.state.active_jobs import ActiveJobs
from rai_scheduler.state.reports import attempt_of, why_pending
from rai_shared.models.fleet import FleetSnapshot, Machine, Status
from rai_shared.models.jobs import Job, Placement
from rai_shared.models.messages import AttemptId, Heartbeat, Report, heartbeat_interval
from rai_shared.units import DAY

# For so long, a machine that has left still counts as one that could run a job.
REMEMBERED_FOR = 3 * DAY


@dataclass
class KnownExecutor:
    machine: Machine
    seen_at: float
    heartbeat: Heartbeat | None = None  # None if it was seen only by an earlier scheduler

    @cached_property
    def reports(self) -> dict[AttemptId, Report]:
        return {report.attempt: report for report in self.heartbeat.reports} if self.heartbeat else {}


class ExecutorRegistry:
    def __init__(self, snapshot: FleetSnapshot, lease: float, now: float) -> None:
        self.members = {row.name: KnownExecutor(row.machine, row.seen_at) for row in snapshot.executors}
        self.draining: set[str] = set()
        self._stopped: dict[str, str] = {}  # by executor: the last boot that said that it was gone
        self._silent_after = 1 + 2 * heartbeat_interval(lease)
        # The margin lets the executor, which counts from when it sent its heartbeat, stop its jobs first.
        self._gone_after = lease + 2 * heartbeat_interval(lease)
        self._listening_since = now

    def listen_anew(self, now: float) -> None:
        """Gives every executor one whole lease from now."""
        self._listening_since = now

    def hear(self, heartbeat: Heartbeat, now: float) -> bool:
        """False for a heartbeat that a later one has overtaken."""
        if heartbeat.status == "gone":
            self._stopped[heartbeat.executor] = heartbeat.boot
        member = self.members.get(heartbeat.executor)
        if member and (last := member.heartbeat):
            if last.boot == heartbeat.boot and heartbeat.clock <= last.clock:
                return False
            # A boot that seems older is a straggler, unless the newer one is gone: clocks do get set back.
            if heartbeat.booted_at < last.booted_at and self.status(heartbeat.executor, now) != "gone":
                return False
        self.members[heartbeat.executor] = KnownExecutor(heartbeat.machine, now, heartbeat)
        return True

    def is_routine(self, heartbeat: Heartbeat) -> bool:
        """Whether it says only what the last one did."""
        last = member.heartbeat if (member := self.members.get(heartbeat.executor)) else None
        return last is not None and last.but(clock=heartbeat.clock) == heartbeat

    def status(self, name: str, now: float) -> Status:
        member = self.members[name]
        if self._lease_is_over(name, now) or (member.heartbeat and member.heartbeat.status == "gone"):
            return "gone"
        if not member.heartbeat or now - member.seen_at > self._silent_after:
            return "silent"
        return "draining" if name in self.draining else member.heartbeat.status

    def loss(self, placement: Placement, now: float) -> str | None:
        """Why the attempt that was placed so can no longer be running, if it cannot."""
        member = self.members.get(placement.executor)
        if member and member.heartbeat and member.heartbeat.boot != placement.boot:
            return f"executor {placement.executor} restarted"
        if member and member.heartbeat and member.heartbeat.status == "gone":
            return f"executor {placement.executor} was stopped"
        if self._lease_is_over(placement.executor, now):
            return f"executor {placement.executor} stopped answering"
        return None

    def heir_to(self, job: Job) -> str | None:
        """The new boot that takes the job over, if there is one. A pool's sandboxes outlive their executor."""
        placement, *other_nodes = job.placements
        heartbeat = member.heartbeat if (member := self.members.get(placement.executor)) else None
        if not heartbeat or heartbeat.boot == placement.boot or other_nodes or job.work.nodes:
            return None
        is_the_same_pool = placement.pooled and heartbeat.machine.pool and heartbeat.machine.host == placement.host
        was_stopped = heartbeat.status == "gone" or self._stopped.get(placement.executor) == placement.boot
        return heartbeat.boot if is_the_same_pool and not was_stopped else None

    def reports_on(self, job: Job) -> list[Report]:
        """The latest from each of its nodes."""
        members = (self.members.get(placement.executor) for placement in job.placements)
        reports = (each.reports.get(attempt_of(job, node)) for node, each in enumerate(members) if each)
        return list(filter(None, reports))

    def why_pending(self, job: Job) -> str | None:
        """By its executor's latest heartbeat."""
        member = self.members.get(job.placements[0].executor)
        return why_pending(job, member.reports if member else {})

    def offers(self, now: float) -> list[Offer]:
        return [
            Offer(name, member.machine, member.heartbeat.images)
            for name, member in self.members.items()
            if member.heartbeat and self.status(name, now) == "ready"
        ]

    def load(self, active: ActiveJobs, now: float) -> Load:
        """Counted afresh from the running jobs, so that no capacity can leak."""
        load = Load()
        for job in {job.id: job for jobs in active.running.values() for job in jobs.values()}.values():
            load.add(job, [Allocation(each.executor, each.host, each.gpus, each.pooled) for each in job.placements])
        load.gpu_seconds_free, load.weights = active.gpu_seconds_free(), active.weights
        for name, member in self.members.items():
            # A container holds its GPU until it is gone, which may be after its job has ended or moved.
            if member.heartbeat and member.heartbeat.busy_gpus and self.status(name, now) != "gone":
                for uuid, holders in Counter(member.heartbeat.busy_gpus).items():
                    load.gpus[uuid] = max(load.gpus[uuid], holders)
        return load

    def forget_the_long_gone(self, now: float) -> None:
        self.members = {name: member for name, member in self.members.items() if now - member.seen_at < REMEMBERED_FOR}
        self._stopped = {name: boot for name, boot in self._stopped.items() if name in self.members}

    def _lease_is_over(self, name: str, now: float) -> bool:
        # A scheduler that has just started waits one whole lease.
        seen_at = self.members[name].seen_at if name in self.members else 0
        return now - max(seen_at, self._listening_since) > self._gone_after

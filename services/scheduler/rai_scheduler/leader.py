"""One scheduler's time in charge: rounds that turn messages into recorded changes, and those into orders."""

import asyncio
import time
from collections.abc import Callable, Container, Iterable, Iterator, Set
from functools import partial
from typing import Self

import structlog

from rai_scheduler.orders import OrderBuilder
from rai_scheduler.placement.load import Allocation
from rai_scheduler.placement.planner import place
from rai_scheduler.quotas import GpuQuotas
from rai_scheduler.reporting import metrics, samples
from rai_scheduler.reporting.owners import OwnerNews
from rai_scheduler.reporting.snapshot import snapshot_of
from rai_scheduler.state import lifecycle
from rai_scheduler.state.active_jobs import ActiveJobs
from rai_scheduler.state.dependencies import ParentKey, failure_of
from rai_scheduler.state.executors import ExecutorRegistry
from rai_scheduler.state.reports import outcome_of
from rai_shared.bus import Bus
from rai_shared.crypto.links import Signer
from rai_shared.handover import handover_for
from rai_shared.models.features import Feature
from rai_shared.models.fleet import FleetSnapshot
from rai_shared.models.jobs import Job, Outcome, Placement, State
from rai_shared.models.messages import AttemptId, FleetChanged, ForScheduler, Heartbeat, JobChanged, JobsChanged, Orders
from rai_shared.settings import Settings
from rai_shared.store import Store

log = structlog.get_logger()

_SHORTEST_ABSENCE = 3  # seconds; rounds come at least once a second
_JOBS_IN_A_MESSAGE = 10_000

Change = tuple[Job, Callable[[Job], Job | None]]


class SchedulerLoop:
    """Rounds never overlap. If the store fails, the loop ends, and the next one reads everything anew."""

    def __init__(self, settings: Settings, store: Store, bus: Bus, signer: Signer, snapshot: FleetSnapshot) -> None:
        self._settings, self._store, self._bus = settings, store, bus
        self._orders = OrderBuilder(settings, signer)
        self._jobs, self._quotas = ActiveJobs(), GpuQuotas(settings, store)
        self._executors = ExecutorRegistry(snapshot, settings.lease, time.time())
        self._snapshot, self._sampler = snapshot, samples.Sampler()
        self._owner_news = OwnerNews(time.time())
        self._reconciled_at = self._last_round_at = time.time()
        self._reread_at = time.time() + settings.lease
        self._changed: set[str] = set()  # jobs that gateways have yet to be told of
        self._owed_orders: set[str] = set()  # executors

    @classmethod
    async def begin(cls, settings: Settings, store: Store, bus: Bus, signer: Signer) -> Self:
        jobs = await store.jobs.live()  # first, since executors' leases run from when the loop is made
        loop = cls(settings, store, bus, signer, await store.deployment.snapshot())
        for job in sorted(jobs, key=lambda job: job.in_line_since):
            loop._jobs.note(job)
        return loop

    async def round(self, messages: list[ForScheduler], reconcile: bool) -> None:
        # Losses are judged as of now. Should the round stall, what we have not heard meanwhile proves nothing.
        now = time.time()
        self._notice_absence(now)
        heartbeats = [message for message in messages if isinstance(message, Heartbeat)]
        newcomers = any(self._is_newcomer(heartbeat) for heartbeat in heartbeats)
        routine = sum(map(self._executors.is_routine, heartbeats)) == len(messages)
        heard = {beat.executor: beat for beat in heartbeats if self._executors.hear(beat, now)}
        self._owed_orders.update(heard)
        self._owed_orders.update(self._peers_of(heard.values()))

        await self._read(messages, heard.values(), reconcile)
        if reconcile:
            self._jobs.weights = {course.name: course.share for course in await self._store.courses.find()}
        executors = set(self._jobs.running) if reconcile else {beat.executor for beat in heartbeats}
        await self._record(self._adoptions(executors))
        await self._record(self._endings(executors, heartbeats, now))
        await self._record(self._news_of_pending(executors, now))
        await self._record(self._withdrawals(reconcile, time.time()))
        if reconcile or self._changed or not routine:  # a large fleet sends hundreds of idle heartbeats a second
            await self._unblock_children()
            await self._record(self._handovers(time.time()))
            await self._apply_quotas(time.time())
            await self._record(self._starts(time.time()))
        if reconcile or newcomers:  # a gateway must know of a machine before that machine calls itself ready
            await self._post_snapshot()
        await self._tell()

    def _notice_absence(self, now: float) -> None:
        """After a freeze or a jump of the clock. The heartbeats may have gone to another scheduler meanwhile."""
        if now - self._last_round_at > max(self._settings.lease / 2, _SHORTEST_ABSENCE):
            self._executors.listen_anew(now)
            self._reread_at = now
        self._last_round_at = now

    def _is_newcomer(self, heartbeat: Heartbeat) -> bool:
        member = self._executors.members.get(heartbeat.executor)
        return not (member and member.heartbeat and member.heartbeat.boot == heartbeat.boot)

    def _peers_of(self, heard: Iterable[Heartbeat]) -> Iterator[str]:
        """The nodes of a job keep in step by hearing each other's reports."""
        for report in (report for beat in heard for report in beat.reports if report.progress):
            if job := self._jobs.jobs.get(report.attempt.job):
                yield from (placement.executor for placement in job.placements)

    async def _read(self, messages: list[ForScheduler], heard: Iterable[Heartbeat], reconcile: bool) -> None:
        wanted = {message.job for message in messages if isinstance(message, JobChanged)}
        wanted.update(job for message in messages if isinstance(message, JobsChanged) for job in message.jobs)
        # No executor is told to drop an attempt on our memory alone: another scheduler may have started it.
        wanted.update(
            report.attempt.job for beat in heard for report in beat.reports if not self._current(report.attempt)
        )
        jobs = await self._store.jobs.get_many(wanted)
        if reconcile:
            jobs += await self._store.jobs.take_unread()
            if time.time() >= self._reread_at:
                jobs += await self._reread()
            self._orders.shared_images = await self._store.shared_images.find()
            self._executors.draining = await self._store.draining()
            now = time.time()
            self._executors.forget_the_long_gone(now)
            self._jobs.fade_usage(now - self._reconciled_at)
            self._reconciled_at = now
        for job in sorted(jobs, key=lambda job: job.in_line_since):
            self._jobs.note(job)
            if job.cancel_requested and job.state is State.RUNNING:
                self._owed_orders.update(placement.executor for placement in job.placements)

    async def _reread(self) -> list[Job]:
        """An earlier leader's last writes may land after this one began, and it may have taken jobs' unread flags."""
        live = await self._store.jobs.live_revisions()
        known = {job.id: job.revision for job in self._jobs.jobs.values()}
        self._reread_at = time.time() + self._settings.lease
        return await self._read_again({job_id for job_id, _ in live.items() ^ known.items()})

    async def _read_again(self, job_ids: Set[str]) -> list[Job]:
        jobs = await self._store.jobs.get_many(job_ids)
        self._jobs.forget(job_ids - {job.id for job in jobs})
        return jobs

    def _adoptions(self, executors: Iterable[str]) -> Iterator[Change]:
        for executor in executors:
            for job in self._jobs.running[executor].values():
                if boot := self._executors.heir_to(job):
                    yield job, partial(lifecycle.adopt, attempt=job.attempt, boot=boot)

    def _endings(self, executors: Iterable[str], heartbeats: list[Heartbeat], now: float) -> Iterator[Change]:
        # An outcome stays true, even in a heartbeat that a later one or a restart has overtaken.
        outcomes = {report.attempt: report.outcome for beat in heartbeats for report in beat.reports if report.outcome}
        ended = {attempt.job for attempt in outcomes}
        for executor in executors:
            for job in self._jobs.running[executor].values():
                reported = outcome_of(job, outcomes) if job.id in ended else None
                if outcome := reported or self._loss(job, executor, now):
                    yield job, partial(lifecycle.finish, attempt=job.attempt, outcome=outcome, now=now)

    def _loss(self, job: Job, executor: str, now: float) -> Outcome | None:
        for placement in job.placements:
            if placement.executor == executor and (loss := self._executors.loss(placement, now)):
                return Outcome(state=State.ERROR, reason=loss)
        return None

    def _news_of_pending(self, executors: Container[str], now: float) -> Iterator[Change]:
        for job in self._jobs.pending.values():
            if job.placements[0].executor not in executors:
                continue
            if (reason := self._executors.why_pending(job)) is None:
                yield job, partial(lifecycle.leave_pending, attempt=job.attempt, now=now)
            else:
                yield job, partial(lifecycle.hold_up, attempt=job.attempt, reason=reason, now=now)

    def _withdrawals(self, reconcile: bool, now: float) -> Iterator[Change]:
        for job_id in self._jobs.to_withdraw:
            yield self._jobs.jobs[job_id], partial(lifecycle.withdraw, now=now)
        max_wait = self._settings.max_wait
        for job in self._jobs.overdue(max_wait, now) if reconcile else ():
            self._owed_orders.update(placement.executor for placement in job.placements)
            yield job, partial(lifecycle.give_up, max_wait=max_wait, now=now, is_held=self._jobs.is_held(job))
        for job in self._jobs.dependencies.overdue(now) if reconcile else ():
            yield job, partial(lifecycle.give_up_on_parents, now=now)

    async def _unblock_children(self) -> None:
        dependencies = self._jobs.dependencies
        for parent in dependencies.seemingly_ended():
            states = await self._states_of(parent)
            if all(state.is_final for state in states):
                change = partial(lifecycle.unblock, parent_id=parent.id, failure=failure_of(states), now=time.time())
                await self._record((child, change) for child in dependencies.children_of(parent))

    async def _states_of(self, parent: ParentKey) -> list[State]:
        if isinstance(parent.id, str):
            return [job.state for job in await self._store.jobs.get_many([parent.id])]
        group = await self._store.groups.get(owner=parent.owner, number=parent.id)
        return [member.state for member in await self._store.jobs.members_of(group)] if group else []

    def _handovers(self, now: float) -> Iterator[Change]:
        if not (lanes := list(self._jobs.lanes_needing(Feature.SETUP))):
            return
        machines = [offer.machine for offer in self._executors.offers(now)]
        self._orders.shares_setups = len({each.host for each in machines if Feature.SETUP in each.features}) > 1
        for needs, lane in lanes:
            if handover := handover_for(needs, machines):
                yield from ((job, partial(lifecycle.arrange, handover=handover)) for job in lane if not job.handover)

    async def _apply_quotas(self, now: float) -> None:
        self._jobs.gpu_seconds_unused = await self._quotas.seconds_left(self._jobs.waiting_for_gpus(), now)

    def _starts(self, now: float) -> Iterator[Change]:
        active, registry = self._jobs, self._executors
        held_up = ([job] for job in active.held_up(now))
        if not (lanes := [*active.lanes(), *held_up]):
            return
        plan = place(lanes, registry.offers(now), registry.load(active, now), active.usage, active.passed_over)
        active.passed_over.update(plan.passed_over)
        for job, allocations in plan.starts:
            placements = tuple(map(self._placement, allocations))
            self._owed_orders.update(placement.executor for placement in (*job.placements, *placements))
            transition = lifecycle.move if job.is_pending else lifecycle.start
            yield job, partial(transition, attempt=job.attempt, placements=placements, now=now)

    def _placement(self, allocation: Allocation) -> Placement:
        heartbeat = self._executors.members[allocation.executor].heartbeat
        assert heartbeat, "only executors that were heard make offers"
        return Placement(boot=heartbeat.boot, **allocation._asdict())

    async def _record(self, changes: Iterable[Change]) -> None:
        changes = list(changes)
        transitions = {job.id: transition for job, transition in changes}
        jobs = [job for job, _ in changes]
        while changed := {job.id: new for job in jobs if (new := transitions[job.id](job))}:
            self._changed.update(changed)
            earlier = {job.id: job for job in jobs}
            for written in await self._store.jobs.advance(list(changed.values())):
                del changed[written.id]
                self._jobs.note(written)
                self._quotas.note_change(earlier[written.id], written)
                _observe(earlier[written.id], written)
                if written.started_at and not earlier[written.id].started_at:
                    metrics.WAIT.observe(wait := written.started_at - written.in_line_since)
                    self._sampler.note_wait(wait)
            jobs = await self._read_again(changed.keys())  # someone else has written these, most likely a cancel
            for job in jobs:
                self._jobs.note(job)

    async def _post_snapshot(self) -> None:
        now = time.time()
        snapshot = self._owner_news.added_to(snapshot_of(self._jobs, self._executors, now), self._jobs, now)
        metrics.show(snapshot)
        if snapshot != self._snapshot:
            await self._store.deployment.post_snapshot(snapshot)
            self._snapshot = snapshot
            await self._bus.tell_gateways(FleetChanged())
        if sample := self._sampler.take(snapshot, self._jobs, time.time()):
            await self._store.samples.put(sample)
            await self._store.samples.delete_before(sample.at - samples.KEPT_FOR)

    async def _tell(self) -> None:
        members = (self._executors.members.get(name) for name in self._owed_orders)
        heartbeats = [member.heartbeat for member in members if member and member.heartbeat]
        sending = [self._bus.tell_executor(beat.boot, self._orders_for(beat)) for beat in heartbeats]
        changed = tuple(self._changed)
        for start in range(0, len(changed), _JOBS_IN_A_MESSAGE):
            sending.append(self._bus.tell_gateways(JobsChanged(jobs=changed[start : start + _JOBS_IN_A_MESSAGE])))
        self._owed_orders, self._changed = set(), set()
        await asyncio.gather(*sending)

    def _orders_for(self, heartbeat: Heartbeat) -> Orders:
        running = self._jobs.running[heartbeat.executor].values()
        peers = (report for job in running if job.work.nodes for report in self._executors.reports_on(job))
        return self._orders.orders_for(heartbeat, running, peers)

    def _current(self, attempt: AttemptId) -> bool:
        job = self._jobs.jobs.get(attempt.job)
        return job is not None and job.is_running(attempt.number)


def _observe(before: Job, job: Job) -> None:
    if job.outcome:
        metrics.ENDED.labels(job.state).inc()
        log.info("job ended", job=job.id, state=job.state, reason=job.outcome.reason)
    elif before.is_blocked:
        log.info("parent ended", job=job.id, remaining=len(job.after))
    elif job.handover != before.handover:
        log.info("setup's handover arranged" if job.is_handing_over else "setup handed over", job=job.id)
    elif job.state is State.QUEUED:
        metrics.RETRIED.inc()
        log.warning("job queued again", job=job.id, attempt=job.attempt, reason=job.setbacks[-1].reason)
    elif not before.is_running(job.attempt):
        log.info("job placed", job=job.id, attempt=job.attempt, executor=job.placements[0].executor)
    elif job.placements != before.placements:
        log.info("job adopted", job=job.id, attempt=job.attempt, executor=job.placements[0].executor)

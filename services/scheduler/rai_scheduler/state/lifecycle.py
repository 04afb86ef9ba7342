"""Every change of a job's state, as pure functions. None means that the change no longer applies."""

from rai_shared.handover import needs_to_give, needs_to_take
from rai_shared.models.fleet import describe
from rai_shared.models.jobs import (
    MAX_ATTEMPTS,
    MAX_BLOCKED,
    MAX_EVICTIONS,
    FailedAttempt,
    Handover,
    Holdup,
    Job,
    Outcome,
    Phase,
    Placement,
    State,
)
from rai_shared.units import duration_text

_EXITED = State.SUCCEEDED, State.FAILED


def start(job: Job, attempt: int, placements: tuple[Placement, ...], now: float) -> Job | None:
    if job.state is not State.QUEUED or job.attempt != attempt or job.cancel_requested or job.after:
        return None
    if placements[0].pooled:
        return job.but(state=State.RUNNING, phase=Phase.PENDING, placements=placements)
    return job.but(state=State.RUNNING, phase=Phase.RUNNING, placements=placements, started_at=now)


def arrange(job: Job, handover: Handover) -> Job | None:
    """Its next attempt only gets the image of its setup ready."""
    if job.state is not State.QUEUED or job.needs != handover.needs:
        return None
    return job.but(handover=handover, needs=needs_to_give(handover))


def hold_up(job: Job, attempt: int, reason: str, now: float) -> Job | None:
    """Without a reason, nothing holds it up any more: it is about to start."""
    if not (job.is_running(attempt) and job.is_pending):
        return None
    holdup = Holdup(reason=reason, since=job.holdup.since if job.holdup else now) if reason else None
    return job.but(holdup=holdup) if holdup != job.holdup else None


def leave_pending(job: Job, attempt: int, now: float) -> Job | None:
    if not (job.is_running(attempt) and job.is_pending):
        return None
    return job.but(phase=Phase.RUNNING, holdup=None, started_at=now)


def move(job: Job, attempt: int, placements: tuple[Placement, ...], now: float) -> Job | None:
    """Out of a pool, to the queue and on to these places in one write, so that it cannot land in the pool again."""
    if not (job.is_running(attempt) and job.holdup):
        return None
    reason = f"a machine came free while it was pending ({job.holdup.reason})"
    setback = FailedAttempt(executor=job.placements[0].executor, reason=reason, excuse="held up")
    return start(_next_attempt(job, setback), attempt + 1, placements, now)


def adopt(job: Job, attempt: int, boot: str) -> Job | None:
    if not job.is_running(attempt) or job.placements[0].boot == boot:
        return None
    return job.but(placements=tuple(placement.but(boot=boot, adopted=True) for placement in job.placements))


def finish(job: Job, attempt: int, outcome: Outcome, now: float) -> Job | None:
    """Ends the job, or queues it again: if the fault was ours, or if its owner asked for retries."""
    if not job.is_running(attempt):
        return None
    if job.handover and outcome.handed_over:
        return _handed_over(job, job.handover.but(image=outcome.handed_over), outcome, now)
    if job.is_pending and outcome.run_seconds is not None:  # it began and ended between two heartbeats
        job = job.but(started_at=max(now - outcome.run_seconds, job.submitted_at))
    is_our_fault = outcome.state is State.ERROR
    setback = FailedAttempt(
        executor=job.placements[0].executor,
        reason=outcome.reason,
        is_our_fault=is_our_fault,
        excuse="evicted" if is_our_fault and outcome.evicted else None,
        seconds=now - job.started_at if job.started_at else 0,
        ended_at=now,
    )
    earlier = sum((each.is_our_fault, each.excuse) == (is_our_fault, setback.excuse) for each in job.setbacks)
    if not is_our_fault:
        has_exited_badly = outcome.state in _EXITED and outcome.exit_code not in (None, job.success_code)
        if not has_exited_badly or earlier >= job.retries or job.cancel_requested:
            return _ended(job, outcome, now)
    elif job.cancel_requested:
        return _ended(job, outcome.but(state=State.CANCELLED, reason="it was cancelled"), now)
    elif earlier + 1 >= (MAX_EVICTIONS if outcome.evicted else MAX_ATTEMPTS):
        return _ended(job, outcome.but(reason=f"{outcome.reason}; gave up after {attempt} attempts"), now)
    return _next_attempt(job, setback)


def unblock(job: Job, parent_id: str | int, failure: str | None, now: float) -> Job | None:
    """One of its parents has ended. With a `failure`, that has not succeeded."""
    parent = next((each for each in job.after if each.id == parent_id), None)
    if not (job.is_blocked and parent):
        return None
    if failure and parent.must_succeed:
        return _ended_unrun(job, f"it waited for {parent}, which {failure}", now)
    others = tuple(each for each in job.after if each is not parent)
    return job.but(after=others, unblocked_at=None if others else now)


def give_up_on_parents(job: Job, now: float) -> Job | None:
    if not job.is_blocked:
        return None
    return _ended_unrun(job, f"it waited for {job.after[0]}, which did not end in {duration_text(MAX_BLOCKED)}", now)


def withdraw(job: Job, now: float) -> Job | None:
    if job.state is not State.QUEUED:
        return None
    return _ended_unrun(job, "it was cancelled while it waited", now)


def give_up(job: Job, max_wait: float, now: float, *, is_held: bool = False) -> Job | None:
    if not (job.state is State.QUEUED or job.is_pending) or job.cancel_requested:
        return None
    reason = f"no machine with {describe(job.needs)} came free in {duration_text(max_wait)}"
    if is_held:
        reason = f"its owner's GPU-hours did not let it start in {duration_text(max_wait)}"
    if job.holdup:
        reason += f" ({job.holdup.reason})"
    return _ended(job, Outcome(state=State.ERROR, reason=reason, chunks=None if job.is_pending else 0), now)


def _handed_over(job: Job, handover: Handover, outcome: Outcome, now: float) -> Job:
    if job.cancel_requested:
        return _ended(job, outcome.but(state=State.CANCELLED, reason="it was cancelled", exit_code=None), now)
    executor = job.placements[0].executor
    setback = FailedAttempt(executor=executor, reason=f"{executor} has its setup's image ready", excuse="held up")
    return _next_attempt(job.but(handover=handover, needs=needs_to_take(handover)), setback)


def _next_attempt(job: Job, setback: FailedAttempt) -> Job:
    return job.queued_again().but(attempt=job.attempt + 1, setbacks=(*job.setbacks, setback))


def _ended_unrun(job: Job, reason: str, now: float) -> Job:
    return _ended(job, Outcome(state=State.CANCELLED, reason=reason, chunks=0), now)


def _ended(job: Job, outcome: Outcome, now: float) -> Job:
    if job.handover:  # what is made from this job, such as another try, starts from its own needs
        job = job.but(needs=job.handover.needs, handover=None)
    if job.work.autograder:
        job = job.but(work=job.work.but(autograder=job.work.autograder.but(metadata="")))
    return job.but(state=outcome.state, phase=None, holdup=None, outcome=outcome, ended_at=now, sealed_secrets=())

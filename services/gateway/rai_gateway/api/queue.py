"""How the scheduler's snapshot looks in the API. No I/O."""

from rai_gateway.api import responses
from rai_shared.models.fleet import FleetSnapshot, describe


def queue_in(snapshot: FleetSnapshot) -> responses.Queue:
    executors = [
        responses.Executor(**dict(row), **dict(row.machine), summary=str(row.machine))
        for row in snapshot.executors
        if row.status != "gone"
    ]
    return responses.Queue(executors=executors, **dict(summary_of(snapshot)))


def summary_of(snapshot: FleetSnapshot) -> responses.QueueSummary:
    working = [row for row in snapshot.executors if row.status in ("ready", "draining")]
    return responses.QueueSummary(
        waiting=[
            responses.Waiting(needs=describe(row.needs), jobs=row.jobs, reason=row.reason) for row in snapshot.waiting
        ],
        totals=responses.Totals(
            waiting=sum(row.jobs for row in snapshot.waiting),
            pending=sum(row.pending for row in snapshot.executors if row.status != "gone"),
            machines=len(working),
            slots=sum(row.machine.slots for row in working),
            running=sum(row.running for row in working),
            gpus=sum(len(row.machine.gpus) for row in working),
            busy_gpus=sum(row.busy_gpus for row in working),
        ),
    )

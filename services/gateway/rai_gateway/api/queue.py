"""How the scheduler's snapshot looks in the API. No I/O."""

from rai_gateway.api import responses
from rai_gateway.api.responses.fleet import Capacity
from rai_shared.models.fleet import FleetSnapshot, Status, describe


def queue_in(snapshot: FleetSnapshot, *, tells_trouble: bool) -> responses.Queue:
    hidden = {} if tells_trouble else {"trouble": None}  # it may name the machine's own folders and addresses
    executors = [
        responses.Executor(**dict(row) | hidden, **dict(row.machine), summary=str(row.machine))
        for row in snapshot.executors
        if row.status != "gone"
    ]
    return responses.Queue(executors=executors, **dict(summary_of(snapshot)))


def summary_of(snapshot: FleetSnapshot) -> responses.QueueSummary:
    return responses.QueueSummary(
        waiting=[
            responses.Waiting(needs=describe(row.needs), jobs=row.jobs, reason=row.reason) for row in snapshot.waiting
        ],
        totals=responses.Totals(
            waiting=sum(row.jobs for row in snapshot.waiting),
            pending=sum(row.pending for row in snapshot.executors if row.status != "gone"),
            ready=_capacity_of(snapshot, "ready"),
            **dict(_capacity_of(snapshot, "ready", "draining")),
        ),
    )


def _capacity_of(snapshot: FleetSnapshot, *statuses: Status) -> Capacity:
    rows = [row for row in snapshot.executors if row.status in statuses]
    return Capacity(
        machines=len(rows),
        slots=sum(row.machine.slots for row in rows),
        running=sum(row.running for row in rows),
        gpus=sum(len(row.machine.gpus) for row in rows),
        busy_gpus=sum(row.busy_gpus for row in rows),
    )

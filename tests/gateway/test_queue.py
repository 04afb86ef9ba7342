"""How the fleet looks in the API."""

from rai_gateway.api.queue import queue_in
from rai_shared.models.fleet import ExecutorRow, FleetSnapshot
from tests.harness import records


def test_only_ready_machines_count_as_ready_and_only_staff_learn_why_one_is_sick():
    troubles = {"ready": None, "draining": None, "sick": "/var/lib/rai is full"}
    rows = [
        ExecutorRow(name=status, machine=records.machine(), status=status, trouble=trouble, running=1, seen_at=0)
        for status, trouble in troubles.items()
    ]
    told, untold = (queue_in(FleetSnapshot(executors=rows), tells_trouble=each) for each in (True, False))
    assert {row.status: row.trouble for row in told.executors} == troubles
    assert {row.trouble for row in untold.executors} == {None}
    assert [(each.machines, each.slots, each.running) for each in (told.totals, told.totals.ready)] == [
        (2, 8, 2),
        (1, 4, 1),
    ]

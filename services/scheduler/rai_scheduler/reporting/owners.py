"""Whose jobs have changed and whose wait, so that no gateway need ask the store for each open page. No I/O."""

from rai_scheduler.state.active_jobs import ActiveJobs
from rai_shared.models.fleet import FleetSnapshot
from rai_shared.units import MINUTE

_REMEMBERED_FOR = MINUTE  # gateways read the snapshot each second


class OwnerNews:
    def __init__(self, now: float) -> None:
        self._since = now
        self._changed_at: dict[str, float] = {}

    def added_to(self, snapshot: FleetSnapshot, active: ActiveJobs, now: float) -> FleetSnapshot:
        recent = {owner: at for owner, at in self._changed_at.items() if now - at < _REMEMBERED_FOR}
        self._changed_at = recent | dict.fromkeys(active.take_changed_owners(), now)
        rows = {row.needs: index for index, row in enumerate(snapshot.waiting)}
        jobs = (active.jobs[job_id] for job_id in snapshot.places)
        return snapshot.but(
            waiters={job.id: (job.owner, rows[job.needs]) for job in jobs},
            changes=tuple(self._changed_at.items()),
            leading_since=self._since,
        )

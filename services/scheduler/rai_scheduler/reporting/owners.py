"""Whose jobs have changed and whose wait, so that no gateway need ask the store for each open page. No I/O."""

from collections import defaultdict

from rai_scheduler.state.active_jobs import ActiveJobs
from rai_shared.models.fleet import FleetSnapshot, OwnerRow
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
        waiting: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for job in map(active.jobs.__getitem__, snapshot.places):
            waiting[job.owner][job.id] = rows[job.needs]
        owners = (
            OwnerRow(name=owner, changed_at=self._changed_at.get(owner), waiting=waiting.get(owner, {}))
            for owner in sorted({*self._changed_at, *waiting})
        )
        return snapshot.but(owners=tuple(owners), leading_since=self._since)

"""The peaks of load and wait, gathered into one sample for each short while. No I/O."""

from rai_scheduler.state.active_jobs import ActiveJobs
from rai_shared.models.fleet import FleetSnapshot, Sample
from rai_shared.units import DAY

INTERVAL = 20
KEPT_FOR = 7 * DAY


class Sampler:
    def __init__(self) -> None:
        self._peaks = Sample(at=0)

    def note_wait(self, seconds: float) -> None:
        self._peaks = self._peaks.but(wait=max(self._peaks.wait, seconds))

    def take(self, snapshot: FleetSnapshot, active: ActiveJobs, now: float) -> Sample | None:
        """One, if it is due."""
        oldest = *(next(iter(lane)) for lane in active.lanes()), *active.pending.values()
        self.note_wait(max((now - job.in_line_since for job in oldest), default=0))
        peaks = self._peaks = self._peaks.but(
            slots=sum(row.machine.slots for row in snapshot.executors if row.status in ("ready", "draining")),
            running=max(self._peaks.running, sum(row.running - row.pending for row in snapshot.executors)),
            waiting=max(self._peaks.waiting, sum(row.jobs for row in snapshot.waiting) + len(active.pending)),
        )
        if abs(now - peaks.at) < INTERVAL or not snapshot.executors:
            return None
        self._peaks = Sample(at=now)
        return peaks.but(at=now)

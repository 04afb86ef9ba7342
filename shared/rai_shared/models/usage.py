"""What jobs have used: the time for which they ran, times what each of their nodes asked for."""

import time
from collections.abc import Iterator
from operator import attrgetter
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator

from rai_shared.models.jobs import FailedAttempt, Job, State
from rai_shared.models.users import DEFAULT_COURSE
from rai_shared.units import DAY

_WEEK = 7 * DAY
_A_MONDAY = 4 * DAY  # 1970-01-05


class Period(NamedTuple):
    start: float
    end: float


def week_of(moment: float) -> Period:
    """From Monday 00:00 UTC."""
    start = moment - (moment - _A_MONDAY) % _WEEK
    return Period(round(start), round(start) + _WEEK)


def renewal_text(now: float) -> str:
    return time.strftime("Monday %Y-%m-%d at 00:00 UTC", time.gmtime(week_of(now).end))


class QuotaHolder(NamedTuple):
    """A user has GPU-hours in each of their courses."""

    owner: str
    course: str

    @classmethod
    def of(cls, job: Job) -> "QuotaHolder":
        return cls(job.owner, job.course)

    def __str__(self) -> str:
        return self.owner if self.course == DEFAULT_COURSE else f"{self.owner} in {self.course}"


def is_subject_to_quota(job: Job) -> bool:
    """No quota may cost a student a deadline or a grade."""
    return bool(job.needs.gpus) and not job.assignment


def most_gpu_seconds(job: Job) -> int:
    """That one attempt can use."""
    return round(job.work.limits.time) * job.needs.nodes * job.needs.gpus


# Where a job's record has the fields of `JobUsage`. A store reads these alone, which is many times quicker.
USAGE_PATHS = (
    "course", "team", "needs.gpus", "needs.cores", "needs.nodes", "state", "setbacks",
    "submitted_at", "started_at", "ended_at",
)  # fmt: skip


class JobUsage(NamedTuple):
    course: Annotated[str, BeforeValidator(lambda stored: stored or DEFAULT_COURSE)]  # earlier releases stored none
    team: str | None
    gpus: int
    cores: int
    nodes: int
    state: State
    setbacks: tuple[FailedAttempt, ...]
    submitted_at: float
    started_at: float | None
    ended_at: float | None

    @classmethod
    def of(cls, job: Job) -> "JobUsage":
        return cls(*attrgetter(*USAGE_PATHS)(job))

    @property
    def all_gpus(self) -> int:
        return self.nodes * self.gpus

    @property
    def all_cores(self) -> int:
        """A job that names no cores shares the machine's, and counts as one."""
        return self.nodes * (self.cores or 1)

    def gpu_seconds(self, period: Period, now: float | None) -> float:
        return self.seconds(period, now) * self.all_gpus

    def seconds(self, period: Period, now: float | None) -> float:
        """Without `now`, only of the attempts that have ended."""
        return sum(max(0, min(run.end, period.end) - max(run.start, period.start)) for run in self._runs(now))

    def _runs(self, now: float | None) -> Iterator[Period]:
        """An attempt that ends by our fault costs its owner nothing."""
        end = self.submitted_at
        for setback in self.setbacks:
            end = setback.ended_at or end + setback.seconds
            if not setback.is_our_fault:
                yield Period(end - setback.seconds, end)
        if self.started_at and self.state is not State.ERROR and (until := self.ended_at or now):
            yield Period(self.started_at, until)

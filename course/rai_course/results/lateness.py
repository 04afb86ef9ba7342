"""What a submission loses by being late. No I/O."""

from typing import NamedTuple

from rai_course.assignments.deadlines import days_begun
from rai_shared.models.assignments import Assignment
from rai_shared.units import counted


class Lateness(NamedTuple):
    days: int = 0
    free_days: int = 0  # those of them that cost nothing
    share: float = 0  # of the score, from 0 to 1

    def off(self, points: float) -> float:
        """The penalty on so many."""
        return round(max(points, 0) * self.share, 9)

    def left_of(self, points: float) -> float:
        return round(points - self.off(points), 9) if self.share else points

    @property
    def text(self) -> str:
        free = f", with {counted(self.free_days, 'free day')}" * bool(self.free_days)
        return f"{counted(self.days, 'day')} late{free}: {f'{100 * self.share:g}%' if self.share else 'nothing'} off"


ON_TIME = Lateness()


def lateness_of(assignment: Assignment, deadline: float | None, at: float, free_days: int) -> Lateness:
    """No more of the `free_days` are used than it needs, so an extension gives them back."""
    if not deadline or at <= deadline:
        return ON_TIME
    days = days_begun(deadline, at, assignment.zone)
    if not (percent := assignment.percent_off_a_day):
        return Lateness(days)
    free_days = min(free_days, days)
    return Lateness(days, free_days, min((days - free_days) * percent / 100, 1))

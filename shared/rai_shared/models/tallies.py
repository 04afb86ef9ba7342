"""What is kept of an assignment's standings. All of it can be worked out again from the submissions."""

from typing import Literal, NamedTuple

from rai_shared.models.record import Record, Revised
from rai_shared.models.reports import Column, Visibility

Progress = Literal["pending", "graded", "no_score"]


class Pick(Record):
    """As much of a chosen submission as a gradebook shows."""

    id: str
    entrant: str
    submitted_at: float
    deadline: float | None  # the one that applied to it
    is_late: bool
    progress: Progress
    score: float | None  # after any penalty
    days_late: int = 0
    penalty: float = 0


class Entry(Record):
    """A submission as a leaderboard shows it."""

    id: str
    submitted_at: float
    is_late: bool
    order: tuple[bool, float]  # the least leads
    figure: float  # what it is ranked by: its score, its median in a contest, or the first number of its columns
    score: float | None
    visibilities: tuple[Visibility, ...] = ()  # of the tests that make up the score
    machine: str | None = None  # its kind, in a contest
    columns: tuple[Column, ...] = ()

    @property
    def is_by_score(self) -> bool:
        return self.machine is None and not self.columns


class Line(Record):
    """How one team, or one person, stands."""

    submissions: int
    counted: Pick
    best: Pick | None
    entries: tuple[Entry, ...] = ()  # a team's best; in a contest, one for each kind of machine
    frozen: tuple[Entry, ...] = ()  # the same, of what had come when the leaderboard froze


class Tally(Revised):
    course: str
    assignment: str
    rules: str = ""  # a fingerprint of those that it was worked out under
    teams: dict[str, Line] = {}  # noqa: RUF012 - pydantic copies it. By entrant
    people: dict[str, Line] = {}  # noqa: RUF012 - by user


class Untallied(NamedTuple):
    """A revision of a submission that the stored tally may lack."""

    id: str
    revision: int
    entrant: str
    members: tuple[str, ...]

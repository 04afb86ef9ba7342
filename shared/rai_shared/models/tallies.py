"""What is kept of an assignment's standings. All of it can be worked out again from the submissions."""

from typing import Literal, NamedTuple

from rai_shared.models.record import Record, Revised

Progress = Literal["pending", "graded", "no_score"]


class Pick(Record):
    """As much of a chosen submission as a leaderboard or a gradebook shows."""

    id: str
    entrant: str
    submitted_at: float
    deadline: float | None  # the one that applied to it
    is_late: bool
    progress: Progress
    score: float | None


class Line(Record):
    """How one team, or one person, stands."""

    submissions: int
    counted: Pick
    best: Pick | None  # the one on the leaderboard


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

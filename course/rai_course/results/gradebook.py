"""Every student against every assignment: a tally's lines, with the roster, the overrides and the time. No I/O."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Literal, NamedTuple

from rai_course.results.tallies import Tallied
from rai_shared.models.assignments import Assignment, Override
from rai_shared.models.courses import Participant
from rai_shared.models.tallies import Line, Progress

Status = Literal["open", "missing", Progress]
Kind = Literal["missing", "late", "extended", "pending", "no_score", "overridden"]


class Cell(NamedTuple):
    """How one student stands in one assignment."""

    status: Status
    score: float | None  # the grade
    deadline: float | None  # the one that applied to what counts; with nothing in, the student's
    is_extended: bool
    line: Line | None
    override: Override | None

    @property
    def is_late(self) -> bool:
        return bool(self.line and self.line.counted.is_late)

    @property
    def kinds(self) -> list[str]:
        """Those that staff can count and filter by."""
        flags = ("late", self.is_late), ("extended", self.is_extended), ("overridden", self.override)
        return [self.status, *(kind for kind, applies in flags if applies)]


class Row(NamedTuple):
    student: Participant
    cells: dict[str, Cell]  # by assignment


def _name(row: Row) -> str:
    return (row.student.user.full_name or row.student.name).casefold()


Order = Callable[[Row], str | float | None]
ORDERS: dict[str, Order] = {
    "name": _name,
    "username": lambda row: row.student.name.casefold(),
    "team": lambda row: row.student.team and row.student.team.casefold(),
}


def cell_of(assignment: Assignment, student: Participant, line: Line | None, now: float) -> Cell:
    own = assignment.deadline_for(student.name, student.team)
    status: Status = line.counted.progress if line else "missing" if own and now > own else "open"
    deadline, score = (line.counted.deadline, line.counted.score) if line else (own, None)
    if override := assignment.override_for(student.name):
        status, score = "graded", override.score
    is_extended = not own == deadline == assignment.deadline
    return Cell(status, score, deadline, is_extended, line, override)


def rows_of(students: Iterable[Participant], columns: Sequence[Tallied], now: float) -> list[Row]:
    def cells(student: Participant) -> Iterator[tuple[str, Cell]]:
        for each in columns:
            yield each.assignment.name, cell_of(each.assignment, student, each.tally.people.get(student.name), now)

    return [Row(student, dict(cells(student))) for student in students]


def matches(student: Participant, search: str) -> bool:
    """Each word is somewhere in their names, their address or their team."""
    facts = student.name, student.user.full_name, student.email, student.team or ""
    about = " ".join(facts).casefold()
    return all(word in about for word in search.casefold().split())


def by_score(assignment: str) -> Order:
    return lambda row: row.cells[assignment].score


def in_order(rows: Iterable[Row], order: Order, *, descending: bool) -> list[Row]:
    """Those with no team or no score come last either way, and equals go by name."""
    keyed = [(order(row), row) for row in sorted(rows, key=_name)]
    with_key = sorted((each for each in keyed if each[0] is not None), key=itemgetter(0), reverse=descending)
    return [row for _, row in with_key] + [row for key, row in keyed if key is None]

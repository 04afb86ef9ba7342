"""Fills one column of the gradebook that Canvas exports, for importing it there again. No I/O.

Canvas finds a student by the column ID, and an assignment by the number in its heading. So all else stays as it came.
"""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple, TypeVar

from rai_course.results.overrides import score_of
from rai_course.results.standings import Standings
from rai_course.roster.table import Row, letters_of, read_table
from rai_shared.errors import Refusal
from rai_shared.models.courses import Participant
from rai_shared.units import counted

T = TypeVar("T")

_ABOUT_A_STUDENT = {
    "student",
    "lastname",
    "firstname",
    "id",
    "sisuserid",
    "sisloginid",
    "integrationid",
    "rootaccount",
    "section",
}
_TOTAL = re.compile("(current|final|override) (score|points|grade)", re.IGNORECASE)
_EXEMPT = {"ex", "n/a"}  # excused, or not assigned to them

# A column, and what of ours it may hold. The surest come first.
_MATCHES: list[tuple[str, Callable[[Participant], str]]] = [
    ("id", lambda student: student.membership.lms_id),
    ("sisuserid", lambda student: student.membership.sis_id),
    ("sisloginid", lambda student: student.name),
    ("sisloginid", lambda student: student.email),
]


class Filled(NamedTuple):
    csv: str
    column: str
    filled: int
    not_in_canvas: list[Participant]
    not_in_course: list[str]  # as Canvas names them
    without_score: list[str]  # their cells stay as they were
    notes: list[str]


class Gradebook:
    def __init__(self, name: str, content: bytes, encoding: str | None = None) -> None:
        self._name = name
        advice = "Give the file that Canvas exports under Grades."
        self._headings, self._rows, self._separator = read_table(name, content, encoding, _ABOUT_A_STUDENT, advice)
        letters = list(map(letters_of, self._headings.cells))
        self._about = {heading: letters.index(heading) for heading in _ABOUT_A_STUDENT if heading in letters}
        if "id" not in self._about or self._about.keys().isdisjoint({"student", "lastname"}):
            raise Refusal(422, f"{name} lacks the columns Student and ID. {advice}")
        if wide := next((row for row in self._rows if any(row.cells[len(letters) :])), None):
            raise Refusal(422, f"{name}, line {wide.line}: it has more cells than there are headings. Export it again.")
        self._columns = {
            index: heading
            for index, heading in enumerate(self._headings.cells)
            if heading and index not in self._about.values() and not _TOTAL.search(heading)
        }

    @property
    def columns(self) -> list[str]:
        """The headings of those that can take a score."""
        return list(self._columns.values())

    def filled(self, standings: Standings, students: Sequence[Participant], heading: str | None) -> Filled:
        column = self._column_for(heading or standings.assignment.name)
        people = [row for row in self._rows if self._is_a_student(row)]
        matched = self._matched(people, students)
        scores, exempt, unscored = {}, [], []
        for row in people:
            if not (student := matched.get(row.line)):
                continue
            if row.cell(column).casefold() in _EXEMPT:
                exempt.append(student)
            elif (score := score_of(student, standings)) is None:
                unscored.append(student)
            else:
                scores[row.line] = score
        found = set(matched.values())
        notes = [f"Canvas has EX or N/A, which stays, for: {', '.join(exempt)}."] * bool(exempt)
        notes += self._disagreements(people, matched, {each.name.casefold() for each in students})
        return Filled(
            csv=self._text_with(column, scores),
            column=self._columns[column],
            filled=len(scores),
            not_in_canvas=[each for each in students if each.name not in found],
            not_in_course=[self._label(row) for row in people if row.line not in matched],
            without_score=unscored,
            notes=[*notes, *self._doubts(column, list(scores.values())), *_doubts_about(standings)],
        )

    def _column_for(self, wanted: str) -> int:
        """`lab1` finds `Lab 1 (123)` or `Lab 1: Sums (123)`, and not `Lab 10 (124)`."""
        title = re.compile(r"[\W_]*".join(map(re.escape, letters_of(wanted))) + r"\b", re.IGNORECASE)
        tests: list[Callable[[str], object]] = [
            lambda heading: heading.casefold() == wanted.casefold() or heading.endswith(f"({wanted})"),
            lambda heading: letters_of(heading) == letters_of(wanted),
            lambda heading: letters_of(wanted) and title.match(heading),
        ]
        candidates = ([index for index, heading in self._columns.items() if fits(heading)] for fits in tests)
        if len(found := next(filter(None, candidates), [])) == 1:
            return found[0]
        listed = "; ".join(self._columns[index] for index in found or self._columns)[:2000]
        advice = (
            f"Choose one with --column: {listed}." if listed else "Make the assignment in Canvas, and export again."
        )
        raise Refusal(422, f"{self._name} has {'several columns' if found else 'no column'} for {wanted}. {advice}")

    def _cell(self, row: Row, heading: str) -> str:
        return row.cell(self._about.get(heading))

    def _name_in(self, row: Row) -> str:
        return ", ".join(filter(None, (self._cell(row, each) for each in ("student", "lastname", "firstname"))))

    def _is_a_student(self, row: Row) -> bool:
        """The row that tells how grades are posted has neither a name nor an id."""
        name = self._name_in(row).casefold()
        is_canvas_own = name in ("points possible", "student, test") or row.cells == self._headings.cells
        return bool(name or self._cell(row, "id")) and not is_canvas_own

    def _label(self, row: Row) -> str:
        return f"{self._name_in(row)} ({self._cell(row, 'sisloginid') or 'ID ' + self._cell(row, 'id')})"

    def _matched(self, rows: list[Row], students: Sequence[Participant]) -> dict[int, str]:
        """Students by line. Nobody is matched by name, nor by a value that two share."""
        matched: dict[int, str] = {}
        for heading, ours in _MATCHES:
            taken = set(matched.values())
            names = _unique((ours(each), each.name) for each in students)
            for value, line in _unique((self._cell(row, heading), row.line) for row in rows).items():
                if line not in matched and value in names and names[value] not in taken:
                    matched[line] = names[value]
        return matched

    def _disagreements(self, rows: list[Row], matched: dict[int, str], names: set[str]) -> Iterator[str]:
        for row in rows:
            login, student = self._cell(row, "sisloginid").casefold(), matched.get(row.line)
            if student and login in names and login != student.casefold():
                yield f"Check {self._label(row)}: the login is another student's, but the id is that of {student}."

    def _text_with(self, column: int, scores: dict[int, float]) -> str:
        """Canvas reads commas and semicolons, and with either a decimal point, but no exponent."""
        text, width = io.StringIO(), len(self._headings.cells)
        writer = csv.writer(text, delimiter=";" if self._separator == ";" else ",")
        for row in self._headings, *self._rows:
            cells = (row.as_written + [""] * width)[:width]
            if row.line in scores:
                cells[column] = f"{Decimal(f'{scores[row.line]:.12g}'):f}"
            writer.writerow(cells)
        return text.getvalue()

    def _doubts(self, column: int, scores: list[float]) -> Iterator[str]:
        if self._headings.cells[: self._about["id"] + 1] not in (["Student", "ID"], ["LastName", "FirstName", "ID"]):
            yield "The first columns have been moved or renamed. Canvas takes them only as it exports them."
        possible = next((row.cell(column) for row in self._rows if self._name_in(row) == "Points Possible"), "")
        most = float(possible.replace(",", ".")) if re.fullmatch("[0-9]+([.,][0-9]{1,2})?", possible) else math.inf
        if above := sum(score > most for score in scores):
            yield f"Above the {possible} points that Canvas has as possible: {counted(above, 'score')}."


def _doubts_about(standings: Standings) -> Iterator[str]:
    if standings.assignment.best == "lowest":
        yield f"In {standings.assignment.name} the lowest score is the best, but Canvas takes scores as points."
    if penalised := sum(bool(each.lateness.share) for each in standings.counted()):
        advice = "Turn off Canvas's own late policy, or it may deduct again."
        yield f"Late, with the penalty taken off: {counted(penalised, 'submission')}. {advice}"
    if late := sum(each.is_late and not each.lateness.share for each in standings.counted()):
        yield f"Late, with nothing taken off: {counted(late, 'submission')}."
    if pending := standings.pending():
        yield f"Not yet graded: {counted(pending, 'run')}."


def _unique(pairs: Iterable[tuple[str, T]]) -> dict[str, T]:
    by_key = defaultdict(list)
    for key, value in pairs:
        by_key[key.casefold()].append(value)
    return {key: values[0] for key, values in by_key.items() if key and len(values) == 1}

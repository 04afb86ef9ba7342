"""The staff's gradebook: searched, filtered, sorted and cut into pages here, so that no answer grows with the class."""

import asyncio
import math
import time
from collections import Counter
from typing import Literal, get_args

from pydantic import BaseModel, Field

from rai_course.lookup import assignment_named, participants_of
from rai_course.results.gradebook import ORDERS, Cell, Kind, Row, by_score, in_order, matches, rows_of
from rai_course.results.tallies import Tallied, Tallies
from rai_gateway.api.responses.gradebook import Gradebook, GradebookCell, GradebookColumn, GradebookRow
from rai_gateway.api.route import Call, route
from rai_gateway.auth.policy import Action
from rai_shared.store import Store


class GradebookQuery(BaseModel):
    search: str = Field("", max_length=200, description="Words of a student's names, address or team.")
    section: str = ""
    team: str = ""
    show: Literal["all", Kind] = Field("all", description="Only the students who have such a cell.")
    assignment: str = Field("", description="The one in which `show` looks; by default any.")
    sort: str = Field("name", pattern="^(name|username|team|score:.+)$", description="As in `score:lab1`.")
    descending: bool = False
    limit: int = Field(50, ge=1, le=1000)
    offset: int = Field(0, ge=0)


class GradebookRoutes:
    def __init__(self, store: Store, tallies: Tallies) -> None:
        self._store, self._tallies = store, tallies

    @route("GET", "/v1/courses/{course}/gradebook", Action.SUPERVISE)
    async def gradebook(self, call: Call, query: GradebookQuery) -> Gradebook:
        """Every student against every assignment, for staff."""
        store, course = self._store, call.course
        chosen, sorted_by = [
            (await assignment_named(store, course.name, name)).name if name else None
            for name in (query.assignment, query.sort.partition(":")[2])
        ]
        assignments = sorted(await store.assignments.find(course=course.name), key=lambda one: one.deadline or math.inf)
        columns = await asyncio.gather(*map(self._tallies.of, assignments))  # on a busy night each read waits its turn
        students = [each for each in await participants_of(store, course) if not each.role.is_staff]
        in_section = (each for each in students if query.section in ("", each.membership.section))
        rows = rows_of(in_section, columns, time.time())
        shown = (row for row in rows if _is_shown(row, query, chosen))
        found = in_order(shown, by_score(sorted_by) if sorted_by else ORDERS[query.sort], descending=query.descending)
        return Gradebook(
            assignments=[_column(each, rows) for each in columns],
            sections=sorted({each.membership.section for each in students} - {""}),
            students=len(rows),
            total=len(found),
            rows=[_row(row) for row in found[query.offset :][: query.limit]],
        )


def _is_shown(row: Row, query: GradebookQuery, assignment: str | None) -> bool:
    cells = [row.cells[assignment]] if assignment else row.cells.values()
    return (
        query.team in ("", row.student.team)
        and matches(row.student, query.search)
        and (query.show == "all" or any(query.show in cell.kinds for cell in cells))
    )


def _column(tallied: Tallied, rows: list[Row]) -> GradebookColumn:
    assignment = tallied.assignment
    cells = [row.cells[assignment.name] for row in rows]
    counts = Counter(kind for cell in cells for kind in cell.kinds)
    return GradebookColumn(
        name=assignment.name,
        deadline=assignment.deadline,
        best=tallied.best,
        handed_in=sum(cell.line is not None for cell in cells),
        scores=sorted(cell.score for cell in cells if cell.score is not None),
        **{kind: counts[kind] for kind in get_args(Kind)},
    )


def _row(row: Row) -> GradebookRow:
    student = row.student
    return GradebookRow(
        username=student.name,
        full_name=student.user.full_name,
        team=student.team,
        section=student.membership.section,
        disabled=student.user.disabled,
        cells=[_cell(cell) for cell in row.cells.values()],
    )


def _cell(cell: Cell) -> GradebookCell:
    return GradebookCell(
        status=cell.status,
        score=cell.score,
        late=cell.is_late,
        days_late=cell.line.counted.days_late if cell.line else 0,
        penalty=cell.line.counted.penalty if cell.line and not cell.override else 0,
        extended=cell.is_extended,
        overridden=cell.override is not None,
        deadline=cell.deadline,
        submission=cell.line and cell.line.counted.id,
        submitted_at=cell.line and cell.line.counted.submitted_at,
        submissions=cell.line.submissions if cell.line else 0,
    )

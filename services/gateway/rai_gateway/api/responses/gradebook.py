"""The staff's gradebook."""

from typing import Literal

from pydantic import BaseModel

from rai_course.results.gradebook import Status
from rai_gateway.api.responses.base import Instant, about


class GradebookColumn(BaseModel):
    """Its figures are of all students, or of one section's. They do not depend on the search or the page."""

    name: str
    deadline: Instant | None
    best: Literal["lowest", "highest"] | None = about("Null if it has no score.")
    handed_in: int
    missing: int
    late: int
    extended: int
    pending: int
    no_score: int
    overridden: int
    scores: list[float] = about("One for each student who has one, the lowest first.")


class GradebookCell(BaseModel):
    status: Status = about("With nothing handed in, `open` until the student's deadline and then `missing`.")
    score: float | None = about("The override's, or else that of the submission that counts.")
    late: bool
    days_late: int
    penalty: float = about("What they have taken off `score`.")
    extended: bool
    overridden: bool
    deadline: Instant | None = about("With any extension.")
    submission: str | None = about("The one that counts.")
    submitted_at: Instant | None
    submissions: int


class GradebookRow(BaseModel):
    username: str
    full_name: str
    team: str | None
    section: str
    disabled: bool
    cells: list[GradebookCell] = about("In the order of `assignments`.")


class Gradebook(BaseModel):
    assignments: list[GradebookColumn] = about("By deadline.")
    sections: list[str]
    students: int = about("In the course, or in the section that was asked for.")
    total: int = about("Those who match, on all pages.")
    rows: list[GradebookRow]

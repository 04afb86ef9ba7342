"""Assignments, receipts and rankings."""

from typing import Literal

from pydantic import BaseModel

from rai_gateway.api.responses.base import Instant, about


class Assignment(BaseModel):
    course: str
    name: str
    deadline: Instant | None = about("With your extension.")
    require: tuple[str, ...] = about("Paths or patterns that the project must hold.")
    counts: Literal["best", "last"]
    teams: bool
    spec: str | None = about("Replaces the project's.")
    graded: bool
    best: Literal["lowest", "highest"] | None = about("Null if it has no score.")


class Assignments(BaseModel):
    assignments: list[Assignment]


class Submission(BaseModel):
    id: str = about("Of its job.")
    course: str
    assignment: str
    team: str = about("For solo work, the user's name.")
    submitted_by: str
    members: tuple[str, ...]
    submitted_at: Instant
    digest: str = about("Of the source.")
    late: bool
    counts: bool
    state: str = about("`pending` until it is graded, and then its job's.")
    score: float | None = about("The best of its own and its reruns'.")
    note: str | None = about("Why it has none.")
    reruns: int
    grader: str | None = about("For staff: the job that graded it.")
    failure: str | None = about("For staff: what went wrong when it was last graded.")


class Submissions(BaseModel):
    submissions: list[Submission] = about("Newest first.")


class PageOfSubmissions(Submissions):
    total: int


class Rank(BaseModel):
    rank: int = about("Ties share one.")
    team: str
    score: float
    you: bool
    late: bool = about("The team sent nothing on time.")


class Ranking(BaseModel):
    ranking: list[Rank]

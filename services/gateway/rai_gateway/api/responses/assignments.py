"""Assignments, receipts and rankings."""

from typing import Literal

from pydantic import BaseModel

from rai_course.results.gradebook import Status
from rai_gateway.api.responses.base import Instant, about
from rai_shared.models.assignments import Leaderboard


class GivenScore(BaseModel):
    score: float
    reason: str


class Standing(BaseModel):
    """How you stand in an assignment."""

    status: Status = about("With nothing handed in, `open` until your deadline and then `missing`.")
    score: float | None = about("The override's, or else that of the submission that counts.")
    partial: bool = about("As in a receipt.")
    late: bool
    submission: str | None = about("The one that counts.")
    submissions: int
    why: str | None = about("Why that one counts.")
    best: str | None = about("The one with the best score, which may be another where the last counts.")
    best_score: float | None
    override: GivenScore | None = about("A score that the staff have given by hand.")


class Assignment(BaseModel):
    course: str
    name: str
    deadline: Instant | None = about("With your extension.")
    class_deadline: Instant | None
    extended_for: str | None = about("Whose extension you have: `user NAME` or `team NAME`.")
    opens: Instant | None = about("Nothing is taken before it.")
    closes: Instant | None = about("Nothing of yours is taken after it.")
    percent_off_a_day: float | None = about("The late penalty.")
    free_days_left: int | None = about("Of your late days without a penalty. Null if none can be used here.")
    submissions_per_day: int | None
    submissions_left: int | None = about("Of those, right now.")
    leaderboard: Leaderboard = about("For students.")
    contest: bool = about("Its leaderboard ranks times.")
    grades_published: bool
    zone: str = about("In which the staff gave its times.")
    require: tuple[str, ...] = about("Paths or patterns that the project must hold.")
    counts: Literal["best", "last"]
    teams: bool
    spec: str | None = about("Replaces the project's.")
    graded: bool
    best: Literal["lowest", "highest"] | None = about("Null if it has no score.")
    standing: Standing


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
    by_staff: bool
    deadline: Instant | None = about("The one that applies to it.")
    extended_for: str | None = about("Whose extension that is: `user NAME` or `team NAME`.")
    late: bool
    late_by: float | None = about("Seconds.")
    days_late: int = about("Each that has begun.")
    free_days: int = about("Those of them that cost nothing.")
    penalty: float = about("What the others have taken off `score`.")
    counts: bool
    best: bool = about("It has the best score. Where the last submission counts, that may be another.")
    why: str = about("Why it counts, or does not.")
    state: str = about("`pending` until it is graded, and then its job's.")
    score: float | None = about("The best of its own and its reruns', less any penalty.")
    partial: bool = about("Some tests are not shown yet. Its scores, and which submission counts, go by the others.")
    being_timed: bool = about("It has its points, and waits for its time in the contest.")
    has_report: bool = about("Its `/report` says more than the score.")
    first_score: float | None = about("Its own, without reruns.")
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
    you: bool = about("The team whose submission counts for you; with none, the one that you are in.")
    late: bool = about("The submission that is ranked came late.")


class ContestRank(Rank):
    score: float = about("The median of its runs, in seconds.")
    machine: str = about("Its kind. Each kind has ranks of its own.")
    points: float | None = about("Null while you may not see them.")


class ColumnsRank(Rank):
    score: float = about("The first number of `columns`.")
    columns: dict[str, float | str] = about("As the grader has given them.")


class Ranking(BaseModel):
    ranking: list[ContestRank | ColumnsRank | Rank]
    frozen_at: Instant | None = about("It leaves out what came after this.")
    withheld: bool = about("It is empty for now, since it would tell of tests that you may not see yet.")

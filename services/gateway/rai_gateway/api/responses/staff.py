"""Answers to the staff."""

from typing import Literal

from pydantic import BaseModel

from rai_gateway.api.responses.base import Instant, about
from rai_gateway.api.responses.reports import Report
from rai_shared.models.audit import Values
from rai_shared.models.users import Role


class Summarised(BaseModel):
    summary: str = about("What has happened, for a person to read.")


# The roster


class Person(BaseModel):
    user: str
    name: str
    email: str
    role: Role
    team: str | None
    section: str
    lms_id: str = about("What Canvas calls ID.")
    sis_id: str = about("The student's number at the school.")
    disabled: bool
    signed_in: bool = about("False while they need an invitation, or a first campus sign-in.")


class People(BaseModel):
    people: list[Person]


class Added(Summarised):
    user: str
    facts: Values
    new_account: bool


class Changed(Summarised):
    user: str
    before: Values
    after: Values


class Enrolment(Summarised):
    columns: dict[str, str] = about("The heading that was read for each field.")
    notes: list[str] = about("Who was left out, and what may have been misread.")
    added: list[Added]
    changed: list[Changed]
    dropped: list[str]
    unchanged: int
    absent: list[str] = about("Students whom the file lacks, and who stay in the course.")


# Assignments


class NamedPath(BaseModel):
    path: str = about("Of a file or a folder, from the assignment's file.")
    place: str = about("Its path in the attachment.")
    is_optional: bool


class Needs(BaseModel):
    name: str = about("Of the assignment.")
    exists: bool
    files: list[str]
    folders: list[str] = about("Each may also be a zip.")
    test_files: list[NamedPath]


class Attachment(BaseModel):
    id: str


class Publication(Summarised):
    name: str
    created: bool
    due: str | None = about("The deadline, in the assignment's time zone.")
    changed: list[str] = about("Keys of its file.")
    regrading: bool
    retried: int = about("Runs whose grader or job had failed.")
    warnings: list[str]
    setup_job: str | None = about("The job that now runs a Gradescope autograder's setup.sh.")


class TriedSolution(BaseModel):
    job: str = about("It builds the solution.")
    warnings: list[str]
    report: Report | None = about("Null until it is graded.")
    grader: str | None
    failure: str | None = about("What went wrong in the grader or the service.")


class ChangedGrade(BaseModel):
    user: str
    before: float | None
    after: float | None


class Forecast(Summarised):
    submissions: int
    waiting: int = about("For their graders. The changes are known once none does.")
    changes: list[ChangedGrade]
    failed: int = about("Submissions that would get no new score.")


class AssignmentText(BaseModel):
    name: str = about("For the file.")
    text: str
    fingerprint: str = about("It changes with the text, and with the grader's files.")


class GivenExtension(BaseModel):
    kind: Literal["user", "team"]
    name: str
    deadline: Instant
    due: str = about("The same, in the assignment's time zone.")


class GivenOverride(BaseModel):
    user: str
    score: float
    reason: str
    by: str
    at: Instant


class Cause(BaseModel):
    reason: str
    count: int = about("Of submissions.")
    job: str = about("One to look at.")


class Setup(BaseModel):
    job: str
    state: str = about("Of that job.")
    failure: str | None


class AssignmentSummary(BaseModel):
    name: str
    zone: str
    deadline: Instant | None
    due: str | None = about("The same, in that zone.")
    facts: dict[str, str] = about("All of it by label, for a person to read.")
    setup: Setup | None = about("The latest run of a Gradescope autograder's setup.sh.")
    grades_published: bool
    extensions: list[GivenExtension]
    overrides: list[GivenOverride]
    submissions: int
    teams: int
    late: int
    pending: int = about("Runs that are not yet graded.")
    failed: list[Cause] = about("By a fault of the grader or the service; the 100 commonest.")
    no_score: list[Cause] = about("By the student's own doing.")
    kept_scores: int = about("Scores that the last regrade did not replace.")


class Reruns(Summarised):
    queued: int
    refused: dict[str, str] = about("For each team that no machine could take: why.")


# Canvas


class Columns(BaseModel):
    columns: list[str]


class Unmatched(BaseModel):
    user: str
    name: str
    score: float | None


class FilledGradebook(BaseModel):
    csv: str = about("To save as UTF-8, and import in Canvas.")
    column: str
    filled: int
    not_in_canvas: list[Unmatched] = about("Students of the course who match no row.")
    not_in_course: list[str] = about("Rows that match no student. They stay as they were.")
    without_score: list[str] = about("Students whose cells stay as they were.")
    notes: list[str]


# What was handed in


class HandedIn(BaseModel):
    id: str
    submitted_at: Instant
    submitted_by: str
    score: float | None
    late: bool
    counts: bool


class History(BaseModel):
    submissions: list[HandedIn]


class SubmittedFile(BaseModel):
    path: str
    size: int
    index: int


class SubmittedLink(BaseModel):
    path: str
    target: str


class SubmittedFiles(BaseModel):
    id: str
    assignment: str
    team: str
    members: list[str]
    previous: str | None = about("The submission before it.")
    files: list[SubmittedFile]
    links: list[SubmittedLink]


class FileChange(BaseModel):
    path: str
    change: Literal["added", "removed", "changed"]
    diff: str | None = about("Unified.")
    note: str = about("Why it has none.")


class Diff(BaseModel):
    against: str | None
    files: list[FileChange]
    left_out: int = about("Changed files past the first 200.")


# The audit log


class AuditEntry(BaseModel):
    at: Instant
    actor: str = about("A user, `+operator`, or `+removed`.")
    action: str
    assignment: str
    user: str = about("To whom it was done.")
    summary: str
    before: Values | None
    after: Values | None


class AuditLog(BaseModel):
    entries: list[AuditEntry]
    more: bool

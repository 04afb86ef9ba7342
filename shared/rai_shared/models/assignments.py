"""A course's assignments, and what students have handed in."""

from typing import Literal, NamedTuple, Self

from pydantic import Field

from rai_shared.models.record import Record, Revised
from rai_shared.models.reports import Column, Report, Subtotal, Timing, Visibility
from rai_shared.models.stamps import HOLDS_FOR
from rai_shared.models.users import DEFAULT_COURSE

NAME_PATTERN = "[a-z0-9][a-z0-9._-]{0,63}"

Leaderboard = Literal["shown", "hidden", "frozen"]


class Scoring(Record):
    pattern: str  # its matches are summed
    require: str | None = None
    best: Literal["lowest", "highest"] = "lowest"


class Gradescope(Record):
    points: float | None = None  # the most that it gives, if not the sum of its tests
    has_setup: bool = False


class Grading(Record):
    run: tuple[str, ...]
    image: str | None = None
    source: str | None = None  # the staff's files
    digest: str = ""  # of those
    gradescope: Gradescope | None = None  # those files are an autograder, and `run` is empty


class StaffFiles(Record):
    """Those that an assignment's file names, as one source."""

    source: str
    digest: str


class ScoredCase(Record):
    """One of an assignment's tests. Its paths are normal, and start from the assignment's file."""

    name: str
    run: str  # for the image's shell, in the submission's /build
    args: tuple[str, ...] = ()
    stdin: str | None = None
    files: tuple[str, ...] = ()  # each is put into /build, under its last name
    expect: str | None = None  # with neither this nor `check`, it passes by exiting with 0
    output: str | None = None  # the file in /build that is judged, if not what it prints
    tolerance: float | None = None
    check: str | None = None  # the staff's command, which judges in place of the comparison
    time: float = 10
    points: float = 1
    visibility: Visibility = Visibility.VISIBLE


class Contest(Record):
    test: str  # its name
    runs: int = 5


class LateRule(Record):
    per_day: float | None = None  # percent of the score. With one, even 0, a late submission may replace one on time
    until: float | None = None  # nothing is taken after it


class Extension(Record):
    entrant: str
    deadline: float


class Override(Record):
    """A score that the staff give one student by hand. It stands whatever they hand in, or if they hand in nothing."""

    user: str
    score: float
    reason: str  # the student reads it
    by: str
    at: float


class Assignment(Revised):
    version: Literal[1] = 1
    course: str = DEFAULT_COURSE
    name: str
    deadline: float | None = None
    zone: str = "UTC"  # in which staff read its times
    opens: float | None = None
    late: LateRule | None = None
    submissions_per_day: int | None = None
    leaderboard_hidden: bool = False
    leaderboard_freezes: float | None = None
    grades_published: bool = False
    extensions: tuple[Extension, ...] = ()
    overrides: tuple[Override, ...] = ()
    require: tuple[str, ...] = ()
    counts: Literal["best", "last"] = "best"
    teams: bool = True
    spec: str | None = None  # replaces the student's
    grading: Grading | None = Field(None, alias="grade")
    scoring: Scoring | None = Field(None, alias="score")
    tests: tuple[ScoredCase, ...] = ()  # in place of those two
    test_files: StaffFiles | None = None
    contest: Contest | None = None
    under_ceilings: bool = False  # its course's staff have published it, and not the operator

    @property
    def best(self) -> Literal["lowest", "highest"] | None:
        """Which score is the best. None if it is not known to give any."""
        if self.scoring:
            return self.scoring.best
        return "highest" if self.tests or self.autograder else None

    @property
    def autograder(self) -> Gradescope | None:
        return self.grading.gradescope if self.grading else None

    @property
    def has_setup_script(self) -> bool:
        return bool(self.autograder and self.autograder.has_setup)

    @property
    def percent_off_a_day(self) -> float | None:
        return self.late.per_day if self.late else None

    @property
    def closes_for_all(self) -> float | None:
        """From when nobody can better a score. None if that time never comes.

        That is when the last stamp has run out. Until then a student can choose which stamped version to send.
        """
        end = self.late.until if self.late else self.deadline
        return end and max([end, *(each.deadline for each in self.extensions)]) + HOLDS_FOR

    def refuses_after(self, user: str, team: str | None) -> float | None:
        until = self.late.until if self.late else None
        return until and max(until, self.deadline_for(user, team) or 0)

    def leaderboard_at(self, now: float) -> Leaderboard:
        """For students."""
        if self.leaderboard_hidden:
            return "hidden"
        has_frozen = self.leaderboard_freezes and now >= self.leaderboard_freezes
        return "frozen" if has_frozen and not self.grades_published else "shown"

    def deadline_for(self, user: str, team: str | None) -> float | None:
        return (self.extension_for(user, team) or self).deadline

    def extension_for(self, user: str, team: str | None) -> Extension | None:
        """The later of the user's and the team's, if that is past the deadline."""
        if not (self.deadline and self.extensions):
            return None
        theirs = entrant_named(user, None), entrant_named(user, team)
        later = (each for each in self.extensions if each.entrant in theirs and each.deadline > self.deadline)
        return max(later, key=lambda each: each.deadline, default=None)

    def override_for(self, user: str) -> Override | None:
        return next((each for each in self.overrides if each.user == user), None)

    def entrant(self, user: str, team: str | None) -> str:
        return entrant_named(user, team if self.teams else None)


class Grade(Record):
    """What became of a submission."""

    state: str  # of its job
    score: float | None = None
    note: str = ""  # why it has no score; students read this
    grader: str | None = None  # the job that graded it
    failure: str = ""  # what went wrong in the grader or the service; only staff read this
    is_being_timed: bool = False  # its points are in, and its time in the contest is still to come
    report: str | None = None  # its id, if it says more than the score. The rest is copied from it
    max_score: float | None = None
    subtotals: tuple[Subtotal, ...] = ()
    timing: Timing | None = None
    columns: tuple[Column, ...] = ()

    @property
    def visibilities(self) -> tuple[Visibility, ...]:
        """Each that one of its tests has."""
        return tuple(each.visibility for each in self.subtotals)

    def from_report(self, report: Report) -> Self:
        return self.but(
            report=report.id or None,
            score=report.score,
            max_score=report.max_score,
            subtotals=report.subtotals,
            timing=report.timing,
            columns=report.columns,
        )


class Submission(Revised):
    version: Literal[1] = 1
    id: str  # of its job
    course: str = DEFAULT_COURSE
    assignment: str
    owner: str
    team: str | None = None  # the owner's at that moment
    entrant: str  # whose work it is: a team, or one user
    members: tuple[str, ...]  # who is credited with it
    by_staff: bool = False
    digest: str
    submitted_at: float
    extension: float | None = None  # its owner's own deadline, which the team keeps once that user is removed
    free_days: int = 0  # the late days that its members could cover when it came
    rerun_of: str | None = None
    grade: Grade | None = Field(None, alias="mark")
    regrade: bool = False  # it is to be graded again, and its grade stands meanwhile
    failed_regrade: Grade | None = None  # the latest, if it gave no score to replace that of `grade`

    @property
    def is_pending(self) -> bool:
        return self.grade is None or self.regrade

    @property
    def latest_grade(self) -> Grade | None:
        return self.failed_regrade or self.grade

    def graded(self, grade: Grade) -> Self:
        """A score stays until a new one replaces it, so that a typo in a grader costs nobody theirs."""
        if grade.note and self.grade and self.grade.score is not None:
            return self.but(regrade=False, failed_regrade=grade)
        return self.but(regrade=grade.is_being_timed, failed_regrade=None, grade=grade)


class PendingSubmission(NamedTuple):
    id: str
    entrant: str
    is_regrade: bool


def entrant_named(user: str, team: str | None) -> str:
    return f"team {team}" if team else f"user {user}"


def name_of(entrant: str) -> str:
    return entrant.partition(" ")[2]


def user_of(entrant: str) -> str:
    """Empty for a team."""
    return name_of(entrant) if entrant.startswith("user ") else ""

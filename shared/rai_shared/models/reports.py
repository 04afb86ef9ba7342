"""How a submission came by its score. A report lies beside the submission, so that standings never load one."""

import statistics
from collections.abc import Iterable
from enum import StrEnum
from typing import Literal

from rai_shared.models.record import Record
from rai_shared.models.users import DEFAULT_COURSE

TextFormat = Literal["text", "ansi", "md", "html", "simple_format"]


class Visibility(StrEnum):
    """When students get to see a test."""

    VISIBLE = "visible"
    AFTER_DUE_DATE = "after_due_date"
    AFTER_PUBLISHED = "after_published"
    HIDDEN = "hidden"


class ReportedTest(Record):
    name: str
    name_format: TextFormat = "text"
    number: str = ""  # as in 1.1
    passed: bool
    score: float | None = None  # a plain check has neither
    max_score: float | None = None
    visibility: Visibility = Visibility.VISIBLE
    output: str = ""  # why it failed, or what a grader or a checker says of it
    output_format: TextFormat = "text"
    expected: str | None = None  # excerpts, around the first difference
    actual: str | None = None
    stderr: str = ""  # its end
    seconds: float | None = None


class Subtotal(Record):
    """Of the tests that have one visibility. Without points if none of them has any."""

    visibility: Visibility
    score: float | None
    max_score: float | None


class Timing(Record):
    """A contest's runs, by the executor's clock."""

    runs: tuple[float, ...]
    machine: str  # its kind; times from different kinds are not ranked together

    @property
    def median(self) -> float:
        return statistics.median(self.runs)


class Column(Record):
    """Of a leaderboard, as a grader gives it."""

    name: str
    value: float | str
    order: Literal["asc", "desc"] = "desc"


class Report(Record):
    """It holds what is hidden too, so no student gets it as it is."""

    version: Literal[1] = 1
    id: str = ""  # these four are filled in when it is stored
    submission: str = ""
    course: str = DEFAULT_COURSE
    assignment: str = ""
    score: float | None = None
    max_score: float | None = None
    output: str = ""  # about all of it, such as the compiler's words; students may read this
    output_format: TextFormat = "text"
    tests: tuple[ReportedTest, ...] = ()
    timing: Timing | None = None  # only where every test has passed
    columns: tuple[Column, ...] = ()
    stdout: str = ""  # the end of the grader's own log
    stdout_visibility: Visibility = Visibility.HIDDEN

    @property
    def subtotals(self) -> tuple[Subtotal, ...]:
        return tuple(
            Subtotal(
                visibility=visibility,
                score=sum_of(test.score for test in tests),
                max_score=sum_of(test.max_score for test in tests),
            )
            for visibility in Visibility
            if (tests := [test for test in self.tests if test.visibility is visibility])
        )


def sum_of(points: Iterable[float | None]) -> float | None:
    """None if there are none. Rounded, so that 0.1 and 0.2 make 0.3."""
    given = [each for each in points if each is not None]
    return round(sum(given), 9) if given else None

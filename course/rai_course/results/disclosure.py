"""What of a grade a person may see at a moment: the only statement of that. No I/O.

While tests are withheld, a student's score is that of the others. Their standings are worked out from such scores, so
neither a total nor the choice of what counts tells how a withheld test went.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Self

from rai_shared.models.assignments import Assignment, Grade, Submission
from rai_shared.models.reports import Report, ReportedTest, Subtotal, Visibility, sum_of

_CONTEST_SECRET = "The contest is timed with this test, so what it printed is never shown."


class Withheld(NamedTuple):
    visibility: Visibility
    tests: int
    shown_at: float | None  # if a date decides it


class Disclosed(NamedTuple):
    report: Report
    withheld: list[Withheld]
    is_partial: bool  # its score leaves those tests out


class Disclosure(NamedTuple):
    """It is the same for a whole class, since what one student sees, all may be told. By default, the staff's."""

    shown: tuple[Visibility, ...] = tuple(Visibility)
    shows_totals: bool = True
    shows_measures: bool = True  # a contest's time and a grader's columns, which the staff have put on a leaderboard
    closes: float | None = None
    contest_test: str | None = None

    @classmethod
    def to_staff(cls) -> Self:
        return cls()

    @classmethod
    def to_students(cls, assignment: Assignment, now: float) -> Self:
        closes, is_published = assignment.closes_for_all, assignment.grades_published
        is_shown = {
            Visibility.VISIBLE: True,
            Visibility.AFTER_DUE_DATE: now > closes if closes else is_published,
            Visibility.AFTER_PUBLISHED: is_published,
        }
        return cls(
            shown=tuple(visibility for visibility in is_shown if is_shown[visibility]),
            shows_totals=is_published,
            shows_measures=not assignment.leaderboard_hidden,
            closes=closes,
            contest_test=assignment.contest.test if assignment.contest else None,
        )

    def withholds_total(self, visibilities: Iterable[Visibility]) -> bool:
        return not (self.shows_totals or all(each in self.shown for each in visibilities))

    def is_partial(self, grade: Grade | None) -> bool:
        return bool(grade and self.withholds_total(grade.visibilities))

    def submission(self, submission: Submission) -> Submission:
        if (grade := submission.grade) and self.is_partial(grade):
            is_being_timed = grade.is_being_timed and self.shows_measures
            return submission.but(grade=grade.but(**self._in_place_of_totals(grade), is_being_timed=is_being_timed))
        return submission

    def report(self, report: Report) -> Disclosed:
        counts = Counter(test.visibility for test in report.tests if test.visibility not in self.shown)
        withheld = [
            Withheld(each, counts[each], self.closes if each is Visibility.AFTER_DUE_DATE else None)
            for each in Visibility
            if each in counts
        ]
        if is_partial := self.withholds_total(counts):
            report = report.but(**self._in_place_of_totals(report))
            if self.contest_test and not self.shows_measures and all(test.passed for test in report.tests):
                report = report.but(output="")  # it can only be about the timed runs, which tell that all have passed
        tests = tuple(self._test(test) for test in report.tests if test.visibility in self.shown)
        stdout = report.stdout if report.stdout_visibility in self.shown else ""
        return Disclosed(report.but(tests=tests, stdout=stdout), withheld, is_partial)

    def _in_place_of_totals(self, whole: Grade | Report) -> dict[str, object]:
        shown: list[Subtotal] = [each for each in whole.subtotals if each.visibility in self.shown]
        points = {"score": sum_of(each.score for each in shown), "max_score": sum_of(each.max_score for each in shown)}
        return {**points} if self.shows_measures else {**points, "timing": None, "columns": ()}

    def _test(self, test: ReportedTest) -> ReportedTest:
        """A program could print its input, or tell of it by its exit status."""
        if test.name != self.contest_test:
            return test
        return test.but(output="" if test.passed else _CONTEST_SECRET, expected=None, actual=None, stderr="")

"""How a submission came by its score, and for staff which tests the class fails."""

import textwrap

from rai_course.grading.reports import report_of, reports_of
from rai_course.lookup import assignment_named, standings_around
from rai_course.results.disclosure import Disclosed
from rai_course.results.failure_rates import FailureRate, FailureRates
from rai_course.results.plain_text import plain_line, plain_text
from rai_course.results.standings import Result
from rai_course.results.tallies import Tallies
from rai_gateway.api.responses import reports as responses
from rai_gateway.api.route import Call, route
from rai_gateway.auth.grades import disclosure_for, no_such_submission, submission_named
from rai_gateway.auth.policy import Action
from rai_gateway.routes.staff.requests import ASSIGNMENT
from rai_shared.models.reports import Report, ReportedTest
from rai_shared.store import Store

_READ_AT_ONCE = 50


class ReportRoutes:
    def __init__(self, store: Store, tallies: Tallies) -> None:
        self._store, self._tallies = store, tallies

    @route("GET", "/v1/submissions/{job}/report", Action.READ)
    async def report(self, call: Call) -> responses.Report:
        """Its tests, its points and any penalty, as far as you may see them now.

        If it has been run again, those of its best run.
        """
        found = await submission_named(self._store, call, call["job"])
        assignment = await assignment_named(self._store, found.course, found.assignment)
        disclosure = disclosure_for(call, assignment, found)
        for result in (await standings_around(self._store, [found], assignment, disclosure)).results:
            if result.submission.id == (found.rerun_of or found.id):
                return shown_report(
                    result, disclosure.report(await report_of(self._store, result.best_run) or Report())
                )
        raise no_such_submission(found.id)

    @route("GET", f"{ASSIGNMENT}/tests", Action.SUPERVISE)
    async def failure_rates(self, call: Call) -> responses.FailureRates:
        """How many teams fail each test, for staff."""
        tallied = await self._tallies.of(await assignment_named(self._store, call.course.name, call["name"]))
        counted, rates = [line.counted.id for line in tallied.tally.teams.values()], FailureRates()
        for start in range(0, len(counted), _READ_AT_ONCE):
            submissions = await self._store.submissions.get_many(counted[start : start + _READ_AT_ONCE])
            for submission, report in (await reports_of(self._store, submissions)).items():
                rates.add(submission, report)
        return responses.FailureRates(tests=[_failure_rate(each) for each in rates.worst_first()])


def shown_report(result: Result, disclosed: Disclosed) -> responses.Report:
    report, grade, timing = disclosed.report, result.submission.grade, disclosed.report.timing
    return responses.Report(
        submission=result.submission.id,
        assignment=result.submission.assignment,
        state=grade.state if grade else "pending",
        score=result.score,
        max_score=report.max_score,
        partial=disclosed.is_partial,
        earned=result.earned,
        penalty=result.penalty,
        lateness=result.lateness.text if result.is_late else None,
        note=grade.note if grade and not result.has_passed else None,
        output=plain_text(report.output, report.output_format),
        stdout=plain_text(report.stdout, "ansi"),
        tests=[_test(each) for each in report.tests],
        withheld=[responses.WithheldTests(**each._asdict()) for each in disclosed.withheld],
        being_timed=bool(grade and grade.is_being_timed),
        contest=responses.ContestTime(seconds=timing.median, **dict(timing)) if timing else None,
        columns={
            plain_line(each.name): plain_line(each.value) if isinstance(each.value, str) else each.value
            for each in report.columns
        },
    )


def _test(test: ReportedTest) -> responses.ShownTest:
    remarks, stderr = plain_text(test.output, test.output_format), plain_text(test.stderr, "ansi")
    expected, actual = (text and plain_text(text) for text in (test.expected, test.actual))
    excerpts = {"Expected": expected, "Got": actual, "On stderr": stderr or None}
    quoted = (
        f"{label}:\n{textwrap.indent(text, '  ')}" if text else f"{label} nothing."
        for label, text in excerpts.items()
        if text is not None
    )
    return responses.ShownTest(
        **dict(test)
        | {
            "name": plain_line(test.name, test.name_format),
            "number": plain_line(test.number),
            "output": "\n".join(filter(None, (remarks, *quoted))),
            "remarks": remarks,
            "expected": expected,
            "actual": actual,
            "stderr": stderr,
        }
    )


def _failure_rate(rate: FailureRate) -> responses.FailureRate:
    reason = max(rate.reasons, key=rate.reasons.__getitem__, default=None)
    return responses.FailureRate(
        name=rate.name,
        visibility=rate.visibility,
        ran=rate.ran,
        failed=rate.reasons.total(),
        reason=reason,
        example=None if reason is None else rate.examples[reason],
    )

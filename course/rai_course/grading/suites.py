"""From an assignment's tests to what an executor runs, and from what it finds to a report. No I/O."""

import math
import posixpath

from rai_shared.models.assignments import Assignment, ScoredCase
from rai_shared.models.jobs import Job
from rai_shared.models.reports import Report, ReportedTest, Timing, Visibility
from rai_shared.models.suites import Case, CaseResult, Suite, SuiteResult, TimedCase


def place_of(path: str) -> str:
    """Where a path from the assignment's file lies among the tests' files, which have nothing above them."""
    return "/".join("_parent" if part == ".." else part for part in path.split("/"))


def tests_of(assignment: Assignment) -> Suite:
    return Suite(cases=tuple(_case(test, assignment) for test in assignment.tests))


def contest_of(assignment: Assignment) -> Suite:
    """It is a job of its own, so that nobody's points wait for a whole machine."""
    assert assignment.contest
    [test] = (each for each in assignment.tests if _is_timed(each, assignment))
    return Suite(contest=TimedCase(case=_case(test, assignment), runs=assignment.contest.runs))


def report_from(result: SuiteResult, assignment: Assignment) -> Report:
    pairs = zip(assignment.tests, result.cases, strict=True)
    return _summed([_reported(test, found) for test, found in pairs])


def unbuilt_report(assignment: Assignment, job: Job, compilers_words: str) -> Report:
    assert job.outcome
    tests = [
        _scored(test, passed=False).but(output="It was not run, as the build failed.") for test in assignment.tests
    ]
    return _summed(tests).but(output=f"The build failed: {job.outcome.reason}\n{compilers_words}".rstrip())


def with_timing(report: Report, result: SuiteResult) -> Report:
    """Students read its `output`, so that does not say how a run failed: a program could tell of its input by that."""
    if not result.contest or result.contest.failed:
        return report.but(output="It has no time in the contest, since it failed one of the timed runs.")
    return report.but(timing=Timing(runs=result.contest.seconds, machine=result.contest.machine))


def _case(test: ScoredCase, assignment: Assignment) -> Case:
    return Case(
        **test.model_dump(include={"name", "run", "args", "time", "output", "tolerance", "check"}),
        stdin=test.stdin and place_of(test.stdin),
        files=tuple((place_of(path), posixpath.basename(path)) for path in test.files),
        expect=test.expect and place_of(test.expect),
        hidden=test.visibility is not Visibility.VISIBLE or _is_timed(test, assignment),
    )


def _reported(test: ScoredCase, found: CaseResult) -> ReportedTest:
    why = f"{found.failure[0].upper()}{found.failure[1:]}." if found.failure else ""
    scored = _scored(test, passed=not found.failure).but(
        output=f"{why}\n{found.remarks}".strip(), seconds=found.seconds
    )
    if not found.failure:
        return scored
    return scored.but(expected=found.expected if test.expect else None, actual=found.output, stderr=found.errors)


def _scored(test: ScoredCase, *, passed: bool) -> ReportedTest:
    score = test.points if passed else 0
    return ReportedTest(name=test.name, passed=passed, score=score, max_score=test.points, visibility=test.visibility)


def _summed(tests: list[ReportedTest]) -> Report:
    score, most = math.fsum(each.score or 0 for each in tests), math.fsum(each.max_score or 0 for each in tests)
    return Report(score=round(score, 9), max_score=round(most, 9), tests=tuple(tests))  # so that 0.1 + 0.2 is 0.3


def _is_timed(test: ScoredCase, assignment: Assignment) -> bool:
    return bool(assignment.contest and assignment.contest.test == test.name)

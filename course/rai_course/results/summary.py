"""What was published, and how far the class has come, for the staff to read. No I/O."""

import textwrap
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from rai_course.assignments.deadlines import moment_text
from rai_course.assignments.rules import rules_document
from rai_course.results.standings import Result, Standings
from rai_shared.models.assignments import Assignment
from rai_shared.units import counted

_MOST_REASONS = 5


class Cause(NamedTuple):
    reason: str
    submissions: int
    job: str  # one to look at


def facts_of(standings: Standings) -> dict[str, str]:
    """By their labels."""
    assignment, results = standings.assignment, standings.results
    grade, score, contest = assignment.grading, assignment.scoring, assignment.contest
    facts = {
        "name": assignment.name,
        "deadline": moment_text(assignment.deadline, assignment.zone) if assignment.deadline else "none",
        **_facts_of_rules(assignment),
        "grades": "published" * assignment.grades_published,
        "extensions": "; ".join(
            f"{each.entrant} until {moment_text(each.deadline, assignment.zone)}" for each in assignment.extensions
        ),
        "overrides": "; ".join(f"{each.user} {each.score:.12g}" for each in assignment.overrides),
        "require": ", ".join(assignment.require),
        "counts": f"the {assignment.counts} submission of each {'team' if assignment.teams else 'student'}",
        "spec": "\n" + textwrap.indent(assignment.spec.rstrip(), "  ") if assignment.spec else "the student's",
        "grade": grade
        and ("; ".join(grade.run) or "a Gradescope autograder") + f" (files {grade.digest[:12]})" * bool(grade.source),
        "score": score and f"{score.best} sum of {score.pattern}" + f", given {score.require}" * bool(score.require),
        "tests": "".join(f"\n  {test.name}: {test.points:g}, {test.visibility}" for test in assignment.tests),
        "contest": contest and f"the median of {counted(contest.runs, 'run')} of {contest.test}",
        "submitted": f"{len(results):,} by {counted(len(standings.counted()), 'team')}; "
        f"{sum(each.is_late for each in results):,} late; {counted(standings.pending(), 'run')} not yet graded",
        "failed": _commonest(failures_in(standings)),
        "no score": _commonest(unscored_in(standings)),
    }
    return {label: text for label, text in facts.items() if text}


def _facts_of_rules(assignment: Assignment) -> dict[str, str]:
    labels = {"submissions_per_day": "daily limit"}
    return {
        labels.get(key, key): ", ".join(map(" ".join, value.items())) if isinstance(value, dict) else str(value or "")
        for key, value in rules_document(assignment).items()
    }


def failures_in(standings: Standings) -> list[Cause]:
    """Of the grader or the service, the commonest first."""
    return _causes(standings, lambda result: result.failure)


def unscored_in(standings: Standings) -> list[Cause]:
    """By the student's own doing, the commonest first."""
    return _causes(standings, _reason_for_no_score)


def _reason_for_no_score(result: Result) -> str:
    grade = result.submission.grade
    return grade.note if grade and not (result.has_passed or result.failure) else ""


def _causes(standings: Standings, reason_for: Callable[[Result], str]) -> list[Cause]:
    by_reason = defaultdict(list)
    for result in standings.results:
        if reason := reason_for(result):
            grade = result.submission.latest_grade
            by_reason[reason].append((grade and grade.grader) or result.submission.id)
    causes = (Cause(reason, len(jobs), jobs[-1]) for reason, jobs in by_reason.items())
    return sorted(causes, key=lambda each: -each.submissions)


def _commonest(causes: list[Cause]) -> str:
    lines = [f"{each.submissions:>6,}  {each.reason}; see job {each.job}" for each in causes[:_MOST_REASONS]]
    return "\n".join([counted(sum(each.submissions for each in causes), "submission"), *lines]) if lines else ""

"""A grade and its report, which are stored apart and must always agree."""

import hashlib
from collections.abc import Sequence

from rai_shared.models.assignments import Grade, Submission
from rai_shared.models.reports import Report
from rai_shared.store import Store


async def reports_of(store: Store, submissions: Sequence[Submission]) -> dict[str, Report]:
    """By submission, for each that has a grade. Where only a number was found, the report is that number."""
    grades = {each.id: each.grade for each in submissions if each.grade}
    stored = await store.reports.get_many([grade.report for grade in grades.values() if grade.report])
    bare = {key: Report(submission=key, score=grade.score, max_score=grade.max_score) for key, grade in grades.items()}
    return bare | {report.submission: report for report in stored}


async def report_of(store: Store, submission: Submission) -> Report | None:
    return (await reports_of(store, [submission])).get(submission.id)


async def record_grade(store: Store, submission: Submission, grade: Grade, report: Report) -> bool:
    """False if the submission has changed since it was read.

    The report is stored first, under an id of its own, so the grade that stands until then keeps its report.
    """
    if report != Report(score=report.score):
        report = _filed_under(submission, report)
        await store.reports.put(report)
    graded = submission.graded(grade.from_report(report))
    if not await store.submissions.replace(graded):
        return False
    for outdated in reports_named_by(submission) - reports_named_by(graded):
        await store.reports.delete(id=outdated)
    return True


def _filed_under(submission: Submission, report: Report) -> Report:
    """Gateways that grade it at once arrive at one id, and no later grade has that id again."""
    digest = hashlib.sha256(report.model_dump_json().encode()).hexdigest()[:16]
    return report.but(
        id=f"{submission.id}-{submission.revision}-{digest}",
        submission=submission.id,
        course=submission.course,
        assignment=submission.assignment,
    )


def reports_named_by(submission: Submission) -> set[str]:
    return {grade.report for grade in (submission.grade, submission.failed_regrade) if grade and grade.report}

"""submission_metadata.json, by which an autograder knows whose work it has, when it came, and what came before."""

import json
import zlib
from datetime import UTC, datetime
from typing import Any

from rai_course.grading.reports import report_of
from rai_shared.models.assignments import Assignment, Submission
from rai_shared.models.jobs import State
from rai_shared.models.reports import Report, ReportedTest
from rai_shared.store import Store

_USUAL_POINTS = 100.0  # graders parse the field, so it cannot be left empty
# These travel in the grader's job.
_MOST_PREVIOUS = 1000
_ALL_OUTPUTS = 50_000  # characters


async def metadata_of(store: Store, submission: Submission, assignment: Assignment) -> str:
    """A rerun is described as the submission that it repeats, or it would seem late and one too many."""
    if submission.rerun_of:
        submission = await store.submissions.get(id=submission.rerun_of) or submission
    return json.dumps(
        {
            "id": _number_for(submission.id),
            "created_at": _timestamp(submission.submitted_at),
            "submission_method": "upload",
            "assignment": assignment_as_told(assignment, submission),
            "users": [await _user(store, name) for name in submission.members],
            "previous_submissions": await _previous(store, submission, assignment),
        },
        ensure_ascii=False,
    )


def assignment_as_told(assignment: Assignment, submission: Submission) -> dict[str, Any]:
    return {
        "id": _number_for(f"{assignment.course} {assignment.name}"),
        "course_id": _number_for(assignment.course),
        "title": assignment.name,
        "total_points": str((assignment.autograder and assignment.autograder.points) or _USUAL_POINTS),
        "release_date": _timestamp(assignment.opens),
        "due_date": _timestamp(assignment.deadline_for(submission.owner, submission.team)),
        "late_due_date": _timestamp(assignment.refuses_after(submission.owner, submission.team)),
        "group_submission": assignment.teams,
        "group_size": len(submission.members) if assignment.teams else None,
    }


async def _user(store: Store, name: str) -> dict[str, Any]:
    user = await store.users.get(name=name)
    return {"id": _number_for(name), "name": (user and user.full_name) or name, "email": user.email if user else ""}


async def _previous(store: Store, submission: Submission, assignment: Assignment) -> list[dict[str, Any]]:
    """Oldest first."""
    theirs = await store.submissions.concerning(assignment, [submission.entrant], submission.members)
    earlier = [each for each in theirs if each.submitted_at < submission.submitted_at and _is_an_attempt(each)]
    earlier = sorted(earlier, key=lambda each: each.submitted_at)[-_MOST_PREVIOUS:]
    previous: list[dict[str, Any]] = [
        {
            "submission_time": _timestamp(each.submitted_at),
            "score": (each.grade and each.grade.score) or 0.0,
            "autograder_error": bool(each.grade and each.grade.note),
        }
        for each in earlier
    ]
    if earlier:
        previous[-1]["results"] = _results(await report_of(store, earlier[-1]) or Report())
    return previous


def _is_an_attempt(submission: Submission) -> bool:
    return not (submission.rerun_of or (submission.grade and submission.grade.state == State.CANCELLED))


def _results(report: Report) -> dict[str, Any]:
    """A grader that limits attempts gives these again, so they must read as the same report."""
    longest = _ALL_OUTPUTS // (len(report.tests) + 1)
    return {
        "score": report.score or 0.0,
        "output": report.output[:longest],
        "output_format": report.output_format,
        "tests": [_test(each, longest) for each in report.tests],
        "leaderboard": [column.model_dump() for column in report.columns],
    }


def _test(test: ReportedTest, longest_output: int) -> dict[str, Any]:
    same = {"name", "name_format", "number", "score", "max_score", "visibility", "output_format"}
    status = "passed" if test.passed else "failed"
    return test.model_dump(include=same, exclude_none=True) | {"status": status, "output": test.output[:longest_output]}


def _number_for(name: str) -> int:
    """Gradescope's ids are whole numbers."""
    return zlib.crc32(name.encode())


def _timestamp(moment: float | None) -> str | None:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="microseconds") if moment else None

"""Why a submission counts or does not, in words for its author. `standings.py` has decided it."""

from rai_course.results.standings import Choice, Result
from rai_shared.models.assignments import Assignment

_LATE_RULE = "A late submission never replaces one that was on time."


def why(assignment: Assignment, result: Result, choice: Choice | None) -> str:
    if result.submission.by_staff:
        return "The staff's own submissions never count."
    if result.is_cancelled or not choice:
        return "It was cancelled, so it does not count."
    if result is not choice.counted:
        return _why_not(assignment, result, choice.counted)
    if assignment.percent_off_a_day is not None:
        compared = ", after late penalties" * (assignment.counts == "best" and len(choice.results) > 1)
        is_any_late = any(each.lateness.share for each in choice.results)
        return f"{_why_chosen(assignment, result, len(choice.results))}{compared * is_any_late}."
    if result.is_late:
        return f"{_why_chosen(assignment, result, len(choice.results))}. It is late, but none was on time."
    on_time = sum(not each.is_late for each in choice.results)
    if on_time == len(choice.results):
        return f"{_why_chosen(assignment, result, on_time)}."
    return f"{_why_chosen(assignment, result, on_time, ' that was on time')}. {_LATE_RULE}"


def _why_chosen(assignment: Assignment, result: Result, candidates: int, which: str = "") -> str:
    if candidates == 1:
        return f"It is the only submission{which}"
    if assignment.counts == "last":
        return f"It is the last submission{which}, and the last one counts"
    if result.score is None:
        return f"No submission{which} has a score, and this is the latest of those that got furthest"
    return f"No submission{which} has a {_better(assignment)} score, and {_better(assignment)} is better"


def _why_not(assignment: Assignment, result: Result, counted: Result) -> str:
    if result.is_late and not counted.is_late and assignment.percent_off_a_day is None:
        return f"It is late. {_LATE_RULE}"
    if assignment.counts == "last":
        return "The last submission counts, and this is an earlier one."
    if result.progress == "pending":
        return "It has not been graded yet."
    if counted.score is None:
        return "Another submission got further, or got as far and is more recent."
    if result.score is None:
        return "It has no score, and another submission has one."
    if result.penalty and (result.earned or 0) > counted.score:
        return "After its late penalty, it is no better than another submission."
    if result.score == counted.score:
        return "An earlier submission has the same score."
    return f"Another submission has a {_better(assignment)} score, and {_better(assignment)} is better."


def _better(assignment: Assignment) -> str:
    return "lower" if assignment.best == "lowest" else "higher"

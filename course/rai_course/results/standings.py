"""Which submission counts, and who leads. No I/O, so a changed deadline or extension takes effect at once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rai_shared.models.course import Assignment, Submission
from rai_shared.models.jobs import State


class Result(NamedTuple):
    submission: Submission
    is_late: bool
    score: float | None  # the best of its own and its reruns'
    reruns: Sequence[Submission]

    @property
    def runs(self) -> list[Submission]:
        return [self.submission, *self.reruns]

    @property
    def has_passed(self) -> bool:
        return any(run.grade and not run.grade.note for run in self.runs)

    @property
    def needs_another_run(self) -> bool:
        """The service has failed every run of it so far."""
        return all(run.grade and run.grade.state == State.ERROR for run in self.runs)

    @property
    def failure(self) -> str:
        """Why it lacks a score that it may deserve, or keeps one from earlier rules. For staff."""
        if kept := next((run.failed_regrade for run in self.runs if run.failed_regrade), None):
            return f"{kept.failure or kept.note} (the earlier score stands)"
        return "" if self.has_passed else next((run.grade.failure for run in self.runs[::-1] if run.grade), "")


class Standings:
    def __init__(self, assignment: Assignment, submissions: Sequence[Submission]) -> None:
        self.assignment = assignment
        self._sign = -1 if assignment.scoring and assignment.scoring.best == "highest" else 1
        reruns = defaultdict(list)
        for each in sorted(submissions, key=lambda each: each.submitted_at):
            reruns[each.rerun_of].append(each)
        self.results = [self._result(each, reruns[each.id]) for each in reruns[None]]  # oldest first
        self._by_entrant: defaultdict[str, list[Result]] = defaultdict(list)
        self._by_member: defaultdict[str, list[Result]] = defaultdict(list)
        for result in filter(_stands, self.results):
            self._by_entrant[result.submission.entrant].append(result)
            for member in result.submission.members:
                self._by_member[member].append(result)

    def counted(self) -> list[Result]:
        """One for each team."""
        return [self._counted(results) for results in self._by_entrant.values()]

    def pending(self) -> int:
        """Runs that wait for a grade, or for a new one."""
        return sum(run.is_pending for result in self.results for run in result.runs)

    def credited_to(self, user: str) -> list[Result]:
        return self._by_member.get(user, [])

    def counted_for(self, user: str) -> Result | None:
        return self._counted(results) if (results := self.credited_to(user)) else None

    def ranking(self) -> list[tuple[int, Result]]:
        """Each team's best, with its rank from 1. Ties share one."""
        bests = (self.best(_eligible(results)) for results in self._by_entrant.values())
        ranked: list[tuple[int, Result]] = []
        for place, result in enumerate(sorted(filter(None, bests), key=self._merit), 1):
            is_tie = ranked and ranked[-1][1].score == result.score
            ranked.append((ranked[-1][0] if is_tie else place, result))
        return ranked

    def best(self, results: Iterable[Result]) -> Result | None:
        return min((each for each in results if each.score is not None), key=self._merit, default=None)

    def _counted(self, results: list[Result]) -> Result:
        eligible = _eligible(results)
        if self.assignment.counts == "last":
            return eligible[-1]
        return self.best(eligible) or max(reversed(eligible), key=_progress)

    def _merit(self, result: Result) -> tuple[float, float]:
        return self._sign * (result.score or 0), result.submission.submitted_at

    def _result(self, submission: Submission, reruns: list[Submission]) -> Result:
        deadline = self.assignment.deadline_for(submission.owner, submission.team)
        scores = [each.grade.score for each in (submission, *reruns) if each.grade and each.grade.score is not None]
        best = min(scores, key=lambda score: self._sign * score, default=None)
        is_late = deadline is not None and submission.submitted_at > max(deadline, submission.extension or 0)
        return Result(submission, is_late, best, reruns)


def _progress(result: Result) -> tuple[bool, bool]:
    """Among results without a score."""
    return result.has_passed, any(run.grade and run.grade.state == State.SUCCEEDED for run in result.runs)


def _stands(result: Result) -> bool:
    submission = result.submission
    return not (submission.by_staff or (submission.grade and submission.grade.state == State.CANCELLED))


def _eligible(results: list[Result]) -> list[Result]:
    """A late submission never displaces one that was on time."""
    return [each for each in results if not each.is_late] or results

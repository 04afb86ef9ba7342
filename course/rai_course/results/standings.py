"""Which submission counts, and who leads: the only statement of that. No I/O.

How a team or a person stands depends on the assignment and on their own submissions alone. `tallies.py` relies on it.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from rai_shared.models.course import Assignment, Submission
from rai_shared.models.jobs import State
from rai_shared.models.tallies import Line, Pick, Progress

RULES_VERSION = 1  # raise it with any change of what this file works out, and stored tallies are made anew


class Result(NamedTuple):
    submission: Submission
    deadline: float | None  # with any extension
    score: float | None  # the best of its own and its reruns'
    reruns: Sequence[Submission]

    @property
    def late_by(self) -> float | None:
        """Seconds, or None if it was on time."""
        at = self.submission.submitted_at
        return at - self.deadline if self.deadline and at > self.deadline else None

    @property
    def is_late(self) -> bool:
        return self.late_by is not None

    @property
    def is_cancelled(self) -> bool:
        return bool(self.submission.grade and self.submission.grade.state == State.CANCELLED)

    @property
    def runs(self) -> list[Submission]:
        return [self.submission, *self.reruns]

    @property
    def has_passed(self) -> bool:
        return any(run.grade and not run.grade.note for run in self.runs)

    @property
    def progress(self) -> Progress:
        if self.score is not None or self.has_passed:
            return "graded"
        return "no_score" if all(run.grade for run in self.runs) else "pending"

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


class Choice(NamedTuple):
    """Among the results of one team, or of one person."""

    results: list[Result]  # oldest first
    counted: Result
    best: Result | None  # differs from it only where the last one counts

    @property
    def line(self) -> Line:
        return Line(submissions=len(self.results), counted=_pick(self.counted), best=self.best and _pick(self.best))


class Standings:
    def __init__(self, assignment: Assignment, submissions: Iterable[Submission]) -> None:
        self.assignment = assignment
        self._sign, self._deadline_for = _sign_of(assignment), functools.cache(assignment.deadline_for)
        reruns = defaultdict(list)
        for each in sorted(submissions, key=lambda each: (each.submitted_at, each.id)):
            reruns[each.rerun_of].append(each)
        self.results = [self._result(each, reruns[each.id]) for each in reruns[None]]  # oldest first
        by_entrant, by_member = defaultdict(list), defaultdict(list)
        for result in self.results:
            if not (result.submission.by_staff or result.is_cancelled):
                by_entrant[result.submission.entrant].append(result)
                for member in result.submission.members:
                    by_member[member].append(result)
        self.teams = {entrant: self._choice(results) for entrant, results in by_entrant.items()}
        self.people = {member: self._choice(results) for member, results in by_member.items()}

    def counted(self) -> list[Result]:
        """One for each team."""
        return [choice.counted for choice in self.teams.values()]

    def pending(self) -> int:
        """Runs that wait for a grade, or for a new one."""
        return sum(run.is_pending for result in self.results for run in result.runs)

    def credited_to(self, user: str) -> list[Result]:
        return self.people[user].results if user in self.people else []

    def counted_for(self, user: str) -> Result | None:
        return self.people[user].counted if user in self.people else None

    def choice_about(self, result: Result) -> Choice | None:
        """Its team's, unless it counts only for a member who has since changed teams."""
        team = self.teams.get(result.submission.entrant)
        choices = team, *(self.people.get(member) for member in result.submission.members)
        return next((choice for choice in choices if choice and choice.counted is result), team)

    def best(self, results: Iterable[Result]) -> Result | None:
        """Of equal scores, the first."""
        scored = (each for each in results if each.score is not None)
        return min(scored, key=lambda each: self._sign * (each.score or 0), default=None)

    def _choice(self, results: list[Result]) -> Choice:
        eligible = [each for each in results if not each.is_late] or results  # late never displaces on time
        best = self.best(eligible)
        if self.assignment.counts == "last":
            return Choice(results, eligible[-1], best)
        return Choice(results, best or max(reversed(eligible), key=_how_far_it_got), best)

    def _result(self, submission: Submission, reruns: list[Submission]) -> Result:
        deadline = self._deadline_for(submission.owner, submission.team)
        scores = [each.grade.score for each in (submission, *reruns) if each.grade and each.grade.score is not None]
        best = min(scores, key=lambda score: self._sign * score, default=None)
        return Result(submission, deadline and max(deadline, submission.extension or 0), best, reruns)


class Place(NamedTuple):
    rank: int  # from 1; ties share one
    entrant: str
    best: Pick


def ranking(assignment: Assignment, teams: Mapping[str, Line]) -> list[Place]:
    sign, places = _sign_of(assignment), list[Place]()
    bests = [(entrant, line.best) for entrant, line in teams.items() if line.best]
    bests.sort(key=lambda each: (sign * (each[1].score or 0), each[1].submitted_at, each[1].id))
    for number, (entrant, best) in enumerate(bests, 1):
        is_tie = places and places[-1].best.score == best.score
        places.append(Place(places[-1].rank if is_tie else number, entrant, best))
    return places


def _sign_of(assignment: Assignment) -> int:
    """Times this, the best score is the least."""
    return -1 if assignment.scoring and assignment.scoring.best == "highest" else 1


def _how_far_it_got(result: Result) -> tuple[bool, bool]:
    """Among results without a score."""
    return result.has_passed, any(run.grade and run.grade.state == State.SUCCEEDED for run in result.runs)


def _pick(result: Result) -> Pick:
    return Pick(
        id=result.submission.id,
        entrant=result.submission.entrant,
        submitted_at=result.submission.submitted_at,
        deadline=result.deadline,
        is_late=result.is_late,
        progress=result.progress,
        score=result.score,
    )

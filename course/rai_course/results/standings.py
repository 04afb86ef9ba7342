"""Which submission counts, and which stands on the leaderboard: the only statement of that. No I/O.

How a team or a person stands depends on the assignment and on their own submissions alone. `tallies.py` relies on it.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from rai_course.results.lateness import Lateness, lateness_of
from rai_shared.models.assignments import Assignment, Grade, Submission
from rai_shared.models.jobs import State
from rai_shared.models.tallies import Entry, Line, Pick, Progress

RULES_VERSION = 2  # raise it with any change of what is worked out here, and stored tallies are made anew


class Result(NamedTuple):
    submission: Submission
    deadline: float | None  # with any extension
    earned: float | None  # the best score of its own and its reruns'
    score: float | None  # what the penalty leaves of that
    lateness: Lateness
    reruns: Sequence[Submission]

    @property
    def penalty(self) -> float:
        return self.lateness.off(self.earned or 0)

    @property
    def best_run(self) -> Submission:
        """The one that has earned the score."""
        return next((run for run in self.runs if run.grade and run.grade.score == self.earned), self.submission)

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
        if self.has_passed:  # only its timing can have failed
            return next((run.grade.failure for run in self.runs if run.grade and not run.grade.note), "")
        return next((run.grade.failure for run in self.runs[::-1] if run.grade), "")


class Choice(NamedTuple):
    """Among the results of one team, or of one person."""

    results: list[Result]  # oldest first
    counted: Result
    best: Result | None  # differs from it only where the last one counts
    entries: tuple[Entry, ...] = ()
    frozen: tuple[Entry, ...] = ()

    @property
    def line(self) -> Line:
        counted, best = _pick(self.counted), self.best and _pick(self.best)
        return Line(submissions=len(self.results), counted=counted, best=best, entries=self.entries, frozen=self.frozen)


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
        self.teams = {entrant: self._with_entries(self._choice(results)) for entrant, results in by_entrant.items()}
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
        eligible = results if self.assignment.percent_off_a_day is not None else _on_time_if_any(results)
        best = self.best(eligible)
        if self.assignment.counts == "last":
            return Choice(results, eligible[-1], best)
        return Choice(results, best or max(reversed(eligible), key=_how_far_it_got), best)

    def _result(self, submission: Submission, reruns: list[Submission]) -> Result:
        deadline = self._deadline_for(submission.owner, submission.team)
        scores = [each.grade.score for each in (submission, *reruns) if each.grade and each.grade.score is not None]
        earned = min(scores, key=lambda score: self._sign * score, default=None)
        deadline = deadline and max(deadline, submission.extension or 0)
        lateness = lateness_of(self.assignment, deadline, submission.submitted_at, submission.free_days)
        return Result(submission, deadline, earned, earned and lateness.left_of(earned), lateness, reruns)

    def _with_entries(self, choice: Choice) -> Choice:
        earlier = self._as_at(freeze, choice.results) if (freeze := self.assignment.leaderboard_freezes) else []
        frozen = self._entries(self._choice(earlier)) if earlier else ()
        return choice._replace(entries=self._entries(choice), frozen=frozen)

    def _as_at(self, moment: float, results: list[Result]) -> list[Result]:
        return [
            self._result(each.submission, [rerun for rerun in each.reruns if rerun.submitted_at <= moment])
            for each in results
            if each.submission.submitted_at <= moment
        ]

    def _entries(self, choice: Choice) -> tuple[Entry, ...]:
        by_machine = defaultdict(list)
        for result in choice.results:
            for entry in _measures_of(result):
                by_machine[entry.machine].append(entry)
        if by_machine or self.assignment.contest or not (best := choice.best):
            return tuple(min(entries, key=lambda each: each.order) for entries in by_machine.values())
        score = best.score or 0
        return (_entry(best, best.best_run.grade, order=(False, self._sign * score), figure=score),)


def _sign_of(assignment: Assignment) -> int:
    """Times this, the best score is the least."""
    return 1 if assignment.best == "lowest" else -1


def _on_time_if_any(results: list[Result]) -> list[Result]:
    return [each for each in results if not each.is_late] or results


def _measures_of(result: Result) -> Iterator[Entry]:
    """What its runs are ranked by, if not by the score. No penalty fits a time, so a late one follows all on time."""
    for grade in (run.grade for run in result.runs if run.grade):
        if timing := grade.timing:
            median = round(timing.median, 3)
            yield _entry(result, grade, order=(result.is_late, median), figure=median, machine=timing.machine)
        elif column := next((each for each in grade.columns if isinstance(each.value, float)), None):
            figure = float(column.value)
            order = result.is_late, figure if column.order == "asc" else -figure
            yield _entry(result, grade, order=order, figure=figure, columns=grade.columns)


def _entry(result: Result, grade: Grade | None, **rank: Any) -> Entry:
    return Entry(
        id=result.submission.id,
        submitted_at=result.submission.submitted_at,
        is_late=result.is_late,
        score=result.score,
        visibilities=grade.visibilities if grade else (),
        **rank,
    )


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
        days_late=result.lateness.days,
        penalty=result.penalty,
    )

"""Tells open pages that what they show of a course has changed.

It looks at the tallies, so it learns of a change whichever process has made it, and a page costs no read of the store.
A person hears of their own standing at once. What concerns a whole class is told to a few at a time, or each grade
on a deadline night would bring thousands of requests.
"""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from rai_course.results.tallies import Tallied, Tallies
from rai_shared.loops import every
from rai_shared.models.assignments import Assignment
from rai_shared.models.tallies import Line
from rai_shared.store import Store

STUDENTS_TOLD_A_SECOND, _WHEN_BUSY = 20, 5
_ROWS_FOR_STAFF_A_SECOND = 250  # each of them reads the whole class
_BETWEEN_TELLINGS = 3  # seconds, for one reader
_FULL_LOOK_EVERY = 10  # seconds; another gateway may have tallied a change before we saw it untallied


class Interest(NamedTuple):
    course: str
    user: str
    is_staff: bool
    in_standings: bool  # everyone's, and not only the user's own


class _Course(NamedTuple):
    """At one moment."""

    tallies: dict[str, Tallied]  # by assignment
    rules: tuple[tuple[str, int, int], ...] = ()  # of each: its name, its revision, and how many of its dates are past
    standings_version: int = 0

    @property
    def people(self) -> int:
        return max((len(each.tally.people) for each in self.tallies.values()), default=0)

    def own_part(self, interest: Interest) -> list[Line]:
        return [line for each in self.tallies.values() if (line := each.tally.people.get(interest.user))]

    def common_part(self, interest: Interest) -> object:
        return self.rules, interest.in_standings and self.standings_version


@dataclass(eq=False)
class _Reader:
    interest: Interest
    tell: Callable[[], None]
    own: list[Line] | None = None
    common: object = None
    told_at: float = 0

    def note(self, course: _Course) -> None:
        self.own, self.common = course.own_part(self.interest), course.common_part(self.interest)


class CourseFeed:
    def __init__(self, store: Store, tallies: Tallies, is_busy: Callable[[], bool]) -> None:
        self._store, self._tallies, self._is_busy = store, tallies, is_busy
        self._readers: set[_Reader] = set()
        self._courses: dict[str, _Course] = {}
        self._next_full_look = self._staffs_turn_at = 0.0

    @contextlib.contextmanager
    def telling(self, interest: Interest, tell: Callable[[], None]) -> Iterator[None]:
        self._readers.add(reader := _Reader(interest, tell))
        if course := self._courses.get(interest.course):
            reader.note(course)
        try:
            yield
        finally:
            self._readers.remove(reader)

    async def run(self) -> NoReturn:
        await every(1, self.look)

    async def look(self) -> None:
        names, now = {reader.interest.course for reader in self._readers}, time.monotonic()
        untallied = await self._store.submissions.assignments_with_untallied() if names else set()
        if is_full := now >= self._next_full_look:
            self._next_full_look = now + _FULL_LOOK_EVERY
        self._courses = {name: await self._course(name, None if is_full else untallied) for name in names}
        self._tell_those_concerned(now)

    async def _course(self, name: str, changed: set[tuple[str, str]] | None) -> _Course:
        """Without `changed`, any of its tallies may have."""
        last, tallies = self._courses.get(name, _Course({})), {}
        assignments = await self._store.assignments.find(course=name)
        for assignment in assignments:
            held = last.tallies.get(assignment.name)
            if not held or held.assignment != assignment or changed is None or (name, assignment.name) in changed:
                held = await self._tallies.of(assignment)
            tallies[assignment.name] = held
        rules = tuple((each.name, each.revision, _dates_past(each)) for each in assignments)
        return _Course(tallies, rules, last.standings_version + (_lines_of(tallies) != _lines_of(last.tallies)))

    def _tell_those_concerned(self, now: float) -> None:
        students = _WHEN_BUSY if self._is_busy() else STUDENTS_TOLD_A_SECOND
        room = {False: students, True: int(now >= self._staffs_turn_at)}  # by is_staff
        for reader in sorted(self._readers, key=lambda each: each.told_at):
            if not (course := self._courses.get(reader.interest.course)):
                continue
            earlier, reader.own = reader.own, course.own_part(reader.interest)
            if reader.own == earlier:
                is_due = now >= reader.told_at + _BETWEEN_TELLINGS and room[reader.interest.is_staff] > 0
                if not is_due or course.common_part(reader.interest) == reader.common:
                    continue
                room[reader.interest.is_staff] -= 1
                if reader.interest.is_staff:
                    self._staffs_turn_at = now + course.people // _ROWS_FOR_STAFF_A_SECOND
            reader.note(course)
            reader.told_at = now
            reader.tell()


def _lines_of(tallies: dict[str, Tallied]) -> list[dict[str, Line]]:
    return [lines for each in tallies.values() for lines in (each.tally.teams, each.tally.people)]


def _dates_past(assignment: Assignment) -> int:
    """As each passes, work becomes missing, a test is shown, or the like."""
    dates = [assignment.opens, assignment.deadline, assignment.leaderboard_freezes, assignment.closes_for_all]
    dates += [assignment.late.until if assignment.late else None, *(each.deadline for each in assignment.extensions)]
    return sum(date < time.time() for date in dates if date)

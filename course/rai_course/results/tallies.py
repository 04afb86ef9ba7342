"""Standings that are kept up, so that no reader pays for all of an assignment's submissions.

Whoever writes a submission leaves it *untallied*, by that same write. A reader gets the stored tally, with the lines
that untallied submissions touch worked out anew; under other rules, with all of them. So no answer is older than its
question, whichever process wrote last and wherever one died. Saving only keeps that remainder short.
"""

import asyncio
import hashlib
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, NoReturn

from rai_course.results.standings import RULES_VERSION, Choice, Standings
from rai_shared.batch_loader import BatchLoader
from rai_shared.loops import every
from rai_shared.models.assignments import Assignment, Submission
from rai_shared.models.tallies import Line, Tally, Untallied
from rai_shared.store import Store
from rai_shared.units import MIB, MINUTE

_SAVED_EVERY, _HELD_FOR = 20, 30 * MINUTE
_LARGEST_SAVED = 12 * MIB  # as JSON, so that it fits a document in MongoDB


@dataclass(frozen=True, eq=False)
class Tallied:
    """An assignment at one moment. Readers get the same object for as long as nothing changes."""

    assignment: Assignment
    tally: Tally
    includes: frozenset[Untallied] = frozenset()
    is_saved: bool = True

    @property
    def best(self) -> Literal["lowest", "highest"] | None:
        """Whether a `grade.run` gives scores by itself shows only once it has given one."""
        return self.assignment.best or ("highest" if any(line.best for line in self.tally.teams.values()) else None)


class Tallies:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._held: dict[tuple[str, str], _Held] = {}

    async def of(self, assignment: Assignment) -> Tallied:
        key = assignment.course, assignment.name
        if key not in self._held:
            self._held[key] = _Held(self._store, assignment)
        return await self._held[key].current()

    async def run(self) -> NoReturn:
        await every(_SAVED_EVERY, self.save)

    async def save(self) -> None:
        store, unsaved = self._store, {key for key, held in self._held.items() if not held.last.is_saved}
        for course, name in sorted(unsaved | await store.submissions.assignments_with_untallied()):
            if assignment := await store.assignments.get(course=course, name=name):
                tallied = await self.of(assignment)
                if not tallied.is_saved and _fits(tallied.tally) and await _write(store, tallied.tally):
                    self._held[course, name].saved = tallied
                    await store.submissions.mark_tallied(tallied.includes)
        self._held = {key: held for key, held in self._held.items() if time.monotonic() < held.until}


async def forget_tallies(store: Store) -> None:
    """After deleting submissions or taking a member out of some, which leaves nothing that names the lines to redo.

    An empty tally replaces each. Were it deleted, a gateway could save what it had worked out before.
    """
    for assignment in await store.assignments.find():
        while not await _write(store, _empty(assignment).but(revision=await _stored_revision(store, assignment))):
            pass


class _Held:
    """One assignment's tally in memory. Readers who come together share one look at the store."""

    def __init__(self, store: Store, assignment: Assignment) -> None:
        self._store, self._readers = store, BatchLoader(self._catch_up_for)
        self.last, self.until = Tallied(assignment, _empty(assignment)), 0.0
        self.saved: Tallied | None = None  # by this process just now, which spares it reading that back

    async def current(self) -> Tallied:
        self.until = time.monotonic() + _HELD_FOR
        return await self._readers.load(None)

    async def _catch_up_for(self, readers: list[None]) -> list[Tallied]:
        if saved := self.saved:
            stored = saved.tally.but(revision=saved.tally.revision + 1)
            self.last, self.saved = Tallied(saved.assignment, stored, saved.includes), None
        self.last = await _caught_up(self._store, self.last)
        return [self.last] * len(readers)


async def _caught_up(store: Store, last: Tallied) -> Tallied:
    # In this order, since a submission is marked as tallied only once a tally that has it is stored.
    assignment, course, name = last.assignment, last.assignment.course, last.assignment.name
    untallied = frozenset(await store.submissions.untallied(assignment))
    if await _stored_revision(store, assignment) != last.tally.revision:
        last = Tallied(assignment, await store.tallies.get(course=course, assignment=name) or _empty(assignment))
    assignment, tally = await store.assignments.get(course=course, name=name) or assignment, last.tally

    if tally.rules != (rules := _fingerprint(assignment)):
        submissions = await store.submissions.find(course=course, assignment=name)
        tally = await asyncio.to_thread(_whole, assignment, submissions)  # a large class takes most of a second
        tally = tally.but(rules=rules, revision=last.tally.revision)
    elif news := untallied - last.includes:
        entrants, members = {each.entrant for each in news}, {member for each in news for member in each.members}
        standings = Standings(assignment, await store.submissions.concerning(assignment, entrants, members))
        tally = _redone(tally, standings, entrants, members)
    elif assignment == last.assignment:
        return last
    return Tallied(assignment, tally, untallied, is_saved=last.is_saved and tally is last.tally)


def _whole(assignment: Assignment, submissions: list[Submission]) -> Tally:
    standings = Standings(assignment, submissions)
    return _redone(_empty(assignment), standings, standings.teams, standings.people)


def _redone(tally: Tally, standings: Standings, entrants: Collection[str], members: Collection[str]) -> Tally:
    """`standings` has all the submissions of those teams and people, and perhaps some of others."""

    def lines(old: Mapping[str, Line], choices: Mapping[str, Choice], names: Collection[str]) -> dict[str, Line]:
        kept = {name: line for name, line in old.items() if name not in names}
        return kept | {name: choices[name].line for name in names if name in choices}

    return tally.but(
        teams=lines(tally.teams, standings.teams, entrants), people=lines(tally.people, standings.people, members)
    )


def _fingerprint(assignment: Assignment) -> str:
    """Overrides lie over a tally and are not in it, so a TA who enters hundreds causes no work."""
    rules = assignment.model_dump_json(exclude={"revision", "overrides", "grades_published"})
    return hashlib.sha256(f"{RULES_VERSION} {rules}".encode()).hexdigest()


def _empty(assignment: Assignment) -> Tally:
    return Tally(course=assignment.course, assignment=assignment.name)


def _fits(tally: Tally) -> bool:
    return len(tally.model_dump_json().encode()) <= _LARGEST_SAVED


async def _stored_revision(store: Store, assignment: Assignment) -> int:
    """0 if there is none."""
    return int(await store.tallies.highest(course=assignment.course, assignment=assignment.name) or 0)


async def _write(store: Store, tally: Tally) -> bool:
    """False if another has been stored since this one's revision."""
    return await (store.tallies.replace(tally) if tally.revision else store.tallies.add(tally.but(revision=1)))

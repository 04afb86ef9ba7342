"""What is kept of the standings equals what is worked out afresh, whoever writes meanwhile and wherever one dies."""

import asyncio
import contextlib
import inspect
import itertools
import random

import pytest

from rai_course.results.standings import Standings
from rai_course.results.tallies import Tallies, forget_tallies
from rai_shared.errors import Unavailable
from rai_shared.models.course import Assignment, Extension, Grade, Override, Scoring, Submission

PEOPLE, TEAMS = ["ada", "bo", "c.y", "di"], [None, "red", "$blue.2"]
GRADES = [
    *(Grade(state="succeeded", score=score) for score in (1, 1, 2, 3)),
    *(Grade(state=state, note="no score") for state in ("succeeded", "failed", "cancelled")),
]
LAB = Assignment(name="lab", deadline=5, scoring=Scoring(pattern="(1)"))
ASSIGNMENTS = [LAB, LAB.but(course="other")]


class Watched:
    """A store, or a part of one, that awaits `before(name)` ahead of each call."""

    def __init__(self, target, before):
        self._target, self._before = target, before

    def __getattr__(self, name):
        if not inspect.iscoroutinefunction(part := getattr(self._target, name)):
            return Watched(part, self._before)

        async def call(*arguments, **keywords):
            await self._before(name)
            return await part(*arguments, **keywords)

        return call


class Term:
    """Two gateways. Between any two calls that the first makes of the store, anything may happen, or it may die."""

    def __init__(self, store, seed):
        self.store, self.random, self.ids = store, random.Random(seed), itertools.count()
        self.teams = {name: self.random.choice(TEAMS) for name in PEOPLE}
        self.is_unlucky = False
        self.first, self.second = Tallies(Watched(store, self.meanwhile)), Tallies(store)

    async def meanwhile(self, call):
        while self.is_unlucky and self.random.random() < 0.4:
            await self.something_happens()
        if self.is_unlucky and self.random.random() < (0.3 if call == "mark_tallied" else 0.03):
            self.first = Tallies(Watched(self.store, self.meanwhile))
            raise Unavailable("it has died")

    async def step(self):
        await self.something_happens()
        self.is_unlucky = True
        with contextlib.suppress(Unavailable):
            await (self.first.save() if self.random.random() < 0.6 else self.first.of(LAB))
        self.is_unlucky = False
        await self.check(self.random.choice([self.first, self.first, self.second, Tallies(self.store)]))

    async def check(self, gateway):
        named = self.assignment()
        assignment = await self.store.assignments.get(course=named.course, name=named.name)
        afresh = Standings(assignment, await self.submissions_to(assignment))
        kept = await gateway.of(named)
        assert kept.assignment == assignment
        assert kept.tally.teams == {name: choice.line for name, choice in afresh.teams.items()}
        assert kept.tally.people == {name: choice.line for name, choice in afresh.people.items()}

    async def something_happens(self):
        often = [self.hand_in, self.grade, self.second.save] * 5
        await self.random.choice([*often, self.rerun, self.regrade, self.revise, self.move, self.erase])()

    async def hand_in(self):
        assignment, owner = self.assignment(), self.random.choice(PEOPLE)
        team = self.teams[owner]
        submission = Submission(
            id=str(next(self.ids)),
            course=assignment.course,
            assignment=assignment.name,
            owner=owner,
            team=team,
            entrant=assignment.entrant(owner, team),
            members=tuple(name for name in PEOPLE if name == owner or (team and self.teams[name] == team)),
            by_staff=self.random.random() < 0.05,
            digest="",
            submitted_at=self.random.randrange(10),
        )
        await self.store.submissions.add(submission)

    async def grade(self):
        for each in await self.a_submission():
            await self.store.submissions.replace(each.graded(self.random.choice(GRADES)))

    async def rerun(self):
        for each in await self.a_submission():
            await self.store.submissions.add(each.but(id=str(next(self.ids)), rerun_of=each.id, grade=None))

    async def regrade(self):
        await self.store.submissions.request_regrade(self.assignment())

    async def revise(self):
        entrant = self.random.choice([f"user {self.random.choice(PEOPLE)}", "team red"])
        changes = [
            {"deadline": self.random.choice([None, 3, 7])},
            {"extensions": (Extension(entrant=entrant, deadline=8),)},
            {"overrides": (Override(user="ada", score=self.random.random(), reason="", by="ta", at=0),)},
            {"counts": self.random.choice(["best", "last"])},
            {"scoring": Scoring(pattern="(1)", best=self.random.choice(["lowest", "highest"]))},
        ]
        named, change = self.assignment(), self.random.choice(changes)
        await self.store.assignments.update(lambda each: each.but(**change), course=named.course, name=named.name)

    async def move(self):
        self.teams[self.random.choice(PEOPLE)] = self.random.choice(TEAMS)

    async def erase(self):
        for each in await self.a_submission():
            await self.store.submissions.delete(id=each.id)
        await forget_tallies(self.store)

    def assignment(self):
        return self.random.choices(ASSIGNMENTS, weights=[4, 1])[0]

    async def a_submission(self):
        recent = sorted(await self.submissions_to(self.assignment()), key=lambda each: int(each.id))[-3:]
        return self.random.sample(recent, min(1, len(recent)))

    async def submissions_to(self, assignment):
        return await self.store.submissions.find(course=assignment.course, assignment=assignment.name)


@pytest.mark.parametrize(("settings", "seed"), [("sqlite", 0), ("sqlite", 1), ("mongodb", 2)], indirect=["settings"])
async def test_what_is_kept_equals_what_is_worked_out_afresh(store, seed):
    for assignment in ASSIGNMENTS:
        await store.assignments.add(assignment)
    term = Term(store, seed)
    for _ in range(50):
        await term.step()
    await term.second.save()
    assert await store.submissions.assignments_with_untallied() == set()


async def test_readers_share_their_work_and_read_only_the_submissions_that_concern_a_change(store):
    calls, term = [], Term(store, seed=0)

    async def note(name):
        calls.append(name)

    async def calls_for(readers):
        calls.clear()
        assert len(set(await asyncio.gather(*(gateway.of(LAB) for _ in range(readers))))) == 1
        return calls

    term.assignment = lambda: LAB
    await store.assignments.add(LAB)
    await term.hand_in()
    await term.second.save()
    gateway = Tallies(Watched(store, note))
    assert await calls_for(readers=1) == ["untallied", "highest", "get", "get"], "though it has just started"
    assert await calls_for(readers=2000) == ["untallied", "highest", "get"]
    await term.grade()
    assert await calls_for(readers=2000) == ["untallied", "highest", "get", "concerning"]
    assert await gateway.of(LAB) is await gateway.of(LAB)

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
from rai_shared.loops import alongside
from rai_shared.models.assignments import Assignment, Extension, Grade, LateRule, Override, Scoring, Submission
from rai_shared.models.reports import Timing

PEOPLE, TEAMS = ["ada", "bo", "c.y", "di"], [None, "red", "$blue.2"]
GRADES = [
    *(Grade(state="succeeded", score=score) for score in (1, 1, 2, 3)),
    *(Grade(state="succeeded", score=3, timing=Timing(runs=(2,), machine=machine)) for machine in "ab"),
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


class Gateway:
    """Saves and reads for ever, one call of the store at a time, so that the seed alone decides how two interleave."""

    def __init__(self, term):
        self._term, self._orders, self._has_paused = term, asyncio.Queue(), asyncio.Queue()

    async def run(self):
        while True:
            tallies = Tallies(Watched(self._term.store, self._pause))
            with contextlib.suppress(Unavailable):
                while True:
                    await (tallies.save() if self._term.random.random() < 0.6 else self._term.check(tallies))

    async def advance(self, *, dies=False):
        await self._has_paused.get()
        self._orders.put_nowait(dies)
        self._has_paused.put_nowait(await self._has_paused.get())

    def end(self):
        """Its last look at the store outlives its task."""
        self._orders.put_nowait(True)

    async def _pause(self, call):
        self._has_paused.put_nowait(call)
        if await self._orders.get():
            raise Unavailable("it has died")


class Term:
    def __init__(self, store, seed):
        self.store, self.random, self.ids = store, random.Random(seed), itertools.count()
        self.teams = {name: self.random.choice(TEAMS) for name in PEOPLE}
        self.history = []  # the lab and its submissions, after each thing that has happened

    async def play(self, steps):
        await self.note()
        gateways = Gateway(self), Gateway(self)
        async with alongside(*(each.run() for each in gateways)):
            for _ in range(steps):
                await self.something_happens()
                await self.note()
                for gateway in self.random.choices(gateways, k=2):
                    for _ in range(self.random.choice([1, 1, 2, 3, 9])):
                        await gateway.advance(dies=self.random.random() < 0.02)
                await self.check(Tallies(self.store))
        for gateway in gateways:
            gateway.end()

    async def note(self):
        lab = await self.store.assignments.get(course=LAB.course, name=LAB.name)
        self.history.append((lab, await self.submissions_to(lab)))

    async def check(self, tallies):
        """No line is older than the question. If nothing happens meanwhile, that leaves one right answer."""
        asked_at = len(self.history) - 1
        kept, since = await tallies.of(LAB), self.history[asked_at:]
        assert kept.assignment in [lab for lab, _ in since]
        afresh = [Standings(kept.assignment, submissions) for _, submissions in since]
        for part in "teams", "people":
            lines = getattr(kept.tally, part)
            right = [{name: choice.line for name, choice in getattr(each, part).items()} for each in afresh]
            for name in set(lines).union(*right):
                assert lines.get(name) in [each.get(name) for each in right]

    async def something_happens(self):
        often = [self.hand_in, self.grade] * 10
        await self.random.choice([*often, self.rerun, self.regrade, self.revise, self.revise, self.move, self.erase])()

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
            free_days=self.random.randrange(2),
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
            {"late": self.random.choice([None, LateRule(per_day=50)])},
            {"leaderboard_freezes": self.random.choice([None, 4])},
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


@pytest.mark.parametrize(
    ("settings", "seed", "steps"), [("sqlite", 1, 100), ("sqlite", 6, 100), ("mongodb", 2, 30)], indirect=["settings"]
)
async def test_what_is_kept_equals_what_is_worked_out_afresh(store, seed, steps):
    for assignment in ASSIGNMENTS:
        await store.assignments.add(assignment)
    await Term(store, seed).play(steps)
    await Tallies(store).save()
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
    await Tallies(store).save()
    gateway = Tallies(Watched(store, note))
    assert await calls_for(readers=1) == ["untallied", "highest", "get", "get"], "though it has just started"
    assert await calls_for(readers=2000) == ["untallied", "highest", "get"]
    await term.grade()
    assert await calls_for(readers=2000) == ["untallied", "highest", "get", "concerning"]
    assert await gateway.of(LAB) is await gateway.of(LAB)
    await gateway.save()
    assert await calls_for(readers=1) == ["untallied", "highest", "get"], "and not what it has saved itself"

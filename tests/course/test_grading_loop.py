"""Two gateways' grading loops on one store."""

import asyncio
import time
from collections import Counter

import pytest

from rai_course.grading.loop import GradingLoop
from rai_course.grading.marking import Marking
from rai_shared.bus.memory import MemoryBus
from rai_shared.errors import Unavailable
from rai_shared.loops import alongside
from rai_shared.models.assignments import Assignment, Grade
from rai_shared.models.jobs import Outcome, State
from rai_shared.store.leases import Lease
from tests.harness import gradebook, records

ENDED = {"state": State.SUCCEEDED, "outcome": Outcome(state=State.SUCCEEDED, reason=""), "ended_at": 2}


class CountingMarker:
    def __init__(self, name, counts):
        self._name, self._counts = name, counts

    async def mark(self, submission, job, assignment):
        self._counts[self._name] += 1
        return Marking(Grade(state=job.state))


class CutOffMarker:
    def __init__(self, failures):
        self.failures = failures

    async def mark(self, submission, job, assignment):
        if self.failures:
            self.failures -= 1
            raise Unavailable("the archiver does not answer")
        return Marking(Grade(state=job.state))


@pytest.fixture
async def pending(store, monkeypatch):
    """A submission, whose grading the gateway `first` has the lease for."""
    monkeypatch.setattr("rai_course.grading.loop._PATIENCE", 0)
    await store.assignments.add(Assignment(name="lab"))
    await store.jobs.add(job := records.job(**ENDED))
    await store.submissions.add(gradebook.submission(job.id, "lab", [job.owner]))
    assert await Lease(store.leases, "grading", "first", 60).hold()
    return job.id


async def test_a_gateway_that_is_cut_off_from_the_archiver_lets_another_grade(store, pending):
    bus, graded, counts = MemoryBus(), asyncio.Queue(), Counter()
    first = GradingLoop(store, bus, CutOffMarker(1000), "first")
    second = GradingLoop(store, bus, CountingMarker("second", counts), "second")
    async with bus.as_gateway(graded.put_nowait), alongside(first.run(), second.run()), asyncio.timeout(20):
        assert (await graded.get()).job == pending
    assert counts == {"second": 1}


async def test_a_lone_gateway_goes_on_trying(store, pending):
    bus, graded = MemoryBus(), asyncio.Queue()
    lone = GradingLoop(store, bus, CutOffMarker(2), "first")
    async with bus.as_gateway(graded.put_nowait), alongside(lone.run()), asyncio.timeout(20):
        assert (await graded.get()).job == pending


async def test_one_gateway_grades_and_the_other_takes_over_when_it_stops(store):
    async def grade_a_class():
        await store.jobs.add_many(jobs := [records.job(f"student{number}", **ENDED) for number in range(10)])
        for job in jobs:
            await store.submissions.add(gradebook.submission(job.id, "lab", [job.owner]))
        async with asyncio.timeout(6):  # less than the lease
            assert {(await graded.get()).job for _ in jobs} == {job.id for job in jobs}

    bus, graded, counts = MemoryBus(), asyncio.Queue(), Counter()
    first, second = (GradingLoop(store, bus, CountingMarker(name, counts), name) for name in ("first", "second"))
    await store.assignments.add(Assignment(name="lab"))
    assert await Lease(store.leases, "grading", "first", 8).hold()
    async with bus.as_gateway(graded.put_nowait), alongside(second.run()):
        async with alongside(first.run()):
            await grade_a_class()
        assert counts == {"first": 10}
        await grade_a_class()
    assert counts == {"first": 10, "second": 10}


async def test_a_lease_has_one_holder_until_it_runs_out(store):
    leases = [Lease(store.leases, "duty", name, 60) for name in "abc"]
    held = await asyncio.gather(*(each.hold() for each in leases))
    assert sorted(held) == [False, False, True]
    rival = leases[held.index(False)]
    assert not await rival.hold()
    await store.leases.update(lambda lease: lease.but(until=time.time()), duty="duty")
    assert await rival.hold()
    await leases[held.index(True)].release()
    assert not await Lease(store.leases, "duty", "d", 60).hold()


async def test_the_holder_of_a_lease_that_is_on_offer_does_not_pause_and_a_rival_can_take_it(store):
    holder, rival = (Lease(store.leases, "duty", name, 60) for name in "ab")
    assert await holder.hold()
    await holder.offer()
    assert await holder.hold()
    assert await rival.hold()
    await holder.offer()  # which is no longer its own
    assert not await Lease(store.leases, "duty", "c", 60).hold()

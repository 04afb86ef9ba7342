"""A gateway with more to do than it can."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest

from rai_gateway.jobs import pacing
from rai_gateway.streaming import watcher
from rai_shared.models.fleet import FleetSnapshot
from tests.harness import records


@pytest.fixture
def gaps_between_turns(monkeypatch):
    """Of one pacer, by a made-up clock. Each turn takes its given seconds beside the others, as under load."""
    pacer, clock, gaps = pacing.Pacer(), SimpleNamespace(now=100.0), []

    async def sleep(seconds):
        gaps.append(max(seconds, 0))
        clock.now += gaps[-1]

    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(sleep=sleep))

    async def take(durations):
        gaps.clear()
        for seconds in durations:
            async with pacer.turn():
                clock.now += seconds
            clock.now -= seconds
        return gaps

    return take


async def test_a_store_that_is_always_far_away_holds_nobody_back(gaps_between_turns):
    assert max(await gaps_between_turns([0.3] * 50)) == pytest.approx(0)


async def test_turns_move_apart_while_the_service_is_slow_and_close_up_again(gaps_between_turns):
    await gaps_between_turns([0.01])
    assert (await gaps_between_turns([0.41] * 50))[-1] == pytest.approx(0.2, abs=0.01)
    assert (await gaps_between_turns([0.01] * 50))[-1] < 0.001


async def test_however_slow_it_is_one_a_second_begins(gaps_between_turns):
    assert 0.9 < max(await gaps_between_turns([0.01] + [600] * 50)) <= 1


async def test_followed_jobs_are_checked_a_few_at_a_time_and_each_in_its_turn(monkeypatch):
    async def snapshot():
        return FleetSnapshot()

    async def get(job_id):
        read.append(job_id)

    async def read_after_a_look():
        read.clear()
        await watching._reconcile()
        await asyncio.gather(*(watch.wait(0) for watch in watches))
        return list(read)

    monkeypatch.setattr(watcher, "_CHECKED_AT_ONCE", 2)
    monkeypatch.setattr(watcher, "wait_for", lambda *_: asyncio.sleep(0))
    store, read = SimpleNamespace(deployment=SimpleNamespace(snapshot=snapshot), jobs=SimpleNamespace(get=get)), []
    watching, jobs = watcher.Watcher(store, max_streams=9), [records.job() for _ in range(4)]
    with contextlib.ExitStack() as stack:
        watches = [stack.enter_context(watching.watch(job, "ada")) for job in jobs]
        await asyncio.gather(*(watch.wait(0) for watch in watches))
        first, second = [job.id for job in jobs[:2]], [job.id for job in jobs[2:]]
        assert [await read_after_a_look() for _ in range(3)] == [first, second, first]

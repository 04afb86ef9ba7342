"""Jobs that wait for others, told as lists of events."""

import pytest

from rai_shared.models.jobs import MAX_BLOCKED, Group, Parent
from rai_shared.units import DAY
from tests.harness.rounds import FAILURE, OUR_FAULT, SUCCESS, attempt, beat


async def reason_of(world, job_id):
    return (await world.store.jobs.get(job_id)).outcome.reason


async def test_a_child_has_no_place_in_line_and_starts_in_the_round_in_which_its_parent_succeeds(world, term):
    parent = await world.start_job(term)
    child = await world.submit(after=[Parent(id=parent)])
    assert (await world.round(term, beat(parent))).start == ()
    snapshot = await world.store.deployment.snapshot()
    assert (snapshot.places, snapshot.waiting) == ({}, ())
    assert [each.attempt for each in (await world.round(term, beat(parent, SUCCESS))).start] == [attempt(child)]


async def test_it_waits_through_our_own_retry_of_its_parent_and_through_a_new_scheduler(world, term):
    parent = await world.start_job(term)
    child = await world.submit(after=[Parent(id=parent)])
    await world.round(term, beat(parent, OUR_FAULT))
    await world.round(term := await world.new_term(), beat())
    assert (await world.state(parent), await world.state(child)) == (("running", 2), ("queued", 1))
    await world.round(term, beat(parent, SUCCESS, number=2))
    assert await world.state(child) == ("running", 1)


async def test_a_failure_ends_a_whole_chain_at_once_whatever_else_it_waits_for_but_not_a_resumption(world, term):
    first, slow = await world.start_job(term), await world.submit(needs={"gpus": 8})
    second = await world.submit(after=[Parent(id=slow), Parent(id=first)])
    world.now += 1
    third = await world.submit(after=[Parent(id=second)])
    resumed = await world.submit(after=[Parent(id=first, must_succeed=False)])
    await world.round(term, beat(first, FAILURE))
    assert await reason_of(world, second) == f"it waited for job {first}, which ended as failed"
    assert await reason_of(world, third) == f"it waited for job {second}, which ended as cancelled"
    assert await world.state(resumed) == ("running", 1)


@pytest.mark.parametrize(("last", "state"), [(SUCCESS, "running"), (FAILURE, "cancelled")])
async def test_a_group_is_waited_for_until_its_last_job_has_ended(world, term, last, state):
    members = [await world.submit(group=7, index=index) for index in range(2)]
    owner = (await world.store.jobs.get(members[0])).owner
    await world.store.groups.add(Group(owner=owner, number=7, created_at=0))
    child = await world.submit(after=[Parent(id=7)])
    await world.round(term, beat())
    await world.round(term, beat(members[0], SUCCESS))
    assert await world.state(child) == ("queued", 1)
    await world.round(term, beat(members[1], last))
    assert await world.state(child) == (state, 1)


async def test_its_longest_wait_in_line_counts_from_its_parents_end_and_that_for_a_parent_is_limited(world, term):
    parent = await world.start_job(term)
    patient = await world.submit(after=[Parent(id=parent)], needs={"gpus": 8})
    world.now -= MAX_BLOCKED - DAY
    forgotten = await world.submit(after=[Parent(id=parent)])
    world.now += MAX_BLOCKED + 20 * DAY
    await world.round(term, beat(parent))
    assert await reason_of(world, forgotten) == f"it waited for job {parent}, which did not end in 720h"
    await world.round(term, beat(parent, SUCCESS))
    await world.let_pass(term, 10, lambda: [beat()])
    assert await world.state(patient) == ("queued", 1)


async def test_a_blocked_job_can_be_cancelled_and_one_whose_parent_was_erased_ends(world, term):
    parent = await world.start_job(term)
    cancelled, orphan = await world.submit(after=[Parent(id=parent)]), await world.submit(after=[Parent(id="gone")])
    await world.store.jobs.request_cancel(cancelled)
    await world.round(term, beat(parent))
    assert await world.state(cancelled) == ("cancelled", 1)
    assert await reason_of(world, orphan) == "it waited for job gone, which no longer exists"

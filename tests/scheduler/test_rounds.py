"""Races in the scheduler, told as lists of events. The clock is the test's, and executors are their heartbeats."""

import pytest

from rai_shared.models.messages import JobChanged
from tests.harness import records
from tests.harness.rounds import FAILURE, LEASE, OUR_FAULT, PAST_THE_LEASE, SUCCESS, attempt, beat


async def test_a_start_is_ordered_until_the_executor_reports_it(world, term):
    job_id = await world.start_job(term)
    assert [each.attempt for each in (await world.round(term, beat())).start] == [attempt(job_id)]
    assert (await world.round(term, beat(job_id))).start == ()


async def test_a_heartbeat_that_frees_a_gpu_starts_a_job_without_waiting_for_the_reconcile(world, term):
    machine = records.machine(gpus=1)
    await world.store.jobs.add(job := records.job(needs={"gpus": 1}, submitted_at=world.now))
    await world.round(term, beat(machine=machine, busy_gpus=[machine.gpus[0].uuid]))
    assert await world.state(job.id) == ("queued", 1)
    await term.round([beat(machine=machine)], reconcile=False)
    assert await world.state(job.id) == ("running", 1)


async def test_a_cancel_that_overtakes_one_start_holds_up_no_other_of_its_round(world, term):
    cancelled, other = await world.submit(), await world.submit()
    await world.round(term)
    await world.store.jobs.request_cancel(cancelled)
    await term.round([beat()], reconcile=False)
    assert (await world.state(cancelled), await world.state(other)) == (("queued", 1), ("running", 1))
    await term.round([], reconcile=False)
    assert await world.state(cancelled) == ("cancelled", 1)


async def test_a_silent_executor_keeps_its_job_for_the_whole_lease_and_no_longer(world, term):
    job_id = await world.start_job(term)
    await world.let_pass(term, LEASE)
    assert await world.state(job_id) == ("running", 1)
    await world.let_pass(term, PAST_THE_LEASE - LEASE)
    assert await world.state(job_id) == ("queued", 2)


async def test_a_late_outcome_of_a_lost_attempt_changes_nothing(world, term):
    job_id = await world.start_job(term)
    await world.let_pass(term, PAST_THE_LEASE, lambda: [beat(executor="two")])
    orders = await world.round(term, beat(job_id, SUCCESS))
    assert orders.drop == (attempt(job_id),)
    assert await world.state(job_id) == ("running", 2)


async def test_only_our_faults_are_tried_again_and_three_times_at_most(world, term):
    theirs = await world.start_job(term)
    await world.round(term, beat(theirs, FAILURE))
    assert await world.state(theirs) == ("failed", 1)

    ours = await world.start_job(term)
    for number in (1, 1, 2, 2, 3, 3):  # an outcome is repeated until it is dropped
        await world.round(term, beat(ours, OUR_FAULT, number))
    assert await world.state(ours) == ("error", 3)


async def test_a_cancelled_job_whose_executor_is_lost_does_not_start_again(world, term):
    job_id = await world.start_job(term)
    await world.store.jobs.request_cancel(job_id)
    await world.let_pass(term, PAST_THE_LEASE)
    assert await world.state(job_id) == ("cancelled", 1)


async def test_an_outcome_counts_though_its_executor_restarted_before_it_was_read(world, term):
    job_id = await world.start_job(term)
    await world.round(term, beat(job_id, SUCCESS, status="gone"), beat(boot="next", booted_at=1))
    assert await world.state(job_id) == ("succeeded", 1)


async def test_a_straggler_from_an_earlier_boot_is_not_taken_for_a_restart(world, term):
    job_id = await world.start_job(term)
    await world.round(term, beat(boot="earlier", booted_at=-1))
    assert await world.state(job_id) == ("running", 1)


async def test_a_new_scheduler_gives_every_executor_a_whole_lease(world, term):
    job_id = await world.start_job(term)
    world.now += LEASE - 5
    heir = await world.new_term()
    await world.let_pass(heir, LEASE)
    assert await world.state(job_id) == ("running", 1)
    await world.let_pass(heir, PAST_THE_LEASE - LEASE)
    assert await world.state(job_id) == ("queued", 2)


async def test_a_scheduler_that_thaws_between_rounds_takes_no_job_from_its_executor(world, term):
    job_id = await world.start_job(term)
    await world.let_pass(await world.new_term(), 2 * LEASE, lambda: [beat(job_id)])
    await world.round(term)
    assert await world.state(job_id) == ("running", 1)


async def test_a_scheduler_that_thaws_within_a_round_takes_no_job_from_its_executor(world, term, monkeypatch):
    job_id = await world.start_job(term)
    draining = world.store.draining

    async def frozen():
        world.now += 2 * LEASE
        return await draining()

    monkeypatch.setattr(world.store, "draining", frozen)
    await world.round(term)
    assert await world.state(job_id) == ("running", 1)


async def test_a_job_that_a_deposed_scheduler_started_is_neither_dropped_nor_started_twice(world, term):
    heir = await world.new_term()
    job_id = await world.start_job(term)
    orders = await world.round(heir, JobChanged(job=job_id), beat(job_id))
    assert (orders.start, orders.drop) == ((), ())
    assert await world.state(job_id) == ("running", 1)


async def test_a_job_that_only_a_deposed_scheduler_heard_of_still_runs(world, term):
    heir = await world.new_term()
    job_id = await world.submit()
    await world.round(term)
    await world.let_pass(heir, LEASE, lambda: [beat()])
    assert await world.state(job_id) == ("running", 1)


@pytest.mark.parametrize(("outcome", "due"), [(SUCCESS, []), (OUR_FAULT, [2])], ids=["ended", "queued again"])
async def test_what_a_deposed_scheduler_recorded_last_reaches_its_heir(world, term, outcome, due):
    job_id = await world.start_job(term)
    heir = await world.new_term()
    await world.round(term, beat(job_id, outcome, status="sick"))
    await world.let_pass(heir, LEASE, lambda: [beat()])
    assert [each.attempt.number for each in (await world.round(heir, beat())).start] == due


async def test_jobs_that_are_erased_from_the_store_are_stopped_and_forgotten(world, term):
    running, waiting = await world.start_job(term), await world.submit(needs={"gpus": 1})
    await world.round(term, beat(running))
    await world.store.jobs.delete([running, waiting])
    await world.let_pass(term, PAST_THE_LEASE, lambda: [beat(running)])
    assert (await world.round(term, beat(running))).drop == (attempt(running),)
    snapshot = await world.store.deployment.snapshot()
    assert (snapshot.waiting, snapshot.executors[0].running) == ((), 0)

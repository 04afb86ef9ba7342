"""Placement's promises, as examples and as properties of whole simulated evenings."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rai_scheduler.placement.fair_share import PATIENCE
from rai_scheduler.placement.load import share_of
from rai_scheduler.placement.planner import place
from rai_scheduler.reporting.snapshot import snapshot_of
from rai_scheduler.state import lifecycle
from rai_scheduler.state.active_jobs import ActiveJobs
from rai_scheduler.state.executors import ExecutorRegistry
from rai_shared.models.fleet import FleetSnapshot, Shape, most_nodes
from rai_shared.models.jobs import FailedAttempt, Needs, Outcome, Placement, State
from rai_shared.units import GIB
from tests.harness import records
from tests.harness.records import machine, pool

GENERATIONS = ["pascal", "volta", "ampere"]


class Evening:
    """The scheduler's pure parts, with a clock that the test moves."""

    def __init__(self, **machines):
        self.machines, self.now, self.active = machines, 0, ActiveJobs()
        self.registry = ExecutorRegistry(FleetSnapshot(), lease=10**9, now=0)
        for name in machines:
            self.hear(name)

    def hear(self, name, **fields):
        self.registry.hear(records.heartbeat(name, machine=self.machines[name], **fields), now=0)

    def submit(self, owner="ada", count=1, fields=None, **needs):
        for _ in range(count):
            self.active.note(job := records.job(owner, needs, **fields or {}))
        return job.id

    def place(self):
        active = self.active
        plan = place(
            active.lanes(), self.registry.offers(0), self.registry.load(active, 0), active.usage, active.passed_over
        )
        active.passed_over.update(plan.passed_over)
        for job, allocations in plan.starts:
            placements = tuple(Placement(boot="", **allocation._asdict()) for allocation in allocations)
            self._note(lifecycle.start(job, job.attempt, placements, self.now + 1))
        return plan.starts

    def leave_pending(self, job_id):
        job = self.active.jobs[job_id]
        self._note(lifecycle.leave_pending(job, job.attempt, self.now + 1) or job)

    def finish(self, job_id):
        self.leave_pending(job_id)
        self.now += 1
        job = self.active.jobs[job_id]
        self._note(lifecycle.finish(job, job.attempt, Outcome(state=State.SUCCEEDED, reason=""), self.now + 1))

    def running(self):
        jobs = [job for job in self.active.jobs.values() if job.state is State.RUNNING]
        return sorted(jobs, key=lambda job: job.started_at or 0)

    def snapshot(self):
        return snapshot_of(self.active, self.registry, 0)

    def _note(self, job):
        self.active.note(job.but(revision=job.revision + 1))


some_shapes = st.builds(
    Shape,
    architecture=st.sampled_from(["amd64", "ppc64le"]),
    cores=st.sampled_from([0, 8]),
    memory=st.sampled_from([0, 32 * GIB]),
    gpus=st.sampled_from([0, 1, 4]),
    gpu_generation=st.sampled_from([None, *GENERATIONS]),
    gpu_memory=st.sampled_from([0, 16 * GIB]),
)


@st.composite
def fleets(draw):
    """Two executors may share a host, and with it the cores, memory and GPUs."""
    machines = {}
    for name in ["pool", "pool's twin"][: draw(st.integers(0, 2))]:
        machines[name] = pool(
            shapes=draw(st.lists(some_shapes, max_size=2)), max_pending=2, slots=draw(st.integers(1, 8))
        )
    for host in "abc"[: draw(st.integers(not machines, 3))]:
        shared = machine(
            host,
            gpus=draw(st.sampled_from([0, 1, 4])),
            generation=draw(st.sampled_from(GENERATIONS)),
            architecture=draw(st.sampled_from(["amd64", "ppc64le"])),
            jobs_per_gpu=draw(st.integers(1, 2)),
            labels=draw(st.sampled_from([(), ("lab",)])),
            swarm=draw(st.sampled_from([None, "swarm"])),
            manages_swarm=draw(st.booleans()),
        )
        for twin in range(draw(st.integers(1, 2))):
            machines[f"{host}{twin}"] = shared.but(slots=draw(st.integers(1, 4)))
    return machines


some_needs = st.fixed_dictionaries(
    {},
    optional={
        "architecture": st.sampled_from(["amd64", "ppc64le"]),
        "cores": st.sampled_from([1, 5, 8, 9]),
        "memory": st.sampled_from([GIB, 20 * GIB, 64 * GIB]),
        "gpus": st.sampled_from([1, 2, 4]),
        "gpu_generation": st.sampled_from(GENERATIONS),
        "gpu_memory": st.sampled_from([8 * GIB, 24 * GIB]),
        "exclusive": st.booleans(),
        "queue": st.just("lab"),
        "nodes": st.sampled_from([2, 3, 5]),
    },
)


def assert_sound(evening):
    """Written without the code under test."""
    on_executor, on_host, on_gpu = Counter(), {}, Counter()
    pooled = [job for job in evening.running() if evening.machines[job.placements[0].executor].pool]
    fixed = [job for job in evening.running() if job not in pooled]
    assert_sound_in_pools(evening, pooled)
    for job in fixed:
        first, *others = nodes = [evening.machines[placement.executor] for placement in job.placements]
        assert len(nodes) == job.needs.nodes
        assert all(other.architecture == first.architecture for other in others)
        if any(other.host != first.host for other in others):
            assert first.manages_swarm
            assert all(node.swarm for node in nodes)
    for placement, needs in [(placement, job.needs) for job in fixed for placement in job.placements]:
        where = evening.machines[placement.executor]
        cards = [gpu for gpu in where.gpus if gpu.uuid in placement.gpus]
        assert needs.architecture in (None, where.architecture)
        assert needs.queue in (None, *where.labels)
        assert len(cards) == len(placement.gpus) == needs.gpus
        for gpu in cards:
            assert gpu.memory >= needs.gpu_memory
            assert GENERATIONS.index(gpu.generation) >= GENERATIONS.index(needs.gpu_generation or "pascal")
        on_executor[placement.executor] += 1
        on_gpu.update(placement.gpus)
        on_host.setdefault(where.host, []).append(needs)
    for name, where in evening.machines.items():
        here = on_host.get(where.host, [])
        assert on_executor[name] <= where.slots
        assert all(on_gpu[gpu.uuid] <= where.jobs_per_gpu for gpu in where.gpus)
        assert sum(needs.cores for needs in here) <= where.cores
        assert sum(needs.memory for needs in here) <= where.memory
        assert len(here) == 1 or not any(needs.exclusive for needs in here)


def assert_sound_in_pools(evening, jobs):
    for job in jobs:
        [name], needs = {placement.executor for placement in job.placements}, job.needs
        assert [placement.gpus for placement in job.placements] == [()] * needs.nodes
        assert needs.queue is None
        assert not (shapes := evening.machines[name].pool.shapes) or any(
            needs.architecture in (None, shape.architecture)
            and needs.gpus <= shape.gpus
            and needs.cores <= (shape.cores or needs.cores)
            and needs.memory <= (shape.memory or needs.memory)
            and needs.gpu_memory <= (shape.gpu_memory or needs.gpu_memory)
            and GENERATIONS.index(needs.gpu_generation or "pascal")
            <= GENERATIONS.index(shape.gpu_generation or "ampere")
            for shape in shapes
        )
    in_flight = Counter(placement.executor for job in jobs for placement in job.placements)
    assert all(count <= evening.machines[name].slots for name, count in in_flight.items())
    pending = Counter(job.needs for job in jobs if job.is_pending)
    assert max(pending.values(), default=0) <= 2
    assert sum(count for needs, count in pending.items() if needs.nodes > 1) <= 1


@given(fleets(), st.lists(st.tuples(st.sampled_from("xyz"), some_needs), max_size=30), st.randoms())
def test_never_over_capacity_never_a_wrong_match_and_all_that_can_run_does(machines, arrivals, random):
    evening = Evening(**machines)
    while arrivals or evening.running():
        if arrivals and (not evening.running() or random.random() < 0.7):
            owner, needs = arrivals.pop()
            evening.submit(owner, count=random.choice([1, 1, 3]), **needs)
        else:
            random.choice([evening.leave_pending, evening.finish])(random.choice(evening.running()).id)
        evening.place()
        assert_sound(evening)
    assert not any(starts_on_an_idle_fleet(dict(job.needs), machines) for job in evening.active.jobs.values())
    assert not any(
        job.needs.nodes == 1 <= most_nodes(job.needs, [*machines.values()]) for job in evening.active.jobs.values()
    )


def starts_on_an_idle_fleet(needs, machines):
    evening = Evening(**machines)
    evening.submit(**needs)
    return bool(evening.place())


@given(fleets(), some_needs)
def test_the_gateway_refuses_no_job_that_could_start(machines, needs):
    if starts_on_an_idle_fleet(needs, machines):
        assert most_nodes(Needs(**needs), list(machines.values())) >= needs.get("nodes", 1)


@given(fleets(), some_needs, st.lists(some_needs, min_size=1, max_size=3), st.booleans())
def test_no_stream_of_other_jobs_starves_one(machines, needs, others, has_used_much):
    evening = Evening(**machines)

    def keep_the_fleet_busy():
        for index, other in enumerate([{}, *others]):
            if evening.active.waiting()[Needs(**other)] < 30:
                evening.submit(f"other{index}", count=30, **other)
        return evening.place()

    keep_the_fleet_busy()
    evening.active.usage[share_of(records.job("victim"))] = 30 * has_used_much
    victim = evening.submit("victim", **needs)
    for _ in range(300):
        for job_id in list(evening.active.pending):
            evening.leave_pending(job_id)
        evening.finish(evening.running()[0].id)
        if any(start.job.id == victim for start in keep_the_fleet_busy()):
            return
    assert not starts_on_an_idle_fleet(needs, machines)


def test_nodes_spread_over_a_swarm_from_its_manager_and_two_such_jobs_take_turns():
    evening = Evening(
        worker=machine("a", slots=2, swarm="s"),
        manager=machine("b", slots=1, swarm="s", manages_swarm=True),
        apart=machine("c", slots=1),
    )
    first, second = evening.submit("ada", nodes=3), evening.submit("bob", nodes=3)
    [start] = evening.place()
    assert (start.job.id, [allocation.executor for allocation in start.allocations]) == (
        first,
        ["manager", "worker", "worker"],
    )
    assert "3 nodes must all be free at once" in evening.snapshot().waiting[0].reason
    evening.finish(first)
    assert [start.job.id for start in evening.place()] == [second]


def test_a_line_for_one_gpu_holds_one_slot_beside_it():
    evening = Evening(one=machine(gpus=1, slots=4))
    for owner in "abcde":
        evening.active.passed_over[evening.submit(owner, gpus=1)] = PATIENCE
    evening.submit("cpu", count=4)
    assert [start.job.owner for start in evening.place()] == ["a", "cpu", "cpu"]


def test_a_first_job_passes_anothers_hundredth():
    evening = Evening(one=machine(slots=1))
    evening.submit("greedy", count=100)
    [running] = evening.place()
    first = evening.submit("modest")

    assert evening.snapshot().places[first] == 1
    evening.finish(running.job.id)
    assert [start.job.id for start in evening.place()] == [first]


def test_a_team_has_one_share_however_many_members():
    evening = Evening(one=machine(slots=4))
    for member in "abc":
        evening.submit(member, count=4, fields={"team": "big"})
    evening.submit("solo", count=4)
    assert Counter(start.job.team for start in evening.place()) == {"big": 2, None: 2}


def test_busy_courses_divide_the_fleet_by_their_shares_and_not_by_their_sizes():
    evening = Evening(one=machine(slots=8))
    evening.active.weights = {"small": 3}
    evening.submit("alone", count=20, fields={"course": "small"})
    for student in "abcdefgh":
        evening.submit(student, count=2, fields={"course": "large"})
    assert Counter(start.job.course for start in evening.place()) == {"small": 6, "large": 2}


def test_courses_take_one_slot_in_turns_by_their_shares_and_one_alone_has_it_all():
    evening = Evening(one=machine(slots=1))
    evening.active.weights = {"first": 2}
    for course in "first", "second":
        evening.submit(count=20, fields={"course": course})
    turns = []
    while starts := evening.place():
        turns.append(starts[0].job.course)
        evening.finish(starts[0].job.id)
    assert (Counter(turns[:30]), turns[30:]) == ({"first": 20, "second": 10}, ["second"] * 10)


def test_a_team_is_not_charged_for_its_namesake_in_another_course():
    evening = Evening(one=machine(slots=3))
    evening.submit("ada", count=2, fields={"course": "other", "team": "red"})
    evening.place()
    first = evening.submit("bo", fields={"team": "red"})
    evening.submit("cy", fields={"team": "blue"})
    assert [start.job.id for start in evening.place()] == [first]


def test_a_users_running_jobs_can_be_capped():
    evening = Evening(one=machine(slots=4))
    evening.submit(count=4, fields={"max_running": 2})
    assert (len(evening.place()), evening.place()) == (2, [])
    assert "limit of running jobs" in evening.snapshot().waiting[0].reason


def test_small_jobs_fill_gaps_until_a_large_ones_patience_is_over():
    evening = Evening(one=machine(gpus=4, slots=8))
    evening.submit("small", count=50, gpus=1)
    evening.place()
    large = evening.submit("large", gpus=4)

    starts = []
    while large not in starts:
        evening.finish(next(job.id for job in evening.running() if job.needs.gpus))
        starts += [start.job.id for start in evening.place()]
        if len(starts) == PATIENCE and len(evening.running()) == 3:
            evening.submit("cpu")
            assert len(evening.place()) == 1  # what the large job does not need stays in use
    assert starts.index(large) == PATIENCE


def test_preferences_among_machines_that_fit():
    evening = Evening(gpu=machine("g", gpus=1), bare=machine("b"), warm=machine("w"))
    for name in ("gpu", "warm"):
        evening.hear(name, images={"image:1"})
    evening.submit()
    evening.submit(fields={"setbacks": [FailedAttempt(executor="warm", reason="")]})
    assert [start.allocations[0].executor for start in evening.place()] == ["warm", "bare"]


def test_a_gpu_is_not_free_while_a_container_holds_it():
    evening = Evening(one=machine(gpus=1))
    evening.hear("one", busy_gpus=["GPU-host-0"])
    evening.submit(gpus=1)
    assert evening.place() == []
    evening.hear("one")
    assert len(evening.place()) == 1


def test_a_waiting_job_is_told_why():
    def reason(**needs):
        evening = Evening(one=machine(gpus=4, slots=8))
        evening.submit(count=3, gpus=1, cores=2)
        evening.submit(**needs)
        evening.place()
        evening.submit(**needs)
        return evening.snapshot().waiting[0].reason

    assert reason(architecture="amd64", gpus=1) == "all 4 amd64 GPUs are busy"
    assert reason(gpus=2) == "no machine has 2 GPUs free"
    assert reason(cores=4) == "no machine has 4 cores free"
    assert reason(exclusive=True) == "it needs a machine to itself"
    assert reason(architecture="arm64") == "waiting for a machine with arm64 to join"


def test_a_job_goes_only_where_its_features_are_listed():
    evening = Evening(old=machine("old"), new=machine("new", slots=1, features=["commands.strict"]))
    evening.submit(count=2, features=["commands.strict"])
    assert [start.allocations[0].executor for start in evening.place()] == ["new"]
    evening.submit("bob")
    assert [start.allocations[0].executor for start in evening.place()] == ["old"]
    evening.submit(features=["teleport"])
    assert evening.snapshot().waiting[-1].reason == "waiting for a machine with any CPU, support for teleport to join"


def executors_of(starts):
    return [start.allocations[0].executor for start in starts]


@pytest.mark.parametrize("nodes", [1, 2])
def test_a_machine_with_room_comes_before_a_pool_unless_it_has_failed_the_job(nodes):
    evening = Evening(pool=pool(), gpu=machine("g", gpus=2, slots=nodes), plain=machine("p", slots=nodes))
    evening.hear("pool", images={"image:1"})
    failed = {"setbacks": [FailedAttempt(executor=name, reason="") for name in ("plain", "gpu")]}
    for job, executor in ({"fields": failed}, "pool"), ({}, "plain"), ({}, "gpu"), ({}, "pool"):
        job_id = evening.submit(nodes=nodes, **job)
        assert executors_of(evening.place()) == [executor]
        evening.leave_pending(job_id)


def test_a_pool_counts_only_slots():
    evening = Evening(pool=pool(shapes=[Shape(architecture="amd64", cores=8, gpus=1)], slots=3))
    for _ in range(3):
        job_id = evening.submit(cores=8, gpus=1, exclusive=True)
        assert len(evening.place()) == 1
        evening.leave_pending(job_id)
    evening.submit()
    assert evening.place() == []
    assert evening.snapshot().waiting[0].reason == "the Kubernetes pool has 3 of its 3 slots in use"


def test_what_a_pool_has_no_room_to_keep_pending_waits_its_fair_turn():
    evening = Evening(pool=pool(max_pending=2), small=machine(slots=1))
    evening.submit("greedy", count=50)
    *_, pending = evening.place()
    modest = evening.submit("modest")
    assert evening.place() == []
    reason = "the one slot is busy, and the Kubernetes pool has yet to start 2 jobs like it"
    assert evening.snapshot().waiting[0].reason == reason
    evening.leave_pending(pending.job.id)
    assert [start.job.id for start in evening.place()] == [modest]


def test_one_job_of_several_nodes_is_pending_at_a_time():
    evening = Evening(pool=pool())
    first, second = evening.submit(nodes=2), evening.submit(nodes=3)
    assert [start.job.id for start in evening.place()] == [first]
    assert evening.snapshot().waiting[0].reason == "the Kubernetes pool has yet to start another job of several nodes"
    evening.leave_pending(first)
    assert [start.job.id for start in evening.place()] == [second]


@pytest.mark.parametrize("stuck", [{"gpus": 64}, {"nodes": 2}])
def test_jobs_that_pend_for_ever_hold_up_none_of_other_needs(stuck):
    evening = Evening(pool=pool(slots=3))
    evening.submit("hopeful", count=20, **stuck)
    evening.place()
    for _ in range(3 * PATIENCE):
        job_id = evening.submit()
        assert [start.job.id for start in evening.place()] == [job_id]
        evening.finish(job_id)


def test_the_time_that_a_job_is_pending_is_not_counted_as_use():
    evening = Evening(pool=pool())
    job_id = evening.submit()
    evening.place()
    evening.now += 1000
    evening.finish(job_id)
    assert evening.active.usage == {"default": 1, "default user ada": 1}

"""What every store adapter must do."""

import asyncio
import itertools

from rai_admin.bootstrap.adapters import open_store
from rai_shared.models.assignments import Assignment, Grade, Submission
from rai_shared.models.fleet import Address, Drain, ExecutorRow, FleetSnapshot, Sample, SharedImage
from rai_shared.models.job_metrics import JobMetrics
from rai_shared.models.jobs import Group, Outcome, State
from rai_shared.models.output import Batch
from rai_shared.models.record import Revised
from rai_shared.models.sources import Source
from rai_shared.models.users import Grants, Membership, User
from rai_shared.store import Store
from rai_shared.store.collection import Schema
from tests.harness import gradebook, records


def user(name, key):
    return User(name=name, access_key=key, secret_hash="hash", grants=Grants(max_memory=1 << 40))


def source(name, owner="ada", created_at=1):
    specs = (("rai_build.yml", b"\xff\xfe\0"),)
    return Source(id=name, owner=owner, files=1, size=2, packs=("p",), specs=specs, created_at=created_at, kept_until=9)


async def test_users_are_found_by_name_and_by_their_current_key(store):
    assert await store.users.add(user("bo", "k2"))
    assert await store.users.add(user("ada", "k1"))
    assert not await store.users.add(user("ada", "k3"))
    assert [await store.users.replace(user("ada", key)) for key in ("k4", "from-a-stale-copy")] == [True, False]

    assert (
        await store.users.get(name="ada") == await store.users.get(access_key="k4") == user("ada", "k4").but(revision=1)
    )
    assert await store.users.get(access_key="k1") is None
    assert await store.users.get(name="nobody") is None
    assert [each.name for each in await store.users.find()] == ["ada", "bo"]


async def test_the_people_of_a_course_or_of_one_team_follow_each_write(store):
    async def names(*where):
        return [each.name for each in await store.users.in_course(*where)]

    red, blue = Membership(course="cs1", team="red"), Membership(course="cs1", team="blue")
    people = {
        "bo": [red],
        "ada": [red, Membership(course="cs2", team="blue")],
        "cy": [Membership(course="cs1")],
        "di": [],
    }
    for name, memberships in people.items():
        await store.users.add(records.user(name, *memberships))
    assert not await store.users.add(records.user("bo", blue))
    assert [await names("cs1"), await names("cs1", "red")] == [["ada", "bo", "cy"], ["ada", "bo"]]
    assert await names("cs1", "blue") == await names("default") == []

    await store.users.update(lambda each: each.with_membership(blue), name="bo")
    await store.users.put(records.user("cy", blue))
    await store.users.delete(name="ada")
    assert [await names("cs1", "blue"), await names("cs1", "red"), await names("cs2")] == [["bo", "cy"], [], []]


async def test_a_job_comes_back_whole_from_another_connection(store, settings):
    job = records.job(work=records.work("echo '$é' \"a.b\""), submitted_at=1798222109.123456)
    assert await store.jobs.add(job)
    assert not await store.jobs.add(job.but(owner="bo"))
    async with open_store(settings) as other:
        assert await other.jobs.get(job.id) == job
        assert await other.jobs.get("missing") is None


async def test_callers_at_once_each_get_their_own_answer(store):
    jobs = [records.job(owner) for owner in ("ada", "bo", "ada")]
    for name in ("ada", "bo"):
        await store.users.add(user(name, f"key-{name}"))

    async def at_once(call, *arguments):
        return await asyncio.gather(*map(call, *arguments))

    assert await at_once(store.jobs.add, [jobs[0], jobs[0].but(owner="cy"), *jobs[1:]]) == [True, False, True, True]
    assert await at_once(store.jobs.get, [jobs[2].id, "missing", jobs[0].id]) == [jobs[2], None, jobs[0]]
    assert await at_once(lambda key: store.users.get(access_key=key), ["key-bo", "wrong"]) == [
        user("bo", "key-bo"),
        None,
    ]
    assert await at_once(store.jobs.count_waiting, ["bo", "cy", "ada"]) == [{None: 1}, {}, {None: 2}]
    first, second, third = (job.submitted_at for job in jobs)
    times = await at_once(store.jobs.submission_times, ["ada", "bo", "ada"], [0, 0, first])
    assert times == [[first, third], [second], [third]]


async def test_callers_at_once_each_get_the_submissions_that_concern_them(store):
    labs = [Assignment(course=course, name=name) for course in ("default", "art") for name in "ab"]
    made = {}
    for number, (lab, name) in enumerate(itertools.product(labs, ["ada", "bo"])):
        whose = {"course": lab.course, "assignment": lab.name, "owner": name, "entrant": name, "members": (name,)}
        made[lab, name] = Submission(id=str(number), digest="", submitted_at=1, **whose)
    await asyncio.gather(*map(store.submissions.add, made.values()))
    assert await asyncio.gather(
        store.submissions.credited_to("ada", labs[0]),
        store.submissions.concerning(labs[3], ["bo"], []),
        store.submissions.concerning(labs[1], [], []),
        store.submissions.find(course="default", assignment="b"),
        store.submissions.find(course="art", assignment="a"),
    ) == [
        [made[labs[0], "ada"]],
        [made[labs[3], "bo"]],
        [],
        [made[labs[1], "ada"], made[labs[1], "bo"]],
        [made[labs[2], "ada"], made[labs[2], "bo"]],
    ]


async def test_of_many_writers_of_one_revision_exactly_one_wins(store):
    await store.jobs.add(job := records.job())
    results = await asyncio.gather(*(store.jobs.advance([job.but(attempt=number)]) for number in range(10)))

    [[winner]] = filter(None, results)
    assert winner.revision == 1
    assert await store.jobs.get(job.id) == winner


async def test_a_cancel_is_not_overwritten_by_a_writer_who_has_not_seen_it(store):
    await store.jobs.add(job := records.job())
    await store.jobs.add(other := records.job(work=records.work("echo '\\u0000 é' \"\\\0\"")))
    await store.jobs.request_cancel(job.id)

    written = await store.jobs.advance([job.but(state=State.RUNNING), other.but(state=State.RUNNING)])
    assert written == await store.jobs.get_many([other.id, "missing"]) == [other.but(state=State.RUNNING, revision=1)]
    assert await store.jobs.get(job.id) == job.but(cancel_requested=True, revision=1)


async def test_a_cancel_leaves_an_ended_job_alone(store):
    await store.jobs.add(job := records.job(state=State.FAILED))
    await store.jobs.request_cancel(job.id)
    assert await store.jobs.get(job.id) == job


async def test_new_and_cancelled_jobs_are_unread_until_they_are_taken_or_advanced(store):
    await store.jobs.add_many([job := records.job(), waiting := records.job()])
    [running] = await store.jobs.advance([job.but(state=State.RUNNING)])
    assert await store.jobs.take_unread() == [waiting]
    assert await store.jobs.take_unread() == []

    await store.jobs.request_cancel(job.id)
    assert await store.jobs.advance([running]) == []
    assert [each.cancel_requested for each in await store.jobs.take_unread()] == [True]


async def test_a_long_queue_is_read_whole_and_in_order_and_its_flags_are_taken_in_parts(store, monkeypatch):
    for limit in "JOBS_AT_ONCE", "UNREAD_AT_ONCE":
        monkeypatch.setattr(f"{type(store.jobs).__module__}.{limit}", 2)
    jobs = [records.job(owner) for owner in ("cy", "ada", "bo", "ada", "cy")]
    await store.jobs.add_many([records.job(state=State.SUCCEEDED), *reversed(jobs)])

    assert await store.jobs.live() == jobs
    assert [len(await store.jobs.take_unread()) for _ in range(4)] == [2, 2, 1, 0]


async def test_live_and_waiting_jobs_follow_the_state(store):
    jobs = [records.job(), records.job(), records.job(), records.job("bo")]
    for job in reversed(jobs):
        await store.jobs.add(job)
    await store.jobs.advance([jobs[0].but(state=State.RUNNING), jobs[1].but(state=State.SUCCEEDED)])

    assert [job.id for job in await store.jobs.live()] == [jobs[0].id, jobs[2].id, jobs[3].id]
    assert [job.id for job in await store.jobs.live("ada")] == [jobs[0].id, jobs[2].id]
    assert await store.jobs.live_revisions() == {jobs[0].id: 1, jobs[2].id: 0, jobs[3].id: 0}
    assert await store.jobs.live_among([jobs[0].id, jobs[1].id, "missing"]) == {jobs[0].id}
    assert await store.jobs.count_waiting("ada") == {None: 1}
    assert await store.jobs.submission_times("ada", since=jobs[0].submitted_at) == [
        job.submitted_at for job in jobs[1:3]
    ]


async def test_a_group_is_one_submission_with_one_cancel(store):
    first, second = (Group(owner="ada", number=number, created_at=0) for number in (1, 2))
    added = [await store.groups.add(each) for each in (first, second, first.but(name="twin"), first.but(owner="bo"))]
    assert added == [True, True, False, True]
    assert (await store.groups.latest(5, owner="ada"), await store.groups.get(owner="ada", number=1)) == (
        [second, first],
        first,
    )

    jobs = [records.job(group=1, index=index) for index in range(3)]
    await store.jobs.add_many(jobs[1:])
    await store.jobs.add_many([*jobs, stranger := records.job("bo", group=1, index=0), single := records.job()])
    await store.jobs.advance([jobs[1].but(state=State.FAILED)])
    assert [member.state for member in await store.jobs.members_of(first)] == ["queued", "failed", "queued"]
    assert (await store.jobs.count_waiting("ada"), await store.jobs.live_groups("ada")) == ({1: 2, None: 1}, {1})
    assert await store.jobs.submission_times("ada", since=0) == [jobs[0].submitted_at, single.submitted_at]

    await store.jobs.request_cancel_of(first)
    stored = [await store.jobs.get(job.id) for job in (*jobs, stranger, single)]
    assert [job.cancel_requested for job in stored] == [True, False, True, False, False]


async def test_the_newest_job_with_an_index_stands_for_it_in_its_group(store):
    failed, other = (records.job(group=1, index=index).but(state=State.FAILED) for index in range(2))
    retry = failed.submitted_again("retry", now=0).but(state=State.RUNNING, phase="pending")
    await store.jobs.add_many([other, retry, failed])
    members = await store.jobs.members_of(Group(owner="ada", number=1, created_at=0))
    assert members == [("retry", "running", True), (other.id, "failed", False)]

    await store.job_metrics.put(metrics := JobMetrics(id="retry-1", owner="ada", text='{"$a.b":1}'))
    assert await store.job_metrics.get_many(["retry-1", "retry-2"]) == [metrics]


async def test_pages_miss_no_job_even_among_those_of_one_instant(store):
    jobs = [records.job(submitted_at=time) for time in (1, 2, 2, 2, 3)]
    for job in [*jobs, records.job("bo")]:
        await store.jobs.add(job)

    first = await store.jobs.history("ada", 2)
    assert first + await store.jobs.history("ada", 10, before=first[-1]) == jobs[::-1]
    assert await store.jobs.history("ada", 2, after=jobs[1], oldest_first=True) == jobs[2:4]
    assert await store.jobs.history("ada", 10, before=jobs[3], after=jobs[0]) == [jobs[2], jobs[1]]


async def test_a_history_is_filtered_by_state(store):
    jobs = [records.job(state=state) for state in (State.FAILED, State.QUEUED, State.ERROR, State.SUCCEEDED)]
    await store.jobs.add_many(jobs)
    assert await store.jobs.history("ada", 2, states=[State.ERROR, State.FAILED]) == [jobs[2], jobs[0]]


async def test_output_is_read_in_order_from_any_chunk_and_repeats_are_ignored(store):
    early, late = Batch(0, 3, b"\0\xff"), Batch(3, 4, b"late")
    for batch in (late, early, early):
        await store.output.add("job", 1, batch)
    await store.output.add("job", 2, Batch(0, 1, b"retry"))

    assert await store.output.read("job", 1, 2, limit=9) == [early, late]
    assert await store.output.read("job", 1, 0, limit=1) == [early]
    assert await store.output.read("job", 1, 3, limit=9) == [late]
    assert await store.output.read("job", 1, 4, limit=9) == []
    await store.output.drop("job", 1)
    assert await store.output.attempts() == [("job", 2)]


async def test_sources_are_listed_by_owner_and_forgotten_by_age(store):
    old, new = source("old"), source("new", created_at=5)
    for each in (old, new, source("other", "bo")):
        await store.sources.put(each)
    assert await store.sources.latest(5, owner="ada") == [new, old]

    await store.sources.delete_before(3)
    assert (await store.sources.get(id="old"), await store.sources.get(id="new")) == (None, new)


async def test_a_blobs_life_is_only_ever_extended(store):
    await store.expiry.keep(["a", "b", "c"], until=10)
    await store.expiry.keep(["a"], until=20)
    await store.expiry.keep(["b"], until=5)
    await store.expiry.forget("c")

    assert await store.expiry.due(before=15, limit=9) == [("b", 10)]
    assert await store.expiry.due(before=25, limit=9) == [("b", 10), ("a", 20)]


async def test_one_scheduler_leads_until_its_lease_is_over(store):
    assert sum(await asyncio.gather(*(store.deployment.lead(name, now=0, until=5) for name in "abc"))) == 1
    assert await store.deployment.lead("d", now=5, until=10)
    assert await store.deployment.lead("d", now=6, until=11)
    assert not await store.deployment.lead("a", now=10, until=15)


async def test_the_fleets_and_the_deployments_facts_are_kept(store):
    assert (await store.deployment.snapshot(), await store.deployment.address(), await store.draining()) == (
        FleetSnapshot(),
        None,
        set(),
    )
    row = ExecutorRow(name="one", machine=records.machine(gpus=2), status="ready", seen_at=1)
    await store.deployment.post_snapshot(snapshot := FleetSnapshot(executors=(row,), places={"job": 1}))
    await store.deployment.post_address(address := Address(url="https://example.edu"))
    for name in ("one", "one", "two"):
        await store.drains.put(Drain(executor=name))
    await store.drains.delete(executor="two")

    assert (await store.deployment.snapshot(), await store.deployment.address(), await store.draining()) == (
        snapshot,
        address,
        {"one"},
    )
    assert [await store.deployment.signing_key("first"), await store.deployment.signing_key("second")] == [
        "first",
        "first",
    ]
    await store.deployment.replace_signing_key("restored")
    assert await store.deployment.signing_key("third") == "restored"


async def test_the_last_build_of_a_name_is_found_for_its_owner_alone(store):
    built = Outcome(state=State.FAILED, reason="", built_image="mine:1")
    jobs = [records.job(owner, outcome=built, ended_at=end) for owner, end in (("ada", 9), ("ada", 5), ("bo", 12))]
    for job in jobs:
        await store.jobs.add(job)
    assert (await store.jobs.last_build("ada", "mine:1"), await store.jobs.last_build("ada", "mine:2")) == (
        jobs[0],
        None,
    )


async def test_a_shared_image_replaces_its_namesake(store):
    for stamp in "ab":
        await store.shared_images.put(image := SharedImage(name="course/base:1", stamp=stamp))
    assert await store.shared_images.find() == [image]


async def test_assignments_of_one_name_in_two_courses_share_nothing(store):
    labs = [Assignment(course=course, name="lab") for course in ("default", "other")]
    facts = {"assignment": "lab", "owner": "x", "entrant": "team t", "members": ("x",), "digest": "", "submitted_at": 1}
    sent = [Submission(id=lab.course, course=lab.course, grade=Grade(state="failed"), **facts) for lab in labs]
    for lab, submission in zip(labs, sent, strict=True):
        assert await store.assignments.add(lab)
        await store.submissions.add(submission)
    for lab, submission in zip(labs, sent, strict=True):
        assert await store.assignments.find(course=lab.course) == [lab]
        assert await store.submissions.find(course=lab.course, assignment="lab") == [submission]
        assert await store.submissions.credited_to("x", lab) == [submission]
    await store.submissions.request_regrade(labs[0])
    assert [each.id for each in await store.submissions.pending()] == ["default"]


async def test_submissions_are_found_by_assignment_and_member_and_marked(store):
    assert [await store.assignments.add(Assignment(name=name)) for name in "baa"] == [True, True, False]
    lab = Assignment(name="a", counts="last")
    assert [await store.assignments.replace(each) for each in (lab, Assignment(name="a"))] == [True, False]
    lab = lab.but(revision=1)
    assert await store.assignments.find() == [lab, Assignment(name="b")]
    assert [await store.assignments.get(course="default", name=name) for name in "ac"] == [lab, None]

    one = Submission(
        id="1", assignment="a", owner="x", entrant="team t", members=("x", "y.z"), digest="", submitted_at=1
    )
    for each in one, one.but(owner="again"), one.but(id="2", members=("w",)), one.but(id="3", assignment="b"):
        await store.submissions.add(each)
    assert {each.id for each in await store.submissions.find(assignment="a")} == {"1", "2"}
    assert await store.submissions.credited_to("y.z", Assignment(name="a")) == [one]

    for job_id in "12":
        await store.submissions.replace(
            (await store.submissions.get(id=job_id)).graded(grade := Grade(state="succeeded", score=0.1))
        )
    assert await store.submissions.get(id="1") == (marked := one.but(grade=grade, revision=1))
    assert await store.submissions.pending() == [("3", "team t", False)]
    await store.submissions.request_regrade(Assignment(name="a"))
    assert sorted(await store.submissions.pending()) == [
        ("1", "team t", True),
        ("2", "team t", True),
        ("3", "team t", False),
    ]
    assert (await store.submissions.get(id="1")).grade == grade
    assert not await store.submissions.replace(marked), "a grade by the earlier rules must not pass for the new one"


async def test_submissions_are_paged_from_the_newest_and_untallied_by_each_write(store):
    lab, sent = Assignment(name="lab"), [gradebook.submission(str(at), "lab", ["x"], at=at) for at in (2, 3, 1)]
    for each in *sent, sent[0].but(id="rerun", rerun_of="2"), sent[0].but(id="foreign", course="other"):
        await store.submissions.add(each)
    assert await store.submissions.newest(lab, 2, 1) == ([sent[0], sent[2]], 3)

    untallied = await store.submissions.untallied(lab)
    await store.submissions.replace(sent[1].graded(Grade(state="succeeded")))
    await store.submissions.mark_tallied(untallied)
    assert await store.submissions.untallied(lab) == [("3", 1, "user x", ("x",))]
    assert await store.submissions.assignments_with_untallied() == {("default", "lab"), ("other", "lab")}
    assert await store.submissions.get(id="2") == sent[0]
    await store.submissions.request_regrade(lab)
    assert len(await store.submissions.untallied(lab)) == 4


async def test_changes_at_once_all_land(store):
    await store.users.add(user("ada", "key"))
    changes = (lambda ada, letter=letter: ada.but(email=ada.email + letter) for letter in "abcde")
    await asyncio.gather(*(store.users.update(change, name="ada") for change in changes))
    assert sorted((await store.users.get(name="ada")).email) == list("abcde")


async def test_an_ended_job_that_is_restored_is_not_for_the_scheduler_to_read(store):
    await store.jobs.add(records.job(state=State.SUCCEEDED))
    assert await store.jobs.take_unread() == []


async def test_old_samples_are_forgotten(store):
    for at in (1, 2, 3, 4):
        await store.samples.put(Sample(at=at, running=at))
        await store.samples.delete_before(at - 2)
    assert [[each.running for each in await store.samples.since(since)] for since in (0, 3)] == [[2, 3, 4], [3, 4]]


async def test_a_ticket_is_used_once(store):
    assert [await store.claim(ticket, now=1, until=5) for ticket in "aba"] == [True, True, False]
    assert [await store.claim("a", now=6, until=9) for _ in range(2)] == [True, False]


class Note(Revised):
    owner: str
    title: str
    order: int = 0


async def test_a_new_kind_of_record_needs_only_its_schema(settings, monkeypatch):
    def with_notes(self, database, init=Store.__init__):
        init(self, database)
        self.notes = database.collection(Schema("notes", Note, ("owner", "title"), "order", indexes=(("order",),)))

    monkeypatch.setattr(Store, "__init__", with_notes)
    async with open_store(settings) as store:
        first, second = Note(owner="ada", title="b", order=1), Note(owner="ada", title="a", order=2)
        assert [await store.notes.add(note) for note in (second, first, first.but(order=9))] == [True, True, False]
        assert (await store.notes.find(owner="ada"), await store.notes.since(2)) == ([first, second], [second])
        await store.notes.update(lambda note: note.but(order=3), owner="ada", title="b")
        assert await store.notes.latest(1) == [first.but(order=3, revision=1)]

"""Several courses on one service: which one a request means, its limits, its copy and its end."""

import time

import pytest

from rai_admin.bootstrap.adapters import open_store
from rai_admin.commands.parser import new_parser
from rai_course.assignments.ceilings import held_to_ceilings
from rai_course.assignments.deadlines import moment_text, parse_moment
from rai_shared import volumes
from rai_shared.errors import Misconfigured, Refusal
from rai_shared.models.assignments import Assignment, Extension, Grading
from rai_shared.models.courses import Course
from rai_shared.models.sources import Source
from rai_shared.models.users import Grants, Membership, Role, User
from rai_shared.settings import Settings
from rai_shared.units import GIB, HOUR
from tests.harness import records
from tests.harness.campus import open_campus

SPEC = "commands: {build: [make]}\n"
PEOPLE = {  # each with a role and a team
    "ada": {"default": ("student", "red"), "cs1": ("ta", None)},
    "bo": {"cs1": ("student", "red"), "cs2": ("student", "blue")},
    "cy": {"cs2": ("student", "red")},
    "di": {"cs1": ("student", "red")},
    "prof": {"cs1": ("instructor", None)},
}


@pytest.fixture
async def store(tmp_path):
    async with open_store(Settings(data=tmp_path)) as store:
        for name in "cs1", "cs2":
            await store.courses.add(Course(name=name))
        for name, places in PEOPLE.items():
            memberships = (Membership(course=course, role=role, team=team) for course, (role, team) in places.items())
            await store.users.add(records.user(name, *memberships))
            await store.sources.add(
                Source(id=source_of(name), owner=name, files=1, size=1, packs=(), created_at=time.time(), kept_until=0)
            )
        for course, name in ("default", "lab"), ("cs1", "lab"), ("cs2", "lab"), ("cs1", "quiz"):
            await store.assignments.add(Assignment(course=course, name=name))
        yield store


@pytest.fixture
async def campus(store, tmp_path):
    async with open_campus(Settings(data=tmp_path), store) as campus:
        yield campus


@pytest.fixture
def raid(tmp_path, capsys):
    async def run(command):
        arguments = new_parser().parse_args(command.split())
        await arguments.command(Settings(data=tmp_path), arguments)
        return capsys.readouterr().out

    return run


def source_of(name):
    return name.encode().hex().rjust(32, "0")


async def submit(campus, name, course=None, spec="", **fields):
    request = {"source": source_of(name), "spec": SPEC + spec, **fields}
    return await campus.ask(name, "POST", "/v1/jobs", json=request, params={"course": course} if course else {})


def test_a_user_from_before_courses_is_in_the_default_one():
    stored = (
        '{"name": "a", "access_key": "", "secret_hash": "", "role": "staff", "team": "t", "grants": {"build": true}}'
    )
    user = User.model_validate_json(stored)
    assert user.memberships == (
        Membership(course="default", role=Role.INSTRUCTOR, team="t", grants=Grants(build=True)),
    )
    assert User.model_validate_json(user.without_membership("default").model_dump_json()).memberships == ()


async def test_a_request_means_default_if_that_fits_and_else_the_only_course_that_does(campus, raid):
    async def course_of(*asked, **fields):
        answer = await submit(campus, *asked, **fields)
        return answer.get("course", answer["http"])

    assert [await course_of(name) for name in ("ada", "bo", "cy")] == ["default", 409, "cs2"]
    assert [await course_of(name, assignment="lab") for name in ("ada", "bo", "cy")] == ["default", 409, "cs2"]
    assert [await course_of(name, assignment="quiz") for name in ("ada", "bo", "cy")] == ["cs1", "cs1", 404]
    assert [await course_of(name, "CS1") for name in ("ada", "bo", "cy")] == ["cs1", "cs1", 404]
    assert (await submit(campus, "bo"))["detail"].startswith("You are in several courses: cs1, cs2. Name one")
    assert (await campus.ask("bo", "POST", "/v1/check?strict=true", data=SPEC))["http"] == 200, "as before --submit"

    facts = ["course", "role", "course_role", "team"]
    accounts = [
        await campus.ask(name, "GET", f"/v1/whoami{query}") for name, query in [("ada", "?course=cs1"), ("bo", "")]
    ]
    assert [[each[fact] for fact in facts] for each in accounts] == [
        ["cs1", "staff", "ta", None],
        [None, "student", None, None],
    ]

    await raid("course archive cs2")
    assert [await course_of("bo"), await course_of("bo", assignment="lab"), await course_of("cy")] == [
        "cs1",
        "cs1",
        409,
    ]
    assert (await campus.ask("cy", "GET", "/v1/assignments/lab"))["course"] == "cs2"
    await raid("course archive cs2 --undo")
    assert await course_of("cy") == "cs2"


async def test_all_jobs_of_a_group_belong_to_one_course(campus):
    async def fill(course, size):
        request = {"source": source_of("bo"), "spec": SPEC, "jobs": [{}] * size}
        return (await campus.ask("bo", "POST", f"/v1/groups/1/jobs?course={course}", json=request))["http"]

    await campus.ask("bo", "POST", "/v1/groups", json={})
    assert [await fill("", 1), await fill("cs2", 1), await fill("cs1", 2)] == [409, 201, 409]
    assert (await campus.ask("bo", "GET", "/v1/groups/1/jobs/0"))["course"] == "cs2"


async def test_roles_and_teams_stay_in_their_course(campus, store):
    of_di, of_cy = [await submit(campus, name, assignment="lab") for name in ("di", "cy")]
    as_student, as_ta = [await submit(campus, "ada", course, assignment="lab") for course in ("default", "cs1")]
    stored = [await store.submissions.get(id=job["id"]) for job in (of_di, of_cy, as_student, as_ta)]
    assert [(each.members, each.by_staff) for each in stored] == [
        (("bo", "di"), False), (("cy",), False), (("ada",), False), (("ada",), True)
    ]  # fmt: skip
    listed = await campus.ask("ada", "GET", "/v1/assignments/lab/submissions?course=cs1")
    assert {each["id"] for each in listed["submissions"]} == {of_di["id"], as_ta["id"]}
    assert (await campus.ask("ada", "GET", "/v1/assignments/lab/submissions"))["http"] == 403

    graders = [records.job("+staff", course=course, assignment="lab") for course in ("default", "cs1")]
    await store.jobs.add_many(graders)
    assert [(await campus.ask("ada", "GET", f"/v1/jobs/{job.id}"))["http"] for job in graders] == [404, 200]


async def test_a_courses_limits_stay_under_its_ceilings_and_a_users_grants_in_their_course(campus, store, raid):
    async def limit(**limits):
        return await campus.ask("prof", "POST", "/v1/courses/cs1/limits", json={"limits": limits})

    async def time_of(name, course):
        return (await store.jobs.get((await submit(campus, name, course))["id"])).work.limits.time / HOUR

    assert "`raid course set cs1 --max-time 2h`" in (await limit(max_time="2h"))["detail"]
    assert [(await limit(**bad))["http"] for bad in ({"network": True}, {"max_time": "soon"}, {"data": "/"})] == [
        403,
        400,
        400,
    ]
    await raid("course set cs1 --max-time 4h")
    assert (await limit(max_time="2h"))["chosen"] == {"max_time": "2h"}
    assert [await time_of("bo", "cs1"), await time_of("bo", "cs2")] == [2, 1]
    [entry] = await store.audit_log.latest(1, course="cs1")
    assert (entry.actor, entry.before, entry.after) == ("prof", {"max_time": None}, {"max_time": "2h"})

    await raid("course set cs1 --max-time 30m")
    await raid("user set bo --course cs2 --max-time 8h")
    assert [await time_of("bo", "cs1"), await time_of("bo", "cs2"), await time_of("cy", "cs2")] == [0.5, 8, 1]
    refusal = await submit(campus, "bo", "cs1", "resources: {limits: {time: 1h}}")
    assert "`raid user set bo --course cs1 --max-time 1h`" in refusal["detail"]


async def test_the_staffs_specs_are_held_to_the_ceilings_and_not_to_the_limits(campus, store, raid):
    course = Course(name="cs1", limits=Grants(max_memory=GIB), ceilings=Grants(max_memory=16 * GIB))
    large = Assignment(course="cs1", name="large", spec=SPEC + "resources: {limits: {memory: 16GiB}}")
    await store.courses.put(course)
    await store.assignments.add(held_to_ceilings(large, course, Settings()))
    assert (await submit(campus, "di", assignment="large"))["http"] == 201

    await raid("course set cs1 --max-memory default")
    assert "`raid course set cs1 --max-memory 16GiB`" in (await submit(campus, "di", assignment="large"))["detail"]
    await store.assignments.put(large)  # as the operator publishes it
    assert (await submit(campus, "di", assignment="large"))["http"] == 201

    for beyond in {"spec": SPEC + "resources: {network: true}"}, {"grading": Grading(run=["true"], image="any:1")}:
        with pytest.raises(Refusal, match="beyond what its course is allowed"):
            held_to_ceilings(large.but(**beyond), course, Settings(allowed_images="gcc:*"))


async def test_a_course_keeps_to_its_queues_which_no_other_may_name(campus, store, raid):
    async def queue_of(name, queue):
        answer = await submit(campus, name, queue=queue)
        return (await store.jobs.get(answer["id"])).needs.queue if "id" in answer else answer["http"]

    await raid("course set cs1 --queues lab,spare")
    assert [await queue_of("di", queue) for queue in (None, "spare", "public")] == ["lab", "spare", 403]
    assert [await queue_of("cy", queue) for queue in (None, "spare", "public")] == [None, 403, "public"]


async def test_a_volume_is_shared_with_a_course_or_with_one_courses_team(campus, store):
    async def readers():
        return [name for name in PEOPLE if (await campus.ask(name, "GET", "/v1/volumes/data"))["http"] == 200]

    async def shares(method, query, name="ada"):
        return await campus.ask(name, method, f"/v1/volumes/data/shares?{query}")

    await volumes.create(store, "ada", "data")
    assert (await shares("PUT", "team=red"))["shares"][0]["course"] == "default"
    assert await readers() == ["ada"]
    await shares("PUT", "team=red&course=cs1")
    assert await readers() == ["ada", "bo", "di"]
    assert [(await shares("PUT", f"everyone=true&course={each}"))["http"] for each in ("default", "cs2", "cs1")] == [
        403,
        404,
        200,
    ]
    assert await readers() == ["ada", "bo", "di", "prof"]
    await shares("DELETE", "everyone=true&course=cs1")
    assert len((await shares("DELETE", "team=red&course=cs1"))["shares"]) == 1
    assert await readers() == ["ada"]


async def test_a_copy_has_the_instructors_and_the_assignments_at_the_same_time_of_day(store, raid):
    deadline, zone = parse_moment("2027-02-01 23:59 America/Chicago")
    extension = Extension(entrant="user di", deadline=deadline + HOUR)
    rules = {"opens": deadline - 2 * HOUR, "late": {"until": deadline + HOUR}, "leaderboard_freezes": deadline - HOUR}
    rules |= {"extensions": [extension], "grades_published": True}
    await store.assignments.put(Assignment(course="cs1", name="lab", deadline=deadline, zone=zone, **rules))
    await raid("course set cs1 --share 3 --network")
    await raid("course archive cs1")
    await raid("course copy cs1 Fall --weeks 30")

    lab, quiz = await store.assignments.find(course="fall")
    assert (moment_text(lab.deadline, lab.zone), lab.extensions, quiz.deadline) == (
        "2027-08-30 23:59:00 America/Chicago",
        (),
        None,
    )
    assert [(each - lab.deadline) / HOUR for each in (lab.opens, lab.leaderboard_freezes, lab.late.until)] == [
        -2,
        -1,
        1,
    ]
    assert not lab.grades_published
    assert "fall open prof 0 3 network yes" in " ".join((await raid("course list")).split())
    with pytest.raises(Refusal, match="exists"):
        await raid("course copy cs2 fall --days 1")


async def test_raid_adds_a_course_with_its_instructor_and_refuses_bad_input_before_any_change(store, raid):
    assert "secret_key:" in await raid("course add new --instructor zed")
    assert await raid("course add newer --instructor Ada") == "", "no key to an account that exists"
    assert (await store.users.get(name="ada")).membership_in("newer").role is Role.INSTRUCTOR
    for bad in "a/b", "new", "x --share nan", "x --queues a/b", "x --max-time soon", "x --instructor +staff":
        with pytest.raises((Misconfigured, Refusal)):
            await raid(f"course add {bad}")
    assert [each.name for each in await store.courses.find()] == ["cs1", "cs2", "default", "new", "newer"]

    with pytest.raises(Refusal, match="bo is in several courses"):
        await raid("user set bo --team green")
    await raid("user leave bo --course cs2")
    assert await raid("user set bo --team green") == "bo (student in cs1, team green) has the limits that all have.\n"


async def test_usage_and_a_backup_keep_the_courses_apart(store, raid, tmp_path):
    ran = {"state": "succeeded", "started_at": HOUR, "ended_at": 2 * HOUR, "team": "red"}
    await store.jobs.add_many(
        [records.job(name, course=course, **ran) for name, course in [("bo", "cs1"), ("di", "cs1"), ("cy", "cs2")]]
    )
    lines = (await raid("usage --since 36500d --by team --csv")).splitlines()
    assert lines[:3] == [
        "team,course,jobs,gpu_hours,core_hours,storage_bytes",
        "red,cs1,2,0.000000,2.000000,0",
        "red,cs2,1,0.000000,1.000000,0",
    ]
    assert (await raid("usage --since 36500d --by course --course cs2 --csv")).splitlines()[1:] == [
        "cs2,1,0.000000,1.000000,0"
    ]

    await raid("course set default --share 2")
    await raid(f"backup {tmp_path}/backup.tar")
    arguments, elsewhere = (
        new_parser().parse_args(["restore", f"{tmp_path}/backup.tar"]),
        Settings(data=tmp_path / "new"),
    )
    await arguments.command(elsewhere, arguments)
    async with open_store(elsewhere) as restored:
        for kind in "courses", "users", "assignments", "audit_log":
            copied, kept = [sorted(map(repr, await getattr(each, kind).find())) for each in (restored, store)]
            assert copied == kept != []

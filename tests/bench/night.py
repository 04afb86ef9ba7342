"""A deadline night, played by `rai bench` against a service that has a term behind it.

`RAI_BENCH_NIGHT="students=100 seconds=10 jobs=5000 submissions=1000"` makes a smaller one.
"""

import asyncio
import contextlib
import json
import math
import os
import random
import re
import sys
import time
from typing import NamedTuple

import uvloop
import yaml

from rai_admin.bootstrap.adapters import open_store
from rai_client.bench.night.timetable import PAGES_OPENED_A_SECOND
from rai_shared.models.assignments import Assignment, Grade, Grading, Scoring, Submission
from rai_shared.models.jobs import State
from rai_shared.models.users import Membership, Role
from rai_shared.settings import Settings
from rai_shared.units import DAY
from tests.bench.aged_store import add_in_bulk
from tests.bench.figures import Figure
from tests.bench.simulated_executor import SUCCESS
from tests.bench.simulated_workers import JOB_SECONDS, SLOTS, simulated_workers
from tests.harness import records, servers
from tests.harness.clients import http
from tests.harness.forks import RAI, clean_environment
from tests.harness.processes import running

LAB = Assignment(
    name="lab0",
    spec="resources: {gpus: 1}\ncommands: {build: [make]}",  # only the simulated executors have one
    grading=Grading(run=("cat out",)),
    scoring=Scoring(pattern=r"Score: (\d+)", best="highest"),
)
ASSIGNMENTS = 10
_AHEAD_OF_THE_SERVICE = "nice", "-n", "-10"  # real students do not slow down when it is busy


class Size(NamedTuple):
    students: int = 2000
    seconds: int = 60
    jobs: int = 200_000
    submissions: int = 30_000


def measure(service):
    size = Size(**{name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", os.getenv("RAI_BENCH_NIGHT", ""))})
    with _open_to_simulated_executors(service) as (settings, gateways):
        uvloop.run(_fill(settings, size))
        night = uvloop.run(_play(service.folder, settings, size, gateways))
        gradings = sum(map(_gradings_of, gateways))
    print(json.dumps(night), file=sys.stderr)

    def p95(wait):
        return night["waits"][wait]["p95"] if night["waits"][wait] else math.inf

    name = f"a deadline night of {size.students:,} students: from a grader's end until its grade is shown, p95, s"
    yield Figure(name, p95("grade_shown"), at_most=2)
    for wait, what in {"leaderboard": "the leaderboard", "gradebook": "the gradebook", "receipt": "a receipt"}.items():
        yield Figure(f"that night: {what}, p95, s", p95(wait), at_most=1)
    yield Figure("that night: from beginning to send until the grade, p95, s", p95("graded"))
    yield Figure("that night: students left without a grade", size.students - night["graded"], at_most=0)
    yield Figure("that night: students who began in time and are called late", night["wrongly_late"], at_most=0)
    failures = sum(each["count"] for each in night["failures"])
    yield Figure("that night: refusals, 5xx and time-outs", failures, at_most=0)
    if service.is_cluster:
        yield Figure("that night: gradings that its two gateways did twice", gradings - night["graded"], at_most=0)


@contextlib.contextmanager
def _open_to_simulated_executors(service):
    """Gives their settings, and the gateways' addresses. They reach `raid serve` by a broker."""
    if service.is_cluster:
        service.services["executor-0"].stop()
        yield Settings(**service.settings), [service.url, service.launch("gateway", "second").wait_until_healthy().url]
        return
    with running(servers.RabbitMQ(service.folder / "rabbitmq")) as broker:
        service.services["serve"].stop()
        serve = service.launch("serve", listen=service.settings["listen"], amqp_url=broker.url).wait_until_healthy()
        yield Settings(**service.settings, amqp_url=broker.url), [service.url]
        serve.stop()


async def _fill(settings, size):
    """Half of the students are in teams of two. Returns once the term so far is tallied."""
    teams = {
        _name(number): f"pair{number // 2}" if number < size.students // 2 else None for number in range(size.students)
    }
    async with open_store(settings) as store:
        await store.users.add(records.user("ta", Membership(course="default", role=Role.TA)))
        people = (records.user(name, Membership(course="default", team=team)) for name, team in teams.items())
        await asyncio.gather(*map(store.users.add, people))
        for number in range(ASSIGNMENTS):
            await store.assignments.add(LAB.but(name=f"lab{number}"))
        add_in_bulk(settings, _earlier_jobs(size), _earlier_submissions(size, teams))
        while await store.submissions.assignments_with_untallied():  # noqa: ASYNC110 - another process does it
            await asyncio.sleep(1)


def _name(number):
    return f"student{number}"


def _earlier_jobs(size):
    ended, began = records.job(state=State.SUCCEEDED, outcome=SUCCESS), time.time() - 30 * DAY
    for number in range(size.jobs):
        times = {"submitted_at": began + number, "ended_at": began + number + 1}
        yield ended.but(id=f"old{number:011}", owner=_name(number % size.students), **times)


def _earlier_submissions(size, teams):
    chance = random.Random(1)
    for number, job in zip(range(size.submissions), _earlier_jobs(size), strict=False):
        team, mate = teams[job.owner], _name(number % size.students ^ 1)
        yield Submission(
            id=job.id,
            assignment=f"lab{chance.randrange(ASSIGNMENTS)}",
            owner=job.owner,
            team=team,
            entrant=LAB.entrant(job.owner, team),
            members=sorted([job.owner, mate]) if team else [job.owner],
            digest="0" * 64,
            submitted_at=job.submitted_at,
            grade=Grade(state="succeeded", score=chance.randrange(5000)),
        )


async def _play(folder, settings, size, gateways):
    for name in "profiles", "project":
        (folder / name).mkdir()
    (folder / "project/main.c").write_text("int main(void) { return 0; }\n" * 200)
    for number in range(size.students):
        keys = {"url": gateways[number % len(gateways)], "access_key": _name(number), "secret_key": "secret"}
        (folder / f"profiles/{_name(number)}.rai_profile").write_text(yaml.safe_dump({"profile": keys}))
    as_ta = {"HOME": str(folder), "RAI_URL": gateways[0], "RAI_ACCESS_KEY": "ta", "RAI_SECRET_KEY": "secret"}
    words = (
        "bench",
        "--json",
        "-p",
        "project",
        "--submit",
        LAB.name,
        "--profiles",
        "profiles",
        f"--seconds={size.seconds}",
    )
    busy_slots = 2 * JOB_SECONDS * size.students / size.seconds  # a job and a grader for each
    async with simulated_workers(settings, math.ceil(3 * busy_slots / SLOTS)), open_store(settings) as store:
        deadline = time.time() + 1.25 * size.students / PAGES_OPENED_A_SECOND + 8 + size.seconds
        await store.assignments.update(lambda lab: lab.but(deadline=deadline), course=LAB.course, name=LAB.name)
        rai = await asyncio.create_subprocess_exec(
            *_AHEAD_OF_THE_SERVICE,
            RAI,
            *words,
            cwd=folder,
            env=clean_environment() | as_ta,
            stdout=asyncio.subprocess.PIPE,
        )
        report, _ = await rai.communicate()
    return json.loads(report)


def _gradings_of(gateway):
    return float(re.search(rb"^rai_gradings_total (\S+)", http("GET", f"{gateway}/metrics").body, re.MULTILINE)[1])

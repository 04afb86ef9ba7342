"""What the number of submissions costs the gradebook's first screen."""

import asyncio
import random

from rai_admin.bootstrap.adapters import open_store
from rai_shared.models.assignments import Assignment, Grade, Scoring, Submission
from rai_shared.models.courses import Course
from rai_shared.models.users import Membership, Role
from rai_shared.settings import Settings
from tests.bench.figures import ratio
from tests.bench.timing import medians, timed
from tests.harness import records
from tests.harness.clients import basic, http
from tests.harness.deployment import run_async

STUDENTS, ASSIGNMENTS = 1000, 10
COURSES = {"few": 1, "many": 10}  # with the submissions of each student to each assignment
DEADLINE = 1_800_000_000
ROUNDS, STARTS = 9, 5


def measure(service):
    def first_screen(course):
        answer = http("GET", f"{service.url}/v1/courses/{course}/gradebook", headers=basic("ta", "secret"))
        assert answer.status == 200, answer.body
        assert {cell["submissions"] for row in answer.json["rows"] for cell in row["cells"]} == {COURSES[course]}

    def after_a_start(course):
        (gateway := service.services["gateway" if service.is_cluster else "serve"]).stop()
        gateway.start().wait_until_healthy()
        return timed(first_screen, course)

    run_async(_fill(Settings(**service.settings)))
    cold = medians({course: lambda course=course: after_a_start(course) for course in COURSES}, STARTS)
    warm = medians({course: lambda course=course: timed(first_screen, course) for course in COURSES}, ROUNDS)
    name = "the gradebook's first screen with 100,000 submissions ÷ with 10,000"
    yield ratio(name, warm["many"] * 1000, warm["few"] * 1000, "ms", at_most=2)
    yield ratio("the same on a gateway that has just started", cold["many"], cold["few"], "s", at_most=2)


async def _fill(settings):
    """Returns once the running gateway has tallied it all, as it does through a term."""
    students, chance = [f"student{number}" for number in range(STUDENTS)], random.Random(1)
    async with open_store(settings) as store:
        for name, role in [("ta", Role.TA), *((name, Role.STUDENT) for name in students)]:
            await store.users.add(records.user(name, *(Membership(course=course, role=role) for course in COURSES)))
        for course, tries in COURSES.items():
            await store.courses.add(Course(name=course))
            for number in range(ASSIGNMENTS):
                lab = Assignment(course=course, name=f"lab{number}", deadline=DEADLINE, scoring=Scoring(pattern="(1)"))
                await store.assignments.add(lab)
                for _ in range(tries):
                    await asyncio.gather(*(store.submissions.add(_submission(lab, name, chance)) for name in students))
        while await store.submissions.assignments_with_untallied():  # noqa: ASYNC110 - another process does it
            await asyncio.sleep(1)


def _submission(assignment, student, chance):
    return Submission(
        id=f"{chance.getrandbits(64):016x}",
        course=assignment.course,
        assignment=assignment.name,
        owner=student,
        entrant=assignment.entrant(student, None),
        members=(student,),
        digest="0" * 64,
        submitted_at=DEADLINE + chance.uniform(-90_000, 10_000),
        grade=Grade(state="succeeded", score=round(chance.uniform(1, 100), 2)),
    )

"""A small class with one of everything that a gradebook shows. Each person's secret key is `secret`."""

from rai_shared.models.assignments import Assignment, Extension, Grade, Override, Scoring, Submission, entrant_named
from rai_shared.models.courses import Course
from rai_shared.models.users import DEFAULT_COURSE, Membership, Role
from tests.harness import records

PAST, FUTURE = 1_600_000_000, 4_000_000_000


def submission(job_id, assignment, members, team=None, *, score=None, at=-60, **fields):
    """`at` is in seconds after the lab's deadline."""
    return Submission(
        id=job_id,
        assignment=assignment,
        owner=members[0],
        team=team,
        entrant=entrant_named(members[0], team),
        members=members,
        digest="0" * 64,
        submitted_at=PAST + at,
        **{"grade": score and Grade(state="succeeded", score=score)} | fields,
    )


async def fill(store, course=DEFAULT_COURSE):
    """Bo has left Red for Blue since the lab."""

    def person(name, full_name="", **membership):
        return records.user(name, Membership(course=course, **membership)).but(full_name=full_name)

    people = [
        person("ta", role=Role.TA),
        person("ada", "Ada Lovelace", team="Red", section="A"),
        person("bo", team="Blue", section="A"),
        person("cy", team="Blue", section="A"),
        person("di", "Abbot, Di", section="B"),
        person("ed", section="B"),
        person("flo", section="B"),
    ]
    extensions = Extension(entrant="team Blue", deadline=PAST + 100), Extension(entrant="user flo", deadline=FUTURE)
    lab = Assignment(name="lab", deadline=PAST, extensions=extensions, scoring=Scoring(pattern="(1)"))
    quiz = Assignment(
        name="quiz",
        deadline=FUTURE,
        counts="last",
        teams=False,
        scoring=Scoring(pattern="(1)", best="highest"),
        overrides=(Override(user="ed", score=50, reason="On paper", by="ta", at=PAST),),
    )
    submissions = [
        submission("worse", "lab", ["ada", "bo"], "Red", score=20, at=-90),
        submission("ontime", "lab", ["ada", "bo"], "Red", score=12.5),
        submission("late", "lab", ["ada", "bo"], "Red", score=1.5, at=8),
        submission("tardy", "lab", ["di"], score=9, at=10),
        submission("blue", "lab", ["cy"], "Blue", score=7, at=50),
        submission("best", "quiz", ["ada"], score=100, at=1),
        submission("last", "quiz", ["ada"], score=30, at=2),
        submission("waits", "quiz", ["bo"]),
        submission("failed", "quiz", ["di"], grade=Grade(state="failed", note="the job did not succeed")),
    ]
    await store.courses.add(Course(name=course))
    for user in people:
        await store.users.add(user)
    for assignment in lab, quiz:
        await store.assignments.add(assignment.but(course=course))
    for each in submissions:
        await store.submissions.add(each.but(course=course))

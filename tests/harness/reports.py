"""A lab with tests of each visibility, graded without running anything. Each person's secret key is `secret`."""

from rai_course.grading.reports import record_grade
from rai_shared.models.assignments import Assignment, Grade, LateRule, ScoredCase
from rai_shared.models.reports import Report, ReportedTest, Visibility
from tests.harness.gradebook import FUTURE, PAST, submission

POINTS = {"small": 5, "empty": 2, "large": 20, "huge": 100}
VISIBILITIES = {"large": Visibility.AFTER_DUE_DATE, "huge": Visibility.HIDDEN}
LAB = Assignment(
    name="sums",
    deadline=PAST,
    late=LateRule(per_day=10, until=FUTURE),
    tests=tuple(ScoredCase(name=name, run="./sum") for name in POINTS),
)


def report(*failed):
    def test(name):
        wrong = {"output": "its output differs at line 1", "expected": f"{name} answer", "actual": f"{name} input"}
        return ReportedTest(
            name=name,
            passed=name not in failed,
            score=0 if name in failed else POINTS[name],
            max_score=POINTS[name],
            visibility=VISIBILITIES.get(name, Visibility.VISIBLE),
            seconds=0.25,
            **(wrong if name in failed else {}),
        )

    tests = tuple(map(test, POINTS))
    return Report(score=sum(each.score for each in tests), max_score=sum(POINTS.values()), tests=tests)


async def hand_in(store, job_id, user, report, at=-60):
    """`at` is in seconds after the deadline."""
    await store.submissions.add(handed_in := submission(job_id, LAB.name, [user], at=at))
    assert await record_grade(store, handed_in, Grade(state="succeeded"), report)

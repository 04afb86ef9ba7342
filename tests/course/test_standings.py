"""Which submission counts, and which score stands."""

import pytest

from rai_course.results.standings import Standings
from rai_shared.models.assignments import Assignment, Grade, Scoring, Submission

PASSED, FAILED = Grade(state="succeeded"), Grade(state="failed", note="the job did not succeed")
UNGRADED = Grade(state="succeeded", note="the grader did not succeed", failure="the grader: it failed")


def submission(number, grade, **fields):
    same = {"assignment": "lab", "owner": "ada", "entrant": "user ada", "members": ("ada",), "digest": ""}
    return Submission(id=str(number), submitted_at=number, grade=grade, **same, **fields)


def counting(grades, **rules):
    submissions = [submission(number, grade) for number, grade in enumerate(grades)]
    [result] = Standings(Assignment(name="lab", **rules), submissions).counted()
    return int(result.submission.id)


@pytest.mark.parametrize(
    ("grades", "best"),
    [
        ([PASSED, FAILED], 0),
        ([PASSED, None], 0),
        ([PASSED, UNGRADED], 0),
        ([UNGRADED, FAILED], 0),
        ([PASSED, PASSED, FAILED], 1),
        ([FAILED, FAILED], 1),
    ],
)
def test_without_scores_the_best_is_the_latest_that_got_furthest(grades, best):
    assert (counting(grades), counting(grades, counts="last")) == (best, len(grades) - 1)


def test_of_equal_scores_the_earliest_counts():
    assert counting([PASSED.but(score=score) for score in (2, 1, 1)], scoring=Scoring(pattern="(1)")) == 1


def test_a_score_stays_until_a_new_one_replaces_it():
    kept = submission(1, PASSED.but(score=3), regrade=True).graded(UNGRADED)
    [result] = Standings(Assignment(name="lab"), [kept]).results
    assert (result.score, result.failure) == (3, "the grader: it failed (the earlier score stands)")
    assert kept.graded(new := PASSED.but(score=0)) == submission(1, new)

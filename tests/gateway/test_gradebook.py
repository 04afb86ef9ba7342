"""The gradebook, the leaderboard, receipts and a student's own assignments all tell the same story."""

import pytest

from rai_shared.settings import Settings
from tests.harness import gradebook
from tests.harness.campus import open_campus

BOOK = "/v1/courses/default/gradebook"


@pytest.fixture
def settings(tmp_path):
    return Settings(data=tmp_path)


@pytest.fixture
async def get(settings, store):
    async def get(user, path, status=200):
        answer = await campus.ask(user, "GET", path)
        assert answer["http"] == status, answer
        return answer

    await gradebook.fill(store)
    async with open_campus(settings, store) as campus:
        yield get


def told(cell):
    return cell["status"], cell["score"], *(flag for flag in ("late", "extended", "overridden") if cell[flag])


async def test_every_student_stands_against_every_assignment(get):
    book = await get("ta", BOOK)
    assert {row["username"]: [told(cell) for cell in row["cells"]] for row in book["rows"]} == {
        "ada": [("graded", 12.5), ("graded", 30)],
        "bo": [("graded", 12.5, "extended"), ("pending", None)],
        "cy": [("graded", 7, "extended"), ("open", None)],
        "di": [("graded", 9, "late"), ("no_score", None)],
        "ed": [("missing", None), ("graded", 50, "overridden")],
        "flo": [("open", None, "extended"), ("open", None)],
    }
    lab, quiz = book["assignments"]
    assert [lab[each] for each in ("name", "handed_in", "missing", "late", "extended")] == ["lab", 4, 1, 1, 3]
    assert (lab["scores"], quiz["scores"], book["sections"]) == ([7, 9, 12.5, 12.5], [30, 50], ["A", "B"])


async def test_it_is_searched_filtered_sorted_and_paged(get):
    for query, expected in {
        "": "di ada bo cy ed flo",
        "search=LOVE+ad": "ada",
        "search=blue": "bo cy",
        "team=Red": "ada",
        "section=B": "di ed flo",
        "show=missing": "ed",
        "show=extended": "bo cy flo",
        "show=late&assignment=quiz": "",
        "show=no_score&assignment=QUIZ": "di",
        "sort=score:lab": "cy di ada bo ed flo",
        "sort=score:lab&descending=true": "ada bo di cy ed flo",
        "sort=team": "bo cy ada di ed flo",
        "sort=username&limit=2&offset=3": "di ed",
    }.items():
        assert [row["username"] for row in (await get("ta", f"{BOOK}?{query}"))["rows"]] == expected.split(), query
    assert "There are: lab, quiz" in (await get("ta", f"{BOOK}?sort=score:lab9", 404))["detail"]
    for query in "sort=score", "show=bad", "limit=1001":
        await get("ta", f"{BOOK}?{query}", 400)


async def test_a_student_is_told_their_deadline_and_why_a_submission_counts(get):
    receipts = {each["id"]: each for each in (await get("ada", "/v1/submissions"))["submissions"]}
    rule = "A late submission never replaces one that was on time."
    assert {name: (each["counts"], each["best"], each["late_by"], each["why"]) for name, each in receipts.items()} == {
        "worse": (False, False, None, "Another submission has a lower score, and lower is better."),
        "ontime": (
            *(True, True, None),
            f"No submission that was on time has a lower score, and lower is better. {rule}",
        ),
        "late": (False, False, 8, f"It is late. {rule}"),
        "best": (False, True, None, "The last submission counts, and this is an earlier one."),
        "last": (True, False, None, "It is the last submission, and the last one counts."),
    }
    quiz = (await get("ada", "/v1/assignments/quiz"))["standing"]
    assert [quiz[each] for each in ("submission", "score", "best", "best_score")] == ["last", 30, "best", 100]
    lab = await get("cy", "/v1/assignments/lab")
    assert (lab["extended_for"], lab["deadline"] > lab["class_deadline"]) == ("team Blue", True)
    assert (await get("ed", "/v1/assignments/quiz"))["standing"]["override"] == {"score": 50, "reason": "On paper"}


async def test_someone_who_has_changed_teams_is_graded_on_the_same_work_everywhere(get, store):
    await store.submissions.add(gradebook.submission("without", "lab", ["ada"], "Red", score=1))
    listed = await get("ta", "/v1/assignments/lab/submissions?counted=true")
    assert {each["id"] for each in listed["submissions"] if each["counts"]} == {"without", "ontime", "blue", "tardy"}
    [row] = (await get("ta", f"{BOOK}?search=bo+blue"))["rows"]
    assert (row["team"], row["cells"][0]["submission"]) == ("Blue", "ontime")
    ranking = (await get("bo", "/v1/assignments/lab/ranking"))["ranking"]
    assert [(each["team"][:9], each["you"]) for each in ranking] == [
        ("Red", True),
        ("Blue", False),
        ("anonymous", False),
    ]


async def test_the_staffs_list_is_paged_from_the_newest_and_a_change_of_rules_shows_at_once(get, store):
    listed = await get("ta", "/v1/assignments/lab/submissions?limit=2&offset=1")
    assert ([each["id"] for each in listed["submissions"]], listed["total"]) == (["tardy", "late"], 5)
    assert [each["score"] for each in (await get("ta", "/v1/assignments/lab/ranking"))["ranking"]] == [7, 9, 12.5]
    await store.assignments.update(lambda lab: lab.but(deadline=lab.deadline + 9), course="default", name="lab")
    assert [each["score"] for each in (await get("ta", "/v1/assignments/lab/ranking"))["ranking"]] == [1.5, 7, 9]

"""A grade explains itself, and no route tells how a hidden test went."""

import asyncio
import json

import pytest

from rai_client.cli.report_text import report_text, score_text
from rai_course.grading.reports import record_grade
from rai_shared.models.assignments import Grade, LateRule
from rai_shared.models.jobs import Outcome, State
from rai_shared.models.messages import JobChanged
from rai_shared.models.reports import Report, ReportedTest
from rai_shared.settings import Settings
from tests.harness import gradebook, records
from tests.harness.campus import open_campus
from tests.harness.reports import LAB, hand_in, report


@pytest.fixture
async def campus(tmp_path, store):
    await gradebook.fill(store)
    await store.assignments.add(LAB)
    async with open_campus(Settings(data=tmp_path), store) as campus:
        yield campus


async def all_that_ed_can_read(campus):
    paths = "assignments", "assignments/sums", "assignments/sums/ranking", "submissions"
    paths += tuple(f"submissions/{each}{rest}" for each in ("first", "second") for rest in ("", "/report"))
    answers = [await campus.ask("ed", "GET", f"/v1/{path}") for path in paths]
    assert {answer["http"] for answer in answers} == {200}
    return answers


async def test_a_students_answers_are_the_same_however_the_hidden_tests_went(campus, store):
    await hand_in(store, "first", "ed", report("empty", "large", "huge"), at=-90)
    await hand_in(store, "second", "ed", report("empty", "large", "huge"))
    await hand_in(store, "rival", "di", report("empty", "huge"))
    before = await all_that_ed_can_read(campus)
    await record_grade(store, await store.submissions.get(id="second"), Grade(state="succeeded"), report("empty"))
    assert await all_that_ed_can_read(campus) == before
    assert "large" not in json.dumps(before)

    async def standing():
        found = (await campus.ask("ed", "GET", "/v1/assignments/sums"))["standing"]
        return found["submission"], found["score"], found["partial"]

    assert await standing() == ("first", 5, True)
    await store.assignments.update(
        lambda lab: lab.but(late=LateRule(until=lab.deadline)), course="default", name="sums"
    )
    assert await standing() == ("second", 25, True)
    await store.assignments.update(lambda lab: lab.but(grades_published=True), course="default", name="sums")
    assert await standing() == ("second", 125, False)


async def test_a_report_has_what_was_expected_what_came_and_the_penalty(campus, store):
    await hand_in(store, "tardy2", "ed", report("empty", "large"), at=90_000)
    own = await campus.ask("ed", "GET", "/v1/submissions/tardy2/report")
    lines = [*report_text(own).split("\n"), score_text(own)]
    assert lines.pop(-4).startswith("1 hidden test will be shown after 2096-10-0")
    assert lines == [
        "empty FAILED:",
        "  its output differs at line 1",
        "  Expected:",
        "    empty answer",
        "  Got:",
        "    empty input",
        "",
        "TEST   RESULT  POINTS  TIME",
        "small  passed  5 of 5  0.25s",
        "empty  FAILED  0 of 2  0.25s",
        "",
        "1 hidden test will not be shown, and will be in your score once the grades are published.",
        "Late penalty: 1 off your 5 (2 days late: 20% off).",
        "Score: 4 of 7 on the tests shown.",
    ]
    whole = await campus.ask("ta", "GET", "/v1/submissions/tardy2/report")
    assert [whole[each] for each in ("earned", "penalty", "score", "max_score", "withheld")] == [105, 21, 84, 127, []]
    assert [test["actual"] for test in whole["tests"]] == [None, "empty input", "large input", None]


async def test_a_graders_markup_and_escapes_reach_no_reader(campus, store):
    said = {"name_format": "html", "output": "<p>No\x1b[2J</p>", "output_format": "html", "passed": False}
    tests = tuple(ReportedTest(name=f"<b>{name}</b>", number=number, **said) for number, name in ("1a", "2b"))
    await hand_in(store, "marked", "ed", Report(score=0, tests=tests, output="\x1b]0;title\x07"))
    own = await campus.ask("ed", "GET", "/v1/submissions/marked/report")
    assert [(test["name"], test["output"]) for test in own["tests"]] == [("a", r"No\x1b[2J"), ("b", r"No\x1b[2J")]
    assert "1 a, 2 b FAILED:" in (text := report_text(own | {"stdout": "\x9b2J"}))
    assert text.replace("\n", "").isprintable()


async def test_staff_see_which_tests_the_submissions_that_count_fail_most(campus, store):
    await hand_in(store, "replaced", "ed", report("small", "large"), at=-90)
    await hand_in(store, "eds", "ed", report("large"))
    await hand_in(store, "dis", "di", report("large", "empty"))
    rates = (await campus.ask("ta", "GET", "/v1/courses/default/assignments/sums/tests"))["tests"]
    assert [(each["name"], each["failed"], each["ran"]) for each in rates] == [
        ("large", 2, 2),
        ("empty", 1, 2),
        ("small", 0, 2),
        ("huge", 0, 2),
    ]
    assert (rates[1]["reason"], rates[1]["example"]) == ("its output differs at line 1", "dis")


@pytest.mark.parametrize("is_announced", [True, False])
async def test_a_receipt_is_held_until_it_is_graded_and_not_read_meanwhile(campus, store, monkeypatch, is_announced):
    ended = {"state": State.SUCCEEDED, "outcome": Outcome(state=State.SUCCEEDED, reason=""), "ended_at": 2}
    await store.jobs.add_many([job := records.job("ed", assignment="sums", **ended)])
    await store.submissions.add(waiting := gradebook.submission(job.id, "sums", ["ed"]))
    held = asyncio.ensure_future(campus.ask("ed", "GET", f"/v1/submissions/{job.id}?wait=3600"))
    assert (await campus.ask("ed", "GET", f"/v1/submissions/{job.id}?wait=0.2"))["state"] == "pending"
    with monkeypatch.context() as patch:
        patch.setattr(store.submissions, "get", None)
        await (grades := campus.gateway._grades).wake_the_overlooked()
        await campus.ask("ed", "GET", "/v1/whoami")
    assert not held.done()
    await record_grade(store, waiting, Grade(state="succeeded"), report())
    if is_announced:
        grades.receive(JobChanged(job=job.id, is_graded=True))
    else:
        await grades.wake_the_overlooked()
    assert (await held)["score"] == 7

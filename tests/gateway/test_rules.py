"""An assignment's rules, through two gateways that share a store. No job runs: the tests give the grades."""

import asyncio
import base64
import time

import pytest

from rai_shared.models.assignments import Contest, ScoredCase
from rai_shared.models.reports import ReportedTest, Timing
from rai_shared.units import DAY
from tests.harness.term import STAFF, in_days, open_term


@pytest.fixture
async def term(tmp_path, monkeypatch, capsys):
    async with open_term(tmp_path, monkeypatch, capsys) as term:
        yield term


async def test_students_hand_in_between_the_opening_and_the_end_or_under_an_extension(term):
    await term.publish("lab", f"opens: {in_days(1)}")
    assert "lab opens 20" in (await term.hand_in("ada"))["detail"]
    assert "id" in await term.hand_in("prof")
    await term.publish("lab", f"opens: {in_days(-9)}\ndeadline: {in_days(-3)}\nlate: {{until: {in_days(-1)}}}")
    assert "lab closed 20" in (await term.hand_in("ada"))["detail"]
    await term.rai("prof", f"staff extend lab --user ada {in_days(1)}")
    assert ["id" in await term.hand_in(user) for user in ("ada", "bo")] == [True, False]


async def test_a_burst_does_not_pass_a_teams_daily_limit_and_our_failures_do_not_use_it_up(term):
    async def burst():
        answers = await asyncio.gather(*(term.hand_in(user) for user in ("ada", "ada", "bo", "bo") * 2))
        assert all("none is left. Hand in again from 20" in each["detail"] for each in answers if "id" not in each)
        return [each for each in answers if "id" in each]

    await term.publish("lab", "submissions_per_day: 3")
    lost, ungraded, failed = await burst()
    await term.grade(lost, "error")
    await term.grade(ungraded, failure="the grader crashed")
    await term.grade(failed, "failed")
    assert "submissions left: 2 of 3 a day" in await term.rai("bo", "submitted")
    assert len(await burst()) == 2
    await term.store.submissions.update(lambda each: each.but(submitted_at=time.time() - DAY), id=failed["id"])
    assert len(await burst()) == 1
    assert "id" in await term.hand_in("cy")


async def test_free_days_are_used_once_over_the_term_and_the_penalty_reaches_every_grade(term):
    async def free_days_left(user):
        return (await term.http(user, "/v1/assignments/lab"))["free_days_left"]

    assert "default: 3." in await term.rai("prof", "staff free-days 3")
    for name in "lab", "quiz":
        await term.publish(name, f"deadline: {in_days(-1.5)}\nlate: {{per_day: 10%}}")
    at_once = await asyncio.gather(term.hand_in("ada", "lab"), term.hand_in("bo", "quiz"))
    assert sorted(each["warnings"][-1] for each in at_once) == [
        "this is 2 days late, with 1 free day: 10% off",
        "this is 2 days late, with 2 free days: nothing off",
    ]

    await term.hand_in("cy", "quiz")
    await term.hand_in("cy", "quiz")
    queries = "", "?assignment=QUIZ", "?assignment=lab"
    assert [len((await term.http("ada", f"/v1/submissions{each}"))["submissions"]) for each in queries] == [2, 1, 1]
    assert [await free_days_left(user) for user in ("ada", "bo", "cy")] == [0, 0, 1]
    tests = ReportedTest(name="=sum", passed=True, score=80), ReportedTest(name="style", passed=False)
    await term.grade(await term.hand_in("cy"), score=80, max_score=100, tests=tests)
    row = (await term.exported())["cy"]
    wanted = {"score": "72.0", "days_late": "2", "free_days": "1", "penalty": "8.0", "max_score": "100.0"}
    assert row.items() >= (wanted | {"test: =sum": "80.0", "test: style": "failed"}).items()
    [cell, _] = (await term.http("prof", f"{STAFF}/gradebook?search=cy"))["rows"][0]["cells"]
    assert (cell["score"], cell["days_late"], cell["penalty"]) == (72, 2, 8)
    file = {"name": "canvas.csv", "content": base64.b64encode(b"Student,ID,SIS Login ID,Lab (1)\nCy,7,cy,\n").decode()}
    canvas = await term.http("prof", f"{STAFF}/assignments/lab/canvas", json={"file": file})
    assert ("Cy,7,cy,72\r\n" in canvas["csv"], "penalty taken off" in "".join(canvas["notes"])) == (True, True)

    await term.rai("prof", "staff extend lab --user cy 2099-01-01 12:00")
    row = (await term.exported())["cy"]
    assert (row["score"], row["deadline"], await free_days_left("cy")) == ("80.0", "2099-01-01 12:00:00+00:00", 1)


async def test_a_leaderboard_is_frozen_or_withheld_until_the_grades_are_published_and_may_be_hidden(term):
    await term.publish("lab", "")
    await term.grade(early := await term.hand_in("ada"), score=1)
    await term.store.submissions.update(lambda each: each.but(submitted_at=time.time() - DAY), id=early["id"])
    await term.grade(await term.hand_in("cy"), score=2)
    await term.publish("lab", frozen := f"leaderboard: {{freezes: {in_days(-0.5)}}}")
    assert "SCORE 1 red 1 you ✱ It is frozen" in await term.rai("ada", "ranking")
    assert await term.rai("prof", "ranking") == "RANK TEAM SCORE 1 cy 2 2 red 1"

    secret = ReportedTest(name="large", passed=True, score=9, visibility="after_published")
    await term.grade(early, score=9, tests=[secret])
    assert "ranked once its hidden tests are shown" in await term.rai("cy", "ranking")
    assert await term.rai("prof", "staff publish-grades lab") == "The grades of lab are published."
    await term.publish("lab", frozen)
    assert (await term.rai("cy", "ranking")).endswith(" 9 2 cy 2 you")
    await term.rai("prof", "staff publish-grades lab --undo")
    assert await term.rai("cy", "ranking --json") != await term.rai("prof", "ranking --json")

    await term.publish("lab", "leaderboard: hidden")
    assert [(await term.http(user, "/v1/assignments/lab/ranking")).get("status") for user in ("cy", "prof")] == [
        403,
        None,
    ]


async def test_a_contests_times_stand_beside_the_points_that_one_may_see(term):
    await term.publish("lab", "")
    contest = {"tests": (ScoredCase(name="large", run="true"),), "contest": Contest(test="large"), "scoring": None}
    await term.store.assignments.update(lambda each: each.but(**contest), course="default", name="lab")
    tests = [ReportedTest(name="large", passed=True, score=20, visibility="hidden")]
    for user, seconds, machine in ("ada", 1.5, "h100"), ("cy", 1.25, "h100"), ("bo", 0.5, "a100"):
        timing = Timing(runs=(seconds,), machine=machine)
        await term.grade(await term.hand_in(user), score=20, tests=tests, timing=timing)
    assert await term.rai("prof", "ranking") == (
        "On a100: RANK TEAM SECONDS POINTS 1 red 0.500 20 "
        "On h100: RANK TEAM SECONDS POINTS 1 cy 1.250 20 2 red 1.500 20"
    )
    rows = (await term.http("ada", "/v1/assignments/lab/ranking"))["ranking"]
    assert [(row["score"], row["points"], row["you"]) for row in rows] == [
        (0.5, None, True),
        (1.25, None, False),
        (1.5, None, True),
    ]
    assert (await term.exported())["cy"].items() >= {"seconds": "1.25", "machine": "h100"}.items()

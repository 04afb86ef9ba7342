"""What a student may see of a report and when, and what becomes of a grader's markup."""

import pytest

from rai_course.results.disclosure import Disclosure
from rai_course.results.plain_text import plain_line, plain_text
from rai_shared.models.assignments import Assignment, Contest, Extension, LateRule
from rai_shared.models.reports import Report, ReportedTest, Timing, Visibility
from rai_shared.models.stamps import HOLDS_FOR

REPORT = Report(
    score=1111,
    max_score=1111,
    tests=tuple(
        ReportedTest(name=each, passed=True, score=10**power, max_score=10**power, visibility=each)
        for power, each in enumerate(Visibility)
    ),
)
EXTENDED = {"extensions": (Extension(entrant="user someone-else", deadline=300),)}
PUBLISHED = {"grades_published": True}


def disclosed(now, report=REPORT, **rules):
    return Disclosure.to_students(Assignment(name="lab", **{"deadline": 100} | rules), now).report(report)


@pytest.mark.parametrize(
    ("now", "rules", "shown", "score"),
    [
        (100 + HOLDS_FOR, {}, "visible", 1),
        (101 + HOLDS_FOR, {}, "visible after_due_date", 11),
        (300 + HOLDS_FOR, EXTENDED, "visible", 1),
        (301 + HOLDS_FOR, EXTENDED, "visible after_due_date", 11),
        (200 + HOLDS_FOR, {"late": LateRule(per_day=10, until=200)}, "visible", 1),
        (201 + HOLDS_FOR, {"late": LateRule(per_day=10, until=200)}, "visible after_due_date", 11),
        (201 + HOLDS_FOR, {"late": LateRule(per_day=10, until=200)} | EXTENDED, "visible", 1),
        (10**9, {"late": LateRule(per_day=10)}, "visible", 1),
        (10**9, {"deadline": None}, "visible", 1),
        (101 + HOLDS_FOR, PUBLISHED, "visible after_due_date after_published", 1111),
        (101 + HOLDS_FOR, PUBLISHED | {"deadline": None}, "visible after_due_date after_published", 1111),
        (101 + HOLDS_FOR, PUBLISHED | EXTENDED, "visible after_published", 1111),
    ],
)
def test_a_test_is_shown_at_its_time_and_the_score_is_of_those_shown_until_publishing(now, rules, shown, score):
    report, withheld, is_partial = disclosed(now, **rules)
    assert [test.name for test in report.tests] == shown.split()
    assert (report.score, report.max_score, is_partial) == (score, score, score != 1111)
    assert sum(each.tests for each in withheld) == len(Visibility) - len(report.tests)


def test_staff_see_all_of_it():
    report = REPORT.but(stdout="the answer is 42")
    assert Disclosure.to_staff().report(report) == (report, [], False)
    assert disclosed(101, report, **PUBLISHED).report.stdout == ""
    assert disclosed(0, report.but(stdout_visibility=Visibility.VISIBLE)).report.stdout == report.stdout


def test_what_the_contests_test_has_printed_is_never_shown():
    said = {"output": "it exited with SECRET", "expected": "SECRET", "actual": "SECRET", "stderr": "SECRET"}
    report = Report(tests=(ReportedTest(name="large", passed=False, **said),))
    shown = disclosed(101, report, contest=Contest(test="large"), **PUBLISHED).report
    assert (shown.tests[0].passed, "SECRET" in shown.model_dump_json()) == (False, False)


def test_a_time_tells_that_all_tests_passed_so_it_waits_where_the_leaderboard_is_hidden():
    report = REPORT.but(timing=Timing(runs=(1,), machine="any"))
    assert disclosed(0, report).report.timing
    assert not disclosed(0, report, leaderboard_hidden=True).report.timing
    assert disclosed(0, report, leaderboard_hidden=True, **PUBLISHED).report.timing
    untimed = REPORT.but(output="It failed a timed run.")
    assert not disclosed(0, untimed, leaderboard_hidden=True, contest=Contest(test="hidden")).report.output


@pytest.mark.parametrize(
    ("text_format", "text", "expected"),
    [
        ("text", "a\r\n\tb <i>é</i>\n", "a\n\tb <i>é</i>"),
        ("text", "\x1b]0;title\x07\x9b2J\r\0\u202e", r"\x1b]0;title\x07\x9b2J\r\x00\u202e"),
        ("ansi", "\x1b[1;31mred\x1b[0m\x1b[2J", r"red\x1b[2J"),
        ("md", "**2 < 3** <script>x</script>", "**2 < 3** <script>x</script>"),
        ("html", "<p>2 &lt; 3</p><script>x()</script><ul><li>a<li><b>b</b></ul>", "2 < 3\n- a\n- b"),
        ("simple_format", "one\ntwo<br><img src=x onerror=x()>three", "one\ntwo\nthree"),
    ],
)
def test_what_a_grader_writes_becomes_plain_text(text_format, text, expected):
    assert plain_text(text, text_format) == expected
    assert plain_line(text, text_format) == " ".join(expected.split())

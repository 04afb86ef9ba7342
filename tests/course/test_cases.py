"""`tests` and `contest` in an assignment's file, and the report that comes of them."""

import pytest

from rai_course.assignments.reader import needs_of, read_assignment
from rai_course.assignments.writer import file_text
from rai_course.grading import suites
from rai_course.grading.excerpts import output_of_failed_step
from rai_shared.models.jobs import Outcome, State
from rai_shared.models.output import Chunk, Kind
from rai_shared.models.suites import CaseResult, SuiteResult, Timing
from rai_shared.spec import SpecError
from tests.harness import records

LAB = """
name: lab1
spec: {commands: {build: [make]}}
tests:
  - {name: small, run: ./sum, stdin: ./in\\1.in, expect: ../1.out, points: 0.1, tolerance: 1e-4, args: -n 'a b'}
  - {Name: large, run: ./sum, files: [data/], output: /build/out, points: 0.2, time: 1m, args: [' x', 3],
     check: python3 /staff/judge.py --strict /etc/passwd, visibility: After_Due_Date}
contest: {test: small, runs: 3}
"""


def read(text):
    return read_assignment("lab.yml", text.encode(), {}, ())


def test_every_key_reaches_the_executor_and_survives_editing():
    lab, _, warnings = read("\ufeff" + LAB.replace("\n", "\r\n"))
    small, large = suites.tests_of(lab).cases
    assert (small.stdin, small.expect, small.args, small.tolerance) == ("in/1.in", "_parent/1.out", ("-n", "a b"), 1e-4)
    assert (large.files, large.output, large.args, large.time) == ((("data", "data"),), "out", (" x", "3"), 60)
    assert (small.hidden, large.hidden, warnings) == (True, True, [])  # one of them because the contest times it
    assert (suites.contest_of(lab).contest.case, lab.contest.runs) == (small, 3)
    assert read(file_text(lab)).assignment == lab
    assert needs_of("lab.yml", LAB.encode()).test_files == [
        ("../1.out", "_parent/1.out", False),
        ("data", "data", False),
        ("in/1.in", "in/1.in", False),
        ("judge.py", "judge.py", True),
        ("python3", "python3", True),
    ]


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("tests: [./sum]", "write each test like"),
        ("tests: [{name: a}]", "`run:` is missing"),
        ("tests: [{run: x, expected: 1.out}]", "the nearest is 'expect'"),
        ("tests: [{name: a, run: x}, {name: a, run: y}]", "another test named 'a'"),
        ("tests: [{run: x, points: nan}]", "not a number from 0"),
        ("tests: [{run: x, time: 2h}]", "from 0.1s to 1h"),
        ("tests: [{run: x, tolerance: 0.1}]", "for comparing with `expect:`"),
        ("tests: [{run: x, visibility: secret}]", "after_published or hidden"),
        ("tests: [{run: x, stdin: 'C:\\1.in'}]", "give a path from the assignment's file"),
        ("tests: [{run: x, output: ../out}]", "is not in /build"),
        ("tests: [{run: x, files: [a/x, b/x]}]", "the same name in /build"),
        ("tests: [{run: x, expect: t/1.out}, {run: x, files: t}]", "would give the program the answer t/1.out"),
        ('tests: [{run: x, args: "it\'s"}]', "a quote is not closed"),
        ("tests: [" + "{run: x}," * 201 + "]", "at most 200 tests"),
        ("grade: {run: [x]}\ntests: [{run: x}]", "remove one of the two"),
        ("contest: {test: a}", "add `tests:`"),
        ("contest: {test: a}\ntests: [{run: x}]", "write one of: test 1"),
        ("contest: {test: a, runs: 0}\ntests: [{name: a, run: x}]", "from 1 to 25"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_refused_with_its_line(rest, message):
    with pytest.raises(SpecError, match=r"lab\.yml, line 2: ") as refusal:
        read(f"name: lab1\n{rest}")
    assert message in str(refusal.value)


def test_points_are_summed_and_a_failed_timed_run_tells_nothing_of_its_input():
    lab, failed = read(LAB).assignment, CaseResult(name="small", failure="it exited with 42", output="7", expected="8")
    report = suites.report_from(SuiteResult(cases=(failed, CaseResult(name="large"))), lab)
    assert (report.score, report.max_score) == (0.2, 0.3)
    assert (report.tests[0].output, report.tests[0].actual, report.tests[0].expected) == (
        "It exited with 42.",
        "7",
        "8",
    )
    untimed = suites.with_timing(report, SuiteResult(contest=Timing(failed=failed)))
    assert (untimed.score, untimed.timing, "42" in untimed.output) == (0.2, None, False)


async def test_a_failed_build_shows_both_ends_of_the_step_that_failed():
    async def output_of(job):
        steps = b"configured", b"\x1b[31mfirst error\x1b[0m\r\n" + b"noise\n" * 10_000 + b"last error", b"went on"
        for printed in steps:
            yield [Chunk(0, Kind.STEP, b"make"), Chunk(0, Kind.STDERR, printed)]

    job = records.job(outcome=Outcome(state=State.FAILED, reason="", failed_step=1))
    said = await output_of_failed_step(job, output_of)
    assert (said[:12], said[-10:], "[...]" in said, len(said) < 9000) == ("first error\n", "last error", True, True)

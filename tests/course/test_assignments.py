"""An assignment's file, its deadline and its score."""

from datetime import UTC, datetime

import pytest

from rai_course.assignments.deadlines import parse_moment
from rai_course.assignments.reader import read_assignment
from rai_course.assignments.writer import file_text
from rai_course.grading import scorer
from rai_course.grading.scorer import NoScore, Scorer
from rai_shared.models.assignments import Scoring
from rai_shared.models.output import CUT_NOTICE, Chunk, Kind
from rai_shared.spec import SpecError, read_spec
from tests.harness import records

USERS = [records.participant(name, team=team) for name, team in [("ab1", "Red"), ("red", None)]]
DUE = datetime(2027, 2, 2, 5, 59, tzinfo=UTC).timestamp()
WHOLE = """
name: Lab1
deadline: 2027-02-01 23:59 America/Chicago   # a comment
extensions: {AB1: 2027-02-03 23:59, teams: {red: 2027-02-02 23:59}}
require: [./report.pdf, 'docs\\*.md']
counts: last
teams: no
spec: {rai: {version: 0.2}, commands: {build: [sh /src/run.sh]}}
grade:
  files: .
  run:
    - echo Score: 1
score: {pattern: 'Op Time: ([0-9.]+)', best: lowest}
"""


def read(text, encoding="utf-8"):
    return read_assignment("lab.yml", text.encode(encoding), {}, USERS).assignment


def test_every_key():
    lab = read(WHOLE)
    assert (lab.name, lab.require, lab.counts, lab.teams) == ("lab1", ("report.pdf", "docs/*.md"), "last", False)
    assert [lab.deadline_for(*who) - DUE for who in [("x", None), ("x", "Red"), ("ab1", "Red"), ("red", None)]] == [
        0,
        86400,
        172800,
        0,
    ]
    assert read_spec("", lab.spec.encode()).build[0].text == "sh /src/run.sh"
    assert (lab.grading.run, lab.scoring.pattern) == (("echo Score: 1",), "Op Time: ([0-9.]+)")
    assert read(WHOLE.replace("\n", "\r\n"), "utf-16") == lab


@pytest.mark.parametrize("deadline", ["2027-02-01 23:59 America/Chicago", "2027-02-01 23:59:30 -06:00"])
def test_an_assignment_reads_back_from_the_text_that_is_offered_for_editing(deadline):
    awkward = "  run:\n    - echo Score: 1\n    - |\n      if true; then\n        echo 'é # no'\n      fi\n"
    text = WHOLE.replace("2027-02-01 23:59 America/Chicago", deadline).replace("Lab1", "'1.10'")
    lab = read(text.replace("  run:\n    - echo Score: 1\n", awkward))
    assert read(file_text(lab)) == lab.but(extensions=())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dedline: x", "line 2: there is no key 'dedline' here; the nearest is 'deadline'"),
        ("name: b", "twice"),
        ("counts: first", "write best or last"),
        ("require: [../x]", "not in a project"),
        ("score: {pattern: '(', best: lowest}", "not a regular expression"),
        ("score: {pattern: '[0-9]+', best: lowest}", "in parentheses"),
        ("score: {pattern: '(1)'}", "which score wins"),
        ("score:\n  - pattern: '(1)'\n    best: lowest", "line 3: this is a list"),
        ("grade: [sh check.sh]", "this is a list"),
        ("spec: other.yml", "'other.yml' was not sent along"),
        ("spec: {commands: {}}", "nothing to run"),
        ("deadline: 2027-02-01 23:59 UTC\nextensions: {red: 2027-03-01 10:00}", "could be team Red or user red"),
        ("deadline: 2027-02-01 23:59 UTC\nextensions: {zz: 2027-03-01 10:00}", "no user or team zz"),
        ("deadline: 2027-02-01 23:59", "no time zone"),
        ("deadline: 2027-02-01", "not a date with a time"),
        ("deadline: 02/01/2027 23:59 UTC", "not a date with a time"),
        ("deadline: 2027-02-30 23:59 UTC", "there is no 2027-02-30"),
        ("deadline: 2027-02-01 23:59 EST", "not a time zone"),
        ("deadline: 2027-03-14 02:30 America/Chicago", "the clocks change"),
        ("deadline: 2027-11-07 01:30 America/Chicago", "the clocks change"),
    ],
)
def test_a_fault_is_named(line, message):
    with pytest.raises(SpecError, match=message):
        read(f"name: a\n{line}")


@pytest.mark.parametrize(
    "text",
    [
        "2027-02-01 11:59 PM america/chicago",
        "2027-02-02T05:59:00Z",
        "2027-02-01T23:59-06:00",
        "2027/2/2 11:29 UTC+5:30",
    ],
)
def test_a_deadline_in_any_clear_spelling(text):
    moment, zone = parse_moment(text)
    assert moment == DUE
    assert parse_moment("2027-02-02 00:00", zone)[1] == zone


def score(*pieces, pattern=r"^Op Time: (\S+)$", require=None):
    scorer = Scorer(Scoring(pattern=pattern, require=require))
    scorer.feed(Chunk(0, *(piece if isinstance(piece, tuple) else (Kind.STDOUT, piece))) for piece in pieces)
    return scorer.score()


def test_matches_are_summed_whatever_cuts_or_colours_them(monkeypatch):
    monkeypatch.setattr(scorer, "_BLOCK", 20)
    step, other = (Kind.STEP, b"Op Time: 100"), (Kind.STDERR, b"\xff\nOp Time: 1e-1\n")
    assert score(step, b"a long line of nothing\nOp Ti", other, b"me: \x1b[1m0.2\x1b[0m\r\nok", require="ok") == 0.3


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (b"", "no score"),
        (b"Op Time: 1.2.3", "not a number"),
        (b"Op Time: nan", "not a finite number"),
        (b"Op Time: 1\n[rai: 9" + CUT_NOTICE.encode(), "passed its limit"),
    ],
)
def test_a_doubtful_output_has_no_score(output, message):
    with pytest.raises(NoScore, match=message):
        score(output)


DIGITS = "Op Time: ([0-9.]+)"


@pytest.mark.parametrize(
    ("pattern", "output", "expected"),
    [
        (DIGITS, "Op Time: 1.2e+06", 1_200_000),
        (DIGITS, "Op Time: 9.5E-05 s", 0.000095),
        (DIGITS, "Op Time: 1.e3\nOp Time: .5", 1000.5),
        (DIGITS, "Op Time: 1.5, or 2e5. Info: -3 nan 0,75 12:30", 1.5),
        (DIGITS, "Op Time: 2.\nOp Time: 3ms\nOp Time: 4/10", 9),
        ("Right: ([0-9]+)", "Right: 3.5", 3.5),
        ("([0-9]+)", "3.5", 3.5),
        ("([0-9.]+) ms", "took 1.2e+03 ms, layer-2 ms", 1202),
        (r"Time:.*?([0-9.]+)$", "Time: 9.5e-05", 0.000095),
        (r"^result,([0-9.]+),", "result,5,3,x", 5),
        (r"Test [0-9]:([0-9]+)", "Test 1:5\nTest 2:6", 11),
        (r"loss: -([0-9.]+)", "loss: -2.5", 2.5),
        (r"Score: ([-+0-9.eE]+)", "Score: -2.5\nScore: 1e1", 7.5),
        (r"Test 1: ([0-9.]+)", "Test 1: 5\nTest 2: nan", 5),
    ],
)
def test_a_number_is_read_whole(pattern, output, expected):
    assert score(output.encode(), pattern=pattern) == expected


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        *((DIGITS, f"Op Time: {number}") for number in ("0,75", "1,200.5", "1'200", "1:30", "0x1F", "1.2D+06", "1m3s")),
        *((DIGITS, f"Op Time: {number}") for number in ("nan", "-nan", "NaN", "inf", "-Infinity", "-5", "-1e-3")),
        *(("Time: ([0-9.]+) ms", f"Op Time: {number} ms") for number in ("1e-05", "0,75", "nan")),
        ("([0-9.]+) ms", "0,75 ms"),
        ("([0-9.]+) ms", "took -5 ms"),
        (r"Time\D*([0-9.]+)", "Time: -5"),
        (r"Time: ([0-9]+\.[0-9]+)", "Time: nan"),
        (r"Time: ([0-9]+\.[0-9]+)", "Time: 1.2.3"),
    ],
)
def test_a_number_that_cannot_be_read_whole_gives_no_score(pattern, line):
    with pytest.raises(NoScore, match="a score in the output is"):
        score(f"Op Time: 3.5 ms\n{line}\n".encode(), pattern=pattern)


def test_no_output_can_keep_a_pattern_busy(monkeypatch):
    monkeypatch.setattr(scorer, "_PATIENCE", 0.05)
    with pytest.raises(NoScore, match="too long"):
        score(b"1" * 100_000, pattern=r"((?:[0-9]|[0-9][0-9])+)\s*[a-z]")

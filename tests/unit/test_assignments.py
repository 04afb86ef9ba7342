"""An assignment's file, its deadline and its score."""

from datetime import UTC, datetime

import pytest

from rai_admin.course.assignment_file import read_assignment
from rai_admin.course.deadlines import parse_moment
from rai_gateway.course import scoring
from rai_gateway.course.scoring import NoScore, Scorer
from rai_shared.course import Scoring
from rai_shared.output import CUT_NOTICE, Chunk, Kind
from rai_shared.spec import SpecError, read_spec
from rai_shared.users import User

USERS = [User(name=name, team=team, access_key="", secret_hash="") for name, team in [("ab1", "Red"), ("red", None)]]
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


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "lab.yml").write_bytes(text.encode(encoding))
        return read_assignment(tmp_path / "lab.yml", USERS).assignment

    return read


def test_every_key(read):
    lab = read(WHOLE)
    assert (lab.name, lab.require, lab.counts, lab.teams) == ("lab1", ("report.pdf", "docs/*.md"), "last", False)
    assert [lab.deadline_for(*who) - DUE for who in [("x", None), ("x", "Red"), ("ab1", "Red"), ("red", None)]] == [
        0,
        86400,
        172800,
        0,
    ]
    assert read_spec("", lab.spec.encode()).build[0].text == "sh /src/run.sh"
    assert (lab.grade.run, lab.score.pattern) == (("echo Score: 1",), "Op Time: ([0-9.]+)")
    assert read(WHOLE.replace("\n", "\r\n"), "utf-16") == lab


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
        ("grade: {files: nowhere, run: [x]}", "is not a folder"),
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
def test_a_fault_is_named(read, line, message):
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
    monkeypatch.setattr(scoring, "_BLOCK", 20)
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


def test_no_output_can_keep_a_pattern_busy(monkeypatch):
    monkeypatch.setattr(scoring, "_PATIENCE", 0.05)
    with pytest.raises(NoScore, match="too long"):
        score(b"1" * 100_000, pattern=r"((?:[0-9]|[0-9][0-9])+)\s*[a-z]")

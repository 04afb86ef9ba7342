"""The late penalty, the order of a leaderboard, and the keys that ask for them."""

import pytest

from rai_course.assignments.deadlines import parse_moment
from rai_course.assignments.reader import read_assignment
from rai_course.assignments.writer import file_text
from rai_course.results.ranking import ranking
from rai_course.results.reasons import why
from rai_course.results.standings import Standings
from rai_shared.models.assignments import Contest, Extension, Grade, LateRule, Submission
from rai_shared.models.reports import Column, Timing
from rai_shared.spec import SpecError

DUE = "deadline: 2027-11-06 23:59 America/Chicago\n"  # the clocks go back that night
RULES = """
opens: 2027-10-20 09:00
late: {per_day: 10%, until: 2027-11-20 23:59 America/Chicago}
submissions_per_day: 5
leaderboard: {freezes: 2027-11-06 20:00}
"""


def read(text):
    return read_assignment("lab.yml", f"name: lab\n{text}".encode(), {}, []).assignment


def at(text):
    return parse_moment(f"2027-{text}", "America/Chicago")[0]


def handed_in(when, score=None, team="red", *, free_days=0, rerun_of=None, **grade):
    return Submission(
        id=f"{team} {when}",
        assignment="lab",
        owner=team,
        entrant=f"team {team}",
        members=(team,),
        digest="",
        submitted_at=at(when),
        free_days=free_days,
        rerun_of=rerun_of,
        grade=Grade(state="succeeded", score=score, **grade),
    )


def board(lab, submissions, part="entries"):
    teams = Standings(lab, submissions).teams
    places = ranking({entrant: getattr(choice.line, part) for entrant, choice in teams.items()})
    return [(each.entry.machine, each.rank, each.entrant.split()[1], each.entry.figure) for each in places]


LAB = read(DUE + RULES)


def test_the_keys_are_read_and_written_back():
    assert (LAB.opens, LAB.late) == (at("10-20 09:00"), LateRule(per_day=10, until=at("11-20 23:59")))
    assert (LAB.submissions_per_day, LAB.leaderboard_freezes) == (5, at("11-06 20:00"))
    others = DUE + "late: {per_day: 0 %}\nleaderboard: Hidden", "opens: 2027-01-01 10:00 Asia/Tokyo"
    for lab in LAB, *map(read, others):
        assert read(file_text(lab).removeprefix("name: lab\n")) == lab


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("late: {per_day: 10%}", "without a deadline"),
        ("opens: 2027-10-20 09:00", "no time zone"),
        (DUE + "opens: 2027-12-01 09:00", "line 3: it would not open"),
        (DUE + "late: 10%", "write it like `late:"),
        (DUE + "late: {per_day: 0.1}", "like 10%"),
        (DUE + "late: {per_day: 101%}", "up to 100%"),
        (DUE + "late: {per_day: 2,5%}", "no key '5%'"),
        (DUE + "late: {until: 2027-11-01 10:00}", "before the deadline"),
        (DUE + "late: {per_day: 5%}\nscore: {pattern: (1), best: lowest}", "lowest wins"),
        ("submissions_per_day: 0", "from 1 to 1000"),
        ("leaderboard: frozen", "a moment to freeze it"),
    ],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(SpecError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("when", "free_days", "days", "used", "score"),
    [
        ("11-06 23:59:00", 2, 0, 0, 80),
        ("11-06 23:59:01", 0, 1, 0, 72),
        ("11-07 23:59:00", 0, 1, 0, 72),  # 25 hours
        ("11-07 23:59:01", 0, 2, 0, 64),
        ("11-07 12:00", 2, 1, 1, 80),
        ("11-09 12:00", 2, 3, 2, 72),
        ("11-20 12:00", 0, 14, 0, 0),
    ],
)
def test_each_day_that_has_begun_and_is_not_free_costs_its_share(when, free_days, days, used, score):
    [result] = Standings(LAB, [handed_in(when, 80, free_days=free_days)]).counted()
    assert (result.lateness[:2], result.score, result.penalty) == ((days, used), score, 80 - score)


def test_late_work_competes_only_under_a_penalty():
    work = [handed_in("11-01 12:00", 70), handed_in("11-07 12:00", 80), handed_in("11-08 12:00", 85)]
    extension = Extension(entrant="user red", deadline=at("11-08 23:59"))
    variants = LAB, LAB.but(counts="last"), LAB.but(late=LateRule(until=at("12-01 12:00"))), LAB.but(late=None)
    assert [Standings(lab, work).counted()[0].score for lab in variants] == [72, 68, 70, 70]
    assert Standings(LAB.but(extensions=(extension,)), work).counted()[0].score == 85
    choice = Standings(LAB, work).people["red"]
    assert [why(LAB, each, choice) for each in choice.results[1:]] == [
        "No submission has a higher score, and higher is better, after late penalties.",
        "After its late penalty, it is no better than another submission.",
    ]


def test_a_contest_ranks_medians_on_each_kind_of_machine_and_late_ones_last():
    def timed(when, team, machine, *runs, **rest):
        return handed_in(when, 20, team, timing=Timing(runs=runs, machine=machine), **rest)

    work = [
        timed("11-01 10:00", "red", "h100", 0.1, 3, 3),
        timed("11-01 11:00", "red", "a100", 5),
        timed("11-01 12:00", "blue", "h100", 2, 2, 90),
        timed("11-01 13:00", "green", "h100", 2.0001),
        handed_in("11-01 14:00", 19, "failing"),
        timed("11-07 10:00", "slow", "h100", 0.5),
        timed("11-07 11:00", "blue", "h100", 0.4),
        timed("11-08 12:00", "red", "h100", 1, rerun_of="red 11-01 10:00"),
    ]
    lab = LAB.but(contest=Contest(test="large"))
    assert board(lab, work) == [
        ("a100", 1, "red", 5),
        ("h100", 1, "red", 1),
        ("h100", 2, "blue", 2),
        ("h100", 2, "green", 2),
        ("h100", 4, "slow", 0.5),
    ]
    assert board(lab, work, "frozen")[1:] == [("h100", 1, "blue", 2), ("h100", 1, "green", 2), ("h100", 3, "red", 3)]
    assert board(lab, work[4:5]) == []


@pytest.mark.parametrize(("order", "teams"), [("asc", ["red", "blue"]), ("desc", ["blue", "red"])])
def test_a_graders_first_number_ranks_in_its_own_order(order, teams):
    def measured(team, value):
        columns = Column(name="motto", value="go"), Column(name="loss", value=value, order=order)
        return handed_in("11-01 10:00", 5, team, columns=columns)

    work = [measured("red", 1), measured("blue", 2), handed_in("11-01 10:00", 9, "none")]
    assert [team for _, _, team, _ in board(LAB, work)] == teams

"""A sweep's grid, and its results as rows, as a table and as CSV."""

import csv

import pytest

from rai_client.api.grid import check_grid, members_of
from rai_client.api.group import Group
from rai_client.api.job import Job
from rai_client.api.results import Result, columns_of, sorted_by
from rai_client.cli.commands.results import as_csv, as_table
from rai_client.cli.handlers import all_given
from rai_client.cli.parser import parse
from rai_client.errors import Failure


def result(metrics, index=0, **variables):
    record = {"index": index, "state": "succeeded", "phase": None, "problem": None}
    return Result(record | {"variables": variables, "metrics": metrics}, Job(None, f"job{index}"))


def test_values_stay_as_typed_on_either_side_of_the_command():
    arguments = parse(["--sweep", "A=1.10,1e-3", "run", "--sweep", "B=x=1, y", "--", "prog", "--sweep", "C=1"])
    assert [tuple(member["environment"].values()) for member in members_of(dict(all_given(arguments, "sweep")))] == [
        ("1.10", "x=1"),
        ("1.10", " y"),
        ("1e-3", "x=1"),
        ("1e-3", " y"),
    ]


@pytest.mark.parametrize(("text", "why"), [("LR", "no values"), ("LR=", "no values"), ("LR=1,,2", "an empty value")])
def test_a_flag_that_lacks_a_value_is_refused(capsys, text, why):
    with pytest.raises(SystemExit):
        parse(["--sweep", text])
    assert why in capsys.readouterr().err


@pytest.mark.parametrize(
    ("grid", "why"),
    [
        ({}, "from 1 to 100 variables"),
        ({"learning-rate": [1]}, "no variable's name"),
        ({"state": [1]}, "Call it STATE"),
        (["A"], "grid cannot be of the type list"),
        ({"RAI_JOB_ID": [1]}, "the service sets it"),
        ({"FIXED": [1]}, "also set for all jobs"),
        ({"A": []}, "no list"),
        ({"A": "0.1,0.2"}, "no list"),
        ({"A": 0.1}, "no list"),
        ({"A": range(10**9), "B": range(10**9)}, "1,000,000,000,000,000,000 jobs, and the limit is 6"),
    ],
)
def test_a_bad_grid_is_refused_without_being_built(grid, why):
    check_grid({"A": range(2), "B": ("x", "y", "z")}, {"FIXED"}, max_jobs=6)
    with pytest.raises(Failure, match=why):
        check_grid(grid, {"FIXED"}, max_jobs=6)


def test_no_metric_passes_for_the_state_or_a_variable_and_none_is_lost():
    row = result({"state": 1, "metrics.state": 2, "LR": 3, "id": 4, "val": {"loss": 5}, "val.loss": 6}, LR="0.10")
    kept = {"state": "succeeded", "LR": "0.10", "metrics.metrics.state": 1, "metrics.state": 2, "metrics.LR": 3}
    assert row == kept | {"id": 4, "val": {"loss": 5}, "val.loss": 6}
    assert row.cells == kept | {"index": 0, "id": "job0", "metrics.id": 4, "val.loss": 5, "metrics.val.loss": 6}


def test_numbers_sort_as_numbers_and_blanks_come_last_either_way():
    values = ["NaN", "10", None, 9, "b", "1e-3", "a", "-Infinity", 10**400]
    rows = [result({"x": value}, index) for index, value in enumerate(values)]
    up, down = ([row["x"] for row in sorted_by("x", rows, reverse=reverse)] for reverse in (False, True))
    assert up == ["-Infinity", "1e-3", 9, "10", 10**400, "a", "b", "NaN", None]
    assert down == [10**400, "10", 9, "1e-3", "-Infinity", "b", "a", "NaN", None]
    with pytest.raises(Failure, match=r"no column 'y'.*index, id, state, x"):
        sorted_by("y", rows, reverse=False)


def test_a_jobs_text_is_no_formula_and_moves_no_cursor():
    rows = [result({"=key": "@SUM(1);+2", "é\n": "\x1b[2J\u202e", "x": -0.123456789, "y": [1, None]}, A="-1e-3")]
    text = as_csv(columns_of(rows), rows).decode()
    assert list(csv.reader(text.splitlines())) == [
        ["\ufeffindex", "id", "state", "A", "'=key", "é\\n", "x", "y"],
        ["0", "job0", "succeeded", "-1e-3", "'@SUM(1);'+2", "\\x1b[2J\\u202e", "-0.123456789", "[1, null]"],
    ]
    assert as_table(columns_of(rows), rows).splitlines() == [
        "index  id    state      A      =key        é\\n            x          y",
        "0      job0  succeeded  -1e-3  @SUM(1);+2  \\x1b[2J\\u202e  -0.123457  [1, null]",
    ]


def test_a_summary_tells_pending_jobs_from_running_ones():
    group = Group(None, 1, {"states": ["running"] * 3, "pending": 2})
    assert group.summary() == "2 pending, 1 running"

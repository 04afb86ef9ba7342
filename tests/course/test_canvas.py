"""Canvas's gradebook, in the forms that its exporter writes, filled with an assignment's scores."""

import csv
import io

import pytest

from rai_course.results.canvas import Gradebook
from rai_course.results.standings import Standings
from rai_shared.errors import Refusal
from rai_shared.models.assignments import Assignment, Override
from rai_shared.models.courses import Course, Participant
from rai_shared.models.users import Membership
from tests.harness import records

EXPORTED = """\
Student,ID,SIS User ID,SIS Login ID,Section,Lab 1: Sums (11),Lab 10 (12),Lab 1 Current Score
,,,,,Manual Posting,,
    Points Possible,,,,,10.00,20.00,(read only)
"Oak, Zoë",41,009,renamed,A and B,,3.50,
"Ash, Bo",42,010,other,A,1.00,,
"Elm, Cy",43,,CY,A,,,
"Fir, Di",44,,di@x.edu,A,,,
"Yew, Ed",45,,ed,A,EX,,
"Box, Flo",46,,flo,A,4.00,,
"Stranger, Gil",47,,gil,A,5.00,,
"Student, Test",48,,3f3f,A,,,
"""
STUDENTS = {
    "zoe": {"lms_id": "41"},
    "renamed": {},  # has the login that Zoë's row shows
    "bo": {"sis_id": "010"},
    "cy": {},
    "di": {"email": "Di@x.edu"},
    "ed": {},
    "flo": {},
}
SCORES = {"zoe": 9.5, "renamed": 1, "bo": 0, "cy": 1e-05, "di": 1234.5, "ed": 3}


def filled(text=EXPORTED, column=None, encoding="utf-8", name="lab1"):
    given = [Override(user=user, score=score, reason="", by="", at=0) for user, score in SCORES.items()]
    students = [
        Participant(records.user(user), Course(name="c"), Membership(course="c", **facts))
        for user, facts in STUDENTS.items()
    ]
    gradebook = Gradebook("canvas.csv", text.encode(encoding))
    return gradebook.filled(Standings(Assignment(name=name, overrides=given), []), students, column)


def cells(text, separator=","):
    return list(csv.reader(io.StringIO(text), delimiter=separator))


def saved_with(separator, rows):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    return text.getvalue()


def test_one_column_is_filled_and_everyone_who_does_not_match_is_listed():
    expected, done = cells(EXPORTED), filled()
    for row, score in zip(expected[3:], ["9.5", "0", "0.00001", "1234.5"], strict=False):
        row[5] = score
    assert (cells(done.csv), done.column, done.filled) == (expected, "Lab 1: Sums (11)", 4)
    assert [each.name for each in done.not_in_canvas] == ["renamed"]
    assert (done.not_in_course, done.without_score) == (["Stranger, Gil (gil)"], ["flo"])
    assert done.notes == [
        "Canvas has EX or N/A, which stays, for: ed.",
        "Check Oak, Zoë (renamed): the login is another student's, but the id is that of zoe.",
        "Above the 10.00 points that Canvas has as possible: 1 score.",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("separator", "written"), [(",", ","), (";", ";"), ("\t", ",")])
def test_however_it_is_saved_it_comes_back_in_a_form_that_canvas_imports(separator, written, encoding):
    text = saved_with(separator, [["Grades of the term"], [], *cells(EXPORTED), [""] * 8])
    assert cells(filled(text, encoding=encoding).csv, written) == cells(filled().csv)


def test_headings_that_canvas_would_not_take_back_are_pointed_out():
    assert "moved or renamed" in " ".join(filled(EXPORTED.replace("Student,ID", "STUDENT,ID")).notes)


def test_names_in_two_columns_and_no_sis_id():
    done = filled("LastName,FirstName,ID,SIS Login ID,Section,lab1 (7)\n    Points Possible,,,,,10\nElm,Cy,43,cy,A\n")
    assert (cells(done.csv)[2], done.not_in_course, done.notes) == (["Elm", "Cy", "43", "cy", "A", "0.00001"], [], [])


@pytest.mark.parametrize("column", ["Lab 10 (12)", "lab 10", "12"])
def test_a_column_is_chosen_by_its_heading_title_or_number(column):
    assert filled(column=column).column == "Lab 10 (12)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EXPORTED.replace("Lab 1: Sums", "Quiz"), r"no column for lab1. .*: Quiz \(11\); Lab 10 \(12\).$"),
        (EXPORTED.replace("Lab 10", "Lab 1: Report"), "several columns"),
        (EXPORTED.replace('"Elm, Cy"', "Elm, Cy"), "line 6: it has more cells"),
        ("username,section\nab1,A", "lacks the columns Student and ID"),
        ("", "that Canvas exports"),
    ],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(Refusal, match=message):
        filled(text.replace("CY,A,,,", "CY,A,,,7"))

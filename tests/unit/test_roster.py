"""Rosters as platforms export them and as people save them."""

import contextlib
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rai_admin.course.roster import read_roster
from rai_admin.course.spreadsheet import write_rows
from rai_shared.errors import Misconfigured

CLEAN = "username,name,team,role\nab1,Zoë One,red,student\ncd2,Two,red,student\nef3,Three,,staff\n"
PEOPLE = {
    "ab1": {"team": "red", "role": "student", "full_name": "Zoë One"},
    "cd2": {"team": "red", "role": "student", "full_name": "Two"},
    "ef3": {"team": None, "role": "staff", "full_name": "Three"},
}


def people(text, encoding="utf-8", **chosen):
    return read_roster("roster.csv", text.encode(encoding), chosen).people


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Parallel programming, autumn\n\n" + CLEAN.replace("\n", ",,\n,,,\n") + "Total,3\n",
        CLEAN.replace("username,name,team,role", "NetID,Full Name,Group Name,ROLE").replace("ab1", "AB1"),
        CLEAN.replace("Two,red,student", "Two,RED\u00a0,").replace(",,staff", ",N/A,Teaching Assistant"),
        CLEAN + CLEAN,
        CLEAN.replace("ë", "e\u0308"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_however_it_is_saved(text, encoding):
    assert people(text, encoding) == PEOPLE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            'Student,ID,SIS User ID,SIS Login ID\n    Points Possible,,,\n"One, A",7,99,ab1\n"Student, Test",8,,f00',
            {"ab1": {"full_name": "One, A"}},
        ),
        (
            "First name,Last name,Email address,Groups\nA,One,AB1@example.edu,red",
            {"ab1@example.edu": {"team": "red", "email": "AB1@example.edu", "full_name": "A One"}},
        ),
        ("OrgDefinedId,Username,End-of-Line Indicator\n#007,#ab1,#", {"ab1": {}}),
        ("username,name\nab1,a\u200cb", {"ab1": {"full_name": "a\u200cb"}}),
        ("name,team\nab1,red", {"ab1": {"team": "red"}}),
    ],
)
def test_platforms_exports(text, expected):
    assert people(text) == expected


def test_columns_can_be_chosen_or_left_out():
    assert people("id,section,role\n007,A,dean", username="ID", team="Section", role="") == {"007": {"team": "A"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no headings"),
        ("ab1,red\ncd2,blue", "no headings"),
        ("team,role\nred,student", "no column of user names"),
        ("username,team,Team\nab1,a,b", "two columns"),
        ("username,team", "lists nobody"),
        (CLEAN + ",Four,red,student", "line 5: it has no user name"),
        (CLEAN + "gh4,Four, Jr,red,student", "line 5: it has more cells"),
        (CLEAN + "gh4,Four,red,dean", "line 5: the role 'dean'"),
        (CLEAN + "gh4,Four,red,student assistant", "is not clear"),
        (CLEAN + "../x,Four,red,", "cannot be a user's name"),
        (CLEAN + "AB1,Zoë One,blue,", "line 5: ab1 is also on line 2"),
        (CLEAN.replace("Two", '"Two'), "line 3: the name spans lines"),
        ("PK\x03\x04", "workbook"),
    ],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(Misconfigured, match=message):
        people(text)


def test_an_old_encoding_is_not_guessed_at():
    with pytest.raises(Misconfigured, match=r"line 2: .* --encoding cp1252"):
        people(CLEAN, "cp1252")
    assert read_roster("roster.csv", CLEAN.encode("cp1252"), {}, "cp1252").people == PEOPLE


@given(st.text('ab1,;"\n\r\0 #=', max_size=60))
def test_any_text_gives_people_or_a_message(text):
    with contextlib.suppress(Misconfigured):
        assert people("username,team\n" + text)


def test_no_text_becomes_a_formula_and_numbers_stay_numbers():
    write_rows(file := io.StringIO(), [["=A1", " +1", "@x", "-", "a;=A1", "a-b", -1.5, None]])
    assert file.getvalue() == "'=A1,' +1,'@x,'-,a;'=A1,a-b,-1.5,\r\n"

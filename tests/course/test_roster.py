"""Rosters as platforms export them and as people save them."""

import contextlib
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rai_course.results.spreadsheet import write_rows
from rai_course.roster.reader import read_roster
from rai_shared.errors import Refusal

CLEAN = "username,name,team,role\nab1,Zoë One,red,student\ncd2,Two,red,student\nef3,Three,,staff\n"
PEOPLE = {
    "ab1": {"team": "red", "role": "student", "full_name": "Zoë One"},
    "cd2": {"team": "red", "role": "student", "full_name": "Two"},
    "ef3": {"team": None, "role": "instructor", "full_name": "Three"},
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
        CLEAN.replace("Two,red,student", "Two,RED\u00a0,").replace(",,staff", ",N/A,Teacher"),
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
            {"ab1": {"full_name": "One, A", "lms_id": "7", "sis_id": "99"}},
        ),
        (
            "First name,Last name,Email address,Groups\nA,One,AB1@example.edu,red",
            {"ab1@example.edu": {"team": "red", "email": "AB1@example.edu", "full_name": "A One"}},
        ),
        ("OrgDefinedId,Username,End-of-Line Indicator\n#007,#ab1,#", {"ab1": {"sis_id": "007"}}),
        ("username,name\nab1,a\u200cb", {"ab1": {"full_name": "a\u200cb"}}),
        ("name,team\nab1,red", {"ab1": {"team": "red"}}),
    ],
)
def test_platforms_exports(text, expected):
    assert people(text) == expected


CANVAS = "Student,ID,SIS User ID,SIS Login ID,Section,Team (1001)\n"
CLASSROOM = '"identifier","github_username","github_id","name","group_name"\n'
BLACKBOARD_GROUPS = '"Group Code","User Name"\nLab_gc_A,ab1\nTeam_gc_1,ab1\nLab_gc_A,cd2\n'
MOODLE_GROUPS = 'Email address,Groups\na@x.edu,"Lab A, Team 1"\nb@x.edu,"Lab B, team 1"\nc@x.edu,Lab A\n'


def notes(text, **chosen):
    return "\n".join(read_roster("roster.csv", text.encode(), chosen).notes)


@pytest.mark.parametrize(
    "above",
    [
        ",,,,,Manual Posting\n    Points Possible,,,,,10\n",
        ",,,,,Publication manuelle\nPoints Possible\n",
        ",,,,,Muted\n",
    ],
)
def test_canvas_rows_and_columns_about_assignments_are_neither_people_nor_teams(above):
    facts = {"full_name": "Oak, Ann", "lms_id": "41", "sis_id": "9", "section": "A and B"}
    assert people(CANVAS + above + '"Oak, Ann",41,9,aoak,A and B,9.00') == {"aoak": facts}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            f"LastName,FirstName,ID,SIS Login ID\n    Points Possible,,,\nOak,Ann,1,ao\nStudent,Test,2,{'3f' * 20}",
            {"ao": {"full_name": "Ann Oak", "lms_id": "1"}},
        ),
        (
            "name,canvas_user_id,user_id,login_id,sections,group_name,canvas_group_id,group_id\nA O,1,9,ao,S,Red,5,",
            {"ao": {"team": "Red", "full_name": "A O", "lms_id": "1", "sis_id": "9", "section": "S"}},
        ),
        (
            '"Last Name"\t"First Name"\t"Username"\n"O\'Neil"\t"Ann"\t"ao"\n"Fir_PreviewUser"\t"T"\t"tf_previewuser"',
            {"ao": {"full_name": "Ann O'Neil"}},
        ),
        ("SIS Login ID,Student,Lab (1)\n,,Manual Posting\n,Points Possible,10\nao,A O,9", {"ao": {"full_name": "A O"}}),
        ("Group Code*,User Name*,Student Id\nTeam_gc_1,ao,1", {"ao": {"team": "Team_gc_1", "sis_id": "1"}}),
        (
            "OrgDefinedId,Lab Points Grade <Numeric MaxPoints:10>,End-of-Line Indicator\n#007,9,#",
            {"007": {"sis_id": "007"}},
        ),
        ("username,section\nao,Lab A\nao,Talk\nao,Lab A", {"ao": {"section": "Lab A, Talk"}}),
        (
            CLASSROOM + "ao@x.edu,oakgit,1,Ann,red\nab@x.edu,ashgit,2,Ann,",
            {"ao@x.edu": {"team": "red", "full_name": "Ann"}, "ab@x.edu": {"team": None, "full_name": "Ann"}},
        ),
        (CLASSROOM + '"Oak, Ann",OakGit,1,,red\nBen Birch,,,,', {"oakgit": {"team": "red", "full_name": "Oak, Ann"}}),
        ("assignment_name,github_username,roster_identifier,points_awarded\nlab,oakgit,ao,5", {"ao": {}}),
    ],
)
def test_platforms_other_exports(text, expected):
    assert people(text) == expected


def test_addresses_keep_their_apostrophes_and_plus_signs():
    assert list(people("Name,Email\nO'Neil,o'neil@x.edu\nAnn,ann+lab@x.edu\nAnn,ann@x.edu")) == [
        "o'neil@x.edu",
        "ann+lab@x.edu",
        "ann@x.edu",
    ]


@pytest.mark.parametrize(
    ("role", "cells"),
    [
        ("student", ["StudentEnrollment", "Learner", "Student, Observer"]),
        ("ta", ["TaEnrollment", "Non-editing teacher", "noneditingteacher", "TeachingAssistant", "Teacher, Grader"]),
        ("instructor", ["staff", "TeacherEnrollment", "editingteacher", "Designer, Teacher"]),
        (None, ["ObserverEnrollment", "Designer", "Course Builder", "Guest", "No roles", "Observer, Course creator"]),
    ],
)
def test_platforms_roles(role, cells):
    for cell in cells:
        text = f'username,role\nab1,student\ncd2,"{cell}"'
        assert people(text).get("cd2", {}).get("role") == role
        assert (f"Left out line 3: cd2 has the role {cell!r}" in notes(text)) == (role is None)


def test_a_pattern_picks_the_team_from_a_list_of_groups_or_from_several_rows():
    teams = [facts["team"] for facts in people(MOODLE_GROUPS, team="Groups:Team*").values()]
    assert (teams, notes(MOODLE_GROUPS, team="Groups:Team*")) == (["Team 1", "Team 1", None], "")
    assert people(BLACKBOARD_GROUPS, team="Group Code:team*") == {"ab1": {"team": "Team_gc_1"}, "cd2": {"team": None}}
    assert "No group matches Crew*" in notes(MOODLE_GROUPS, team="Groups:Crew*")
    with pytest.raises(Refusal, match="line 2: both 'Lab A' and 'Team 1' match"):
        people(MOODLE_GROUPS, team="Groups:*")


def test_without_a_pattern_no_group_is_picked_by_a_guess():
    assert people(MOODLE_GROUPS)["a@x.edu"]["team"] == "Lab A, Team 1"
    assert "--column 'team=Groups:Team*'" in notes(MOODLE_GROUPS)
    assert notes('username,team\nab1,"Oak, Birch"') == ""
    assert people(BLACKBOARD_GROUPS) == {"ab1": {}, "cd2": {}}
    assert "--column 'team=Group Code:Team*'" in notes(BLACKBOARD_GROUPS)


def test_columns_can_be_chosen_or_left_out():
    assert people("id,section,role\n007,A,dean", username="ID", team="Section", role="", section="") == {
        "007": {"team": "A"}
    }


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
        (CLEAN + 'gh4,Four,red,"Student, Non-editing teacher"', "is not clear"),
        (CLEAN + 'gh4,Four,red,"Observer, Dean"', "is not clear"),
        (CLEAN + "../x,Four,red,", "cannot be a user's name"),
        (CLEAN + "AB1,Zoë One,blue,", "line 5: ab1 is also on line 2"),
        (CLEAN.replace("Two", '"Two'), "line 3: the name spans lines"),
        ("PK\x03\x04", "workbook"),
        pytest.param("username" + "," * 4_000_001, "more than 4,000,000 cells", id="cells"),
    ],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(Refusal, match=message):
        people(text)


def test_an_old_encoding_is_not_guessed_at():
    with pytest.raises(Refusal, match=r"line 2: .* --encoding cp1252"):
        people(CLEAN, "cp1252")
    assert read_roster("roster.csv", CLEAN.encode("cp1252"), {}, "cp1252").people == PEOPLE
    with pytest.raises(Refusal, match="no encoding unicode_escape"):
        read_roster("roster.csv", b"username,name\nab1,\\ud800", {}, "unicode_escape")


@given(st.text('ab1,;"\n\r\0 #=', max_size=60))
def test_any_text_gives_people_or_a_message(text):
    with contextlib.suppress(Refusal):
        assert people("username,team\n" + text)


def test_no_text_becomes_a_formula_and_numbers_stay_numbers():
    write_rows(file := io.StringIO(), [["=A1", " +1", "@x", "-", "a;=A1", "a-b", -1.5, None]])
    assert file.getvalue() == "'=A1,' +1,'@x,'-,a;'=A1,a-b,-1.5,\r\n"

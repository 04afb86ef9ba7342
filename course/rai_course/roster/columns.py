"""Which of a roster's columns holds each field."""

import re
from collections.abc import Mapping

from rai_course.roster.table import Row, letters_of
from rai_shared.errors import Refusal
from rai_shared.models.users import NAME_PATTERN

# For each field, the headings that stand for it, the best first.
_HEADINGS = {
    "username": "username netid loginid sisloginid login loginname uniqname user userid",
    "email": "email emailaddress mail primaryemail",
    "team": "team teamname group groupname groups teams teamid groupid teamnumber groupnumber projectteam projectgroup "
    "groupcode",
    "role": "role roles courserole userrole rolename enrollmenttype",
    "name": "fullname name studentname student displayname",
    "firstname": "firstname givenname first forename",
    "lastname": "lastname surname familyname last",
}
# What the platform knows a person by. A roster is read as well without these, so nothing about them is an error.
PLATFORMS_FIELDS = {
    "section": "section sections sectionname",
    "lms_id": "canvasuserid",
    "sis_id": "sisuserid sisid idnumber studentid orgdefinedid",
}
GITHUB_LOGIN = "githubusername"
_BRIGHTSPACE_ID = "orgdefinedid"
_CLASSROOM_IDS = "identifier", "rosteridentifier"
_CANVAS_ASSIGNMENT = re.compile(r".* \([0-9]+\)")


def known_headings(chosen: Mapping[str, str]) -> set[str]:
    if unknown := chosen.keys() - (fields := _HEADINGS | PLATFORMS_FIELDS).keys():
        raise Refusal(422, f"--column {min(unknown)}= names no field. Use one of: {', '.join(fields)}.")
    usual = " ".join(_HEADINGS.values()).split()
    return {*usual, GITHUB_LOGIN, _BRIGHTSPACE_ID, *map(letters_of, filter(None, chosen.values()))}


def find_columns(name: str, headings: list[str], rows: list[Row], chosen: Mapping[str, str]) -> dict[str, int]:
    letters, columns = list(map(letters_of, headings)), {}
    # Canvas heads the scores of an assignment that is called Team with "Team (1234)".
    is_gradebook = "sisloginid" in letters
    unscored = [
        "" if is_gradebook and _CANVAS_ASSIGNMENT.fullmatch(heading) else letters_of(heading) for heading in headings
    ]
    fields = _HEADINGS | PLATFORMS_FIELDS
    if is_gradebook:
        fields["lms_id"] = "id"
    elif "canvasuserid" in letters:  # a group set
        fields["sis_id"] = "userid"
    for field, usual in fields.items():
        wanted, among = ([letters_of(chosen[field])], letters) if field in chosen else (usual.split(), unscored)
        if heading := next((each for each in wanted if each and each in among), None):
            if among.count(heading) > 1 and field in _HEADINGS:
                raise Refusal(422, f"{name} has two columns {headings[among.index(heading)]!r}. Rename one.")
            columns[field] = among.index(heading)
        elif chosen.get(field):
            raise Refusal(422, f"{name} has no column {chosen[field]!r}. It has: {', '.join(headings)[:500]}.")
    if "username" not in columns:
        columns = _with_user_names(columns, letters, rows)
    if "username" not in columns:
        raise Refusal(422, f"{name} has no column of user names. Name it, as in --column username={headings[0]!r}.")
    return columns


def _with_user_names(columns: dict[str, int], letters: list[str], rows: list[Row]) -> dict[str, int]:
    """For a file with no heading that says "user name"."""
    if GITHUB_LOGIN in letters and "email" not in columns:
        return columns | _of_github_classroom(letters, rows)
    others = {field: index for field, index in columns.items() if field != "name"}
    # Unlike an address, a name with an apostrophe is a person's and not a login.
    names = [row.cell(columns.get("name")) for row in rows]
    if names and all(re.fullmatch(NAME_PATTERN, name) and not re.search("['+]", name) for name in names):
        return others | {"username": columns["name"]}
    if "email" in columns:
        return columns | {"username": columns["email"]}
    if _BRIGHTSPACE_ID in letters:
        return columns | {"username": letters.index(_BRIGHTSPACE_ID)}
    return others | {"username": columns["name"]} if "name" in columns else columns


def _of_github_classroom(letters: list[str], rows: list[Row]) -> dict[str, int]:
    """The identifiers are the teacher's own list: logins, addresses, or people's names. One odd one must not decide."""
    login = letters.index(GITHUB_LOGIN)
    identifier = next((letters.index(heading) for heading in _CLASSROOM_IDS if heading in letters), None)
    if identifier is None:
        return {"username": login}
    usable = sum(bool(re.fullmatch(NAME_PATTERN, row.cell(identifier))) for row in rows)
    return {"username": identifier} if 2 * usable > len(rows) else {"username": login, "name": identifier}

"""Reads a roster as a spreadsheet or a learning platform exports it. No I/O."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from rai_shared.errors import Misconfigured
from rai_shared.units import MIB, size_text
from rai_shared.users import NAME_PATTERN, NAME_RULE

MAX_SIZE = 16 * MIB
MAX_ROWS = 50_000
_LONGEST_CELL = 200
_LINES_ABOVE_THE_HEADINGS = 30
_MOST_TOLD = 20

# For each field, the headings that stand for it, the best first. Only their letters count.
_HEADINGS = {
    "username": "username netid loginid sisloginid login loginname uniqname user userid",
    "email": "email emailaddress mail primaryemail",
    "team": "team teamname group groupname groups teams teamid groupid teamnumber groupnumber projectteam projectgroup",
    "role": "role roles courserole userrole rolename enrollmenttype",
    "name": "fullname name studentname student displayname",
    "firstname": "firstname givenname first forename",
    "lastname": "lastname surname familyname last",
}
_STAFF = (
    "staff ta teacher instructor admin administrator professor prof lecturer grader tutor assistant faculty manager"
)
_STUDENTS = "student learner participant auditor"
_NO_TEAM = {
    "-",
    "--",
    "\u2013",
    "\u2014",
    "?",
    "n/a",
    "#n/a",
    "na",
    "nan",
    "none",
    "null",
    "tbd",
    "no team",
    "no group",
    "no groups",
}
# Rows of Canvas's gradebook, and of spreadsheets, that are not people.
_NOT_PEOPLE = {"points possible", "manual posting", "muted", "student, test", "test student", "total", "totals"}


class Roster(NamedTuple):
    people: dict[str, dict[str, str | None]]  # by user name in lower case: those of a User's fields that the file has
    columns: dict[str, str]  # each field's heading


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_roster(name: str, content: bytes, chosen: Mapping[str, str], encoding: str | None = None) -> Roster:
    """`chosen` gives fields their headings; an empty one leaves the field out."""
    if unknown := chosen.keys() - _HEADINGS.keys():
        raise Misconfigured(f"--column {min(unknown)}= names no field. Use one of: {', '.join(_HEADINGS)}.")
    headings, rows = _table(name, _text(name, content, encoding), chosen)
    columns = _columns(name, headings.cells, chosen)
    rows = [row for row in rows if _is_a_person(row, headings)]
    columns["username"] = _column_of_user_names(columns, rows)
    people: dict[str, dict[str, str | None]] = {}
    lines: dict[str, int] = {}
    teams: dict[str, str] = {}
    faults = []
    for row in rows:
        try:
            user, facts = _person(row, columns, len(headings.cells), teams)
            if people.setdefault(user, facts) != facts:
                raise ValueError(f"{user} is also on line {lines[user]}, which says otherwise; keep one of the two")
            lines.setdefault(user, row.line)
        except ValueError as error:
            faults.append(f"{name}, line {row.line}: {error}.")
    if faults:
        more = [f"... and {len(faults) - _MOST_TOLD:,} more."] * (len(faults) > _MOST_TOLD)
        raise Misconfigured("\n".join(["Nothing was changed. Mend these rows:", *faults[:_MOST_TOLD], *more]))
    if not people:
        raise Misconfigured(f"{name} lists nobody below its headings. Is it the right file?")
    return Roster(people, {field: headings.cells[index] for field, index in columns.items()})


def _text(name: str, content: bytes, encoding: str | None) -> str:
    if len(content) > MAX_SIZE:
        raise Misconfigured(f"{name} is larger than {size_text(MAX_SIZE)}. Is it the right file?")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Misconfigured(f'{name} is a workbook. Save it as "CSV UTF-8".')
    try:
        return unicodedata.normalize("NFC", content.decode(encoding or json.detect_encoding(content)))
    except LookupError:
        raise Misconfigured(f"There is no encoding {encoding}. Try cp1252.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        advice = 'Save it as "CSV UTF-8", or name its encoding, as in --encoding cp1252.'
        raise Misconfigured(f"{name}, line {line}: this is not {encoding or 'UTF-8'} text. {advice}") from None


def _table(name: str, text: str, chosen: Mapping[str, str]) -> tuple[_Row, list[_Row]]:
    """The separator and the row of headings are those that give the most headings that we know."""
    known = {*" ".join(_HEADINGS.values()).split(), *map(_letters, filter(None, chosen.values()))}
    candidates = [
        (len(known & set(map(_letters, row.cells))), -row.line, separator)
        for separator in ",;\t|"
        for row in islice(_rows(name, text, separator, strict=False), _LINES_ABOVE_THE_HEADINGS)
    ]
    count, line, separator = max(candidates, key=lambda each: each[:2], default=(0, 0, ""))
    if not count:
        raise Misconfigured(
            f"{name} has no headings that we know. Start it with a row such as: username,email,team,role"
        )
    headings, *rows = islice((row for row in _rows(name, text, separator) if row.line >= -line), MAX_ROWS + 2)
    if len(rows) > MAX_ROWS:
        raise Misconfigured(f"{name} has more than {MAX_ROWS:,} rows. Split it.")
    return headings, rows


def _rows(name: str, text: str, separator: str, *, strict: bool = True) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text.rstrip("\x1a"), newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cleaned := list(map(_cleaned, cells))):
                yield _Row(line, cleaned)
            line = reader.line_num + 1
    except csv.Error:
        if strict:
            raise Misconfigured(f"{name}, line {line}: a quote is never closed. Close or remove it.") from None


def _cleaned(cell: str) -> str:
    """Line ends stay, so that a quote that has swallowed the next rows is noticed."""
    text = re.sub(r"[^\S\r\n]+", " ", re.sub("[\u200b\u200e\u200f\ufeff]", "", cell)).strip()
    return re.sub(r'^="(.*)"$', r"\1", text)  # how a spreadsheet is told to keep leading zeros


def _letters(heading: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", heading.casefold())


def _columns(name: str, headings: list[str], chosen: Mapping[str, str]) -> dict[str, int]:
    letters, columns = list(map(_letters, headings)), {}
    for field, usual in _HEADINGS.items():
        wanted = [_letters(chosen[field])] if field in chosen else usual.split()
        if heading := next((each for each in wanted if each and each in letters), None):
            if letters.count(heading) > 1:
                raise Misconfigured(f"{name} has two columns {headings[letters.index(heading)]!r}. Rename one.")
            columns[field] = letters.index(heading)
        elif chosen.get(field):
            raise Misconfigured(f"{name} has no column {chosen[field]!r}. It has: {', '.join(headings)[:500]}.")
    if not columns.keys() & {"username", "email", "name"}:
        raise Misconfigured(f"{name} has no column of user names. Name it, as in --column username={headings[0]!r}.")
    return columns


def _column_of_user_names(columns: dict[str, int], rows: list[_Row]) -> int:
    if "username" in columns:
        return columns["username"]
    names = [_cell(row, columns["name"]) for row in rows] if "name" in columns else []
    are_user_names = names and all(re.fullmatch(NAME_PATTERN, name) for name in names)
    return columns.pop("name") if are_user_names or "email" not in columns else columns["email"]


def _is_a_person(row: _Row, headings: _Row) -> bool:
    first = row.cells[0].casefold()
    is_comment = first.startswith("#") and not any(row.cells[1:]) and (" " in first or len(headings.cells) > 1)
    return not (row.cells == headings.cells or first in _NOT_PEOPLE or is_comment)


def _cell(row: _Row, index: int) -> str:
    return row.cells[index] if index < len(row.cells) else ""


def _person(
    row: _Row, columns: Mapping[str, int], width: int, teams: dict[str, str]
) -> tuple[str, dict[str, str | None]]:
    if any(row.cells[width:]):
        raise ValueError("it has more cells than there are headings; put quotes around a cell that holds the separator")
    cells = {field: _cell(row, index) for field, index in columns.items()}
    for field, cell in cells.items():
        if len(cell) > _LONGEST_CELL or re.search("[\0-\x1f\x7f-\x9f]", cell):
            raise ValueError(f"the {field} spans lines, has a control character or is too long; check its quotes")
    if not (user := cells["username"].lstrip("#'").lower()):  # Brightspace and Excel put these before an id
        raise ValueError("it has no user name; give it one, or remove the row")
    if not re.fullmatch(NAME_PATTERN, user):
        raise ValueError(f"{user!r} cannot be a user's name (use {NAME_RULE}); --column username= picks another column")
    facts: dict[str, str | None] = {}
    if (team := cells.get("team")) is not None:
        facts["team"] = None if team.casefold() in {"", *_NO_TEAM} else teams.setdefault(team.casefold(), team)
    if "role" in cells:
        facts["role"] = _role(cells["role"])
    if "email" in cells:
        facts["email"] = cells["email"]
    if cells.keys() & {"name", "firstname", "lastname"}:
        facts["full_name"] = cells.get("name") or f"{cells.get('firstname', '')} {cells.get('lastname', '')}".strip()
    return user, facts


def _role(text: str) -> str:
    words = set(re.findall("[a-z]+", text.casefold().replace("enrollment", "").replace("editingteacher", "teacher")))
    is_staff, is_student = words & set(_STAFF.split()), words & set(_STUDENTS.split()) or not text
    if bool(is_staff) == bool(is_student):
        raise ValueError(f"the role {text!r} is not clear; write student or staff")
    return "staff" if is_staff else "student"

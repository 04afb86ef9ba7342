"""Reads a roster as a spreadsheet or a learning platform exports it. No I/O."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from rai_course.roster.columns import GITHUB_LOGIN, PLATFORMS_FIELDS, find_columns, known_headings
from rai_course.roster.roles import role_for
from rai_course.roster.table import Row, letters_of, read_table
from rai_course.roster.teams import Teams
from rai_shared.errors import Refusal
from rai_shared.models.users import NAME_PATTERN, NAME_RULE, Role

_LONGEST_CELL = 200
_LONGEST_LIST = 10_000  # of groups
_MOST_TOLD = 20
_CONTROL = "[\0-\x1f\x7f-\x9f]"
_POSTING = {"manual posting", "muted"}
_CANVAS_OWN = {"points possible", "student, test"}  # in whichever column they have been moved to
_NOT_PEOPLE = {*_POSTING, "test student", "total", "totals"}

Facts = dict[str, str | None]  # those fields of a User and their Membership that the file has


class Roster(NamedTuple):
    people: dict[str, Facts]  # by user name in lower case
    columns: dict[str, str]  # each field's heading
    notes: list[str]  # who was left out, and what may have been misread


class _LeftOut(Exception):
    """The row is sound, but gets no account."""


def read_roster(name: str, content: bytes, chosen: Mapping[str, str], encoding: str | None = None) -> Roster:
    """`chosen` gives fields their headings; an empty one leaves the field out. The team's may end in `:PATTERN`."""
    pattern = ""
    if patterned := re.fullmatch(r"([^:]+): *(.*\*.*)", chosen.get("team", "")):
        chosen, pattern = {**chosen, "team": patterned[1]}, patterned[2]
    advice = "Start it with a row such as: username,email,team,role"
    headings, rows, _ = read_table(name, content, encoding, known_headings(chosen), advice)
    rows = [row for row, below in zip(rows, [*rows[1:], headings], strict=False) if _is_a_person(row, below, headings)]
    columns = find_columns(name, headings.cells, rows, chosen)
    notes = []
    if "team" not in chosen and _has_several_group_sets(headings, rows, columns):
        advice = Teams(headings.cells[columns.pop("team")], "").advice
        notes.append(f"Some people are in several groups, so no teams were read. To read them, {advice}.")
    people, faults, left_out = _People(headings, columns, pattern), [], []
    for row in rows:
        try:
            people.add(row)
        except _LeftOut as reason:
            left_out.append(f"Left out line {row.line}: {reason}.")
        except ValueError as error:
            faults.append(f"{name}, line {row.line}: {error}.")
    if faults:
        raise Refusal(422, "\n".join(["Nothing was changed. Mend these rows:", *_first_of(faults)]))
    if not people.facts:
        nobody = f"{name} lists nobody below its headings. Is it the right file?"
        raise Refusal(422, "\n".join([*_first_of(left_out), nobody]))
    used = {field: headings.cells[index] for field, index in columns.items()}
    everyone = {user: facts | people.platforms_facts[user] for user, facts in people.facts.items()}
    return Roster(everyone, used, _first_of(left_out) + notes + people.teams.doubts())


def _first_of(lines: list[str]) -> list[str]:
    return lines[:_MOST_TOLD] + [f"... and {len(lines) - _MOST_TOLD:,} more."] * (len(lines) > _MOST_TOLD)


def _is_a_person(row: Row, below: Row, headings: Row) -> bool:
    first, *rest = cells = [cell.casefold() for cell in row.cells]
    is_comment = first.startswith("#") and not any(rest) and (" " in first or len(headings.cells) > 1)
    # Canvas words this row in the teacher's language, but not the next one.
    is_posting = {*cells} <= {"", *_POSTING} or (not first and below.cells[0].casefold() == "points possible")
    is_a_label = row.cells == headings.cells or first in _NOT_PEOPLE or not _CANVAS_OWN.isdisjoint(cells)
    return not (is_a_label or is_comment or is_posting)


def _has_several_group_sets(headings: Row, rows: list[Row], columns: Mapping[str, int]) -> bool:
    """Blackboard exports all of a course's in one file, which still says who is in the class."""
    if letters_of(headings.cell(columns.get("team"))) != "groupcode":
        return False
    memberships = {(row.cell(columns["username"]).lower(), row.cell(columns["team"])) for row in rows}
    return len(memberships) > len(dict(memberships))


class _People:
    def __init__(self, headings: Row, columns: Mapping[str, int], team_pattern: str) -> None:
        self.facts: dict[str, Facts] = {}
        self.platforms_facts: dict[str, Facts] = {}
        self.teams = Teams(headings.cell(columns.get("team")), team_pattern)
        self._columns, self._width, self._picks_teams = columns, len(headings.cells), bool(team_pattern)
        self._by_github_login = letters_of(headings.cells[columns["username"]]) == GITHUB_LOGIN
        self._lines: dict[str, int] = {}

    def add(self, row: Row) -> None:
        if any(row.cells[self._width :]):
            raise ValueError("it has more cells than there are headings; put quotes around one that holds a separator")
        cells = {field: row.cell(index) for field, index in self._columns.items()}
        of_the_platform = {field: cells.pop(field) for field in PLATFORMS_FIELDS if field in cells}
        facts = self._facts_in(cells)
        user = self._user_in(cells)
        if user in self.facts:
            facts = self._joined(user, facts)
        self.facts[user] = facts
        self._add_platforms_facts(user, of_the_platform)
        self._lines.setdefault(user, row.line)

    def _add_platforms_facts(self, user: str, cells: Mapping[str, str]) -> None:
        """Of a person's several rows, all the sections count, and the first ids."""
        known = self.platforms_facts.setdefault(user, {})
        for field, cell in cells.items():
            value = " ".join(re.sub(_CONTROL, " ", cell if field == "section" else cell.lstrip("#'")).split())
            if (earlier := known.get(field)) and field == "section" and value not in ("", *earlier.split(", ")):
                known[field] = f"{earlier}, {value}"[:_LONGEST_CELL]
            elif not earlier:
                known[field] = value[:_LONGEST_CELL]

    def _facts_in(self, cells: Mapping[str, str]) -> Facts:
        for field, cell in cells.items():
            longest = _LONGEST_LIST if field == "team" and self._picks_teams else _LONGEST_CELL
            if len(cell) > longest or re.search(_CONTROL, cell):
                raise ValueError(f"the {field} spans lines, has a control character or is too long; check its quotes")
        facts: Facts = {}
        if "role" in cells:
            facts["role"] = role_for(cells["role"])
            if not facts["role"]:
                who = cells["username"] or "this person"
                raise _LeftOut(f"{who} has the role {cells['role']!r}; write student, TA or instructor")
        if "team" in cells:
            looks_after_teams = self._picks_teams and facts.get("role") in (
                Role.TA,
                Role.INSTRUCTOR,
            )  # and is listed in them all
            facts["team"] = None if looks_after_teams else self.teams.named_in(cells["team"])
        if "email" in cells:
            facts["email"] = cells["email"]
        if cells.keys() & {"name", "firstname", "lastname"}:
            facts["full_name"] = (
                cells.get("name") or f"{cells.get('firstname', '')} {cells.get('lastname', '')}".strip()
            )
        return facts

    def _user_in(self, cells: Mapping[str, str]) -> str:
        user = cells["username"].lstrip("#'").lower()  # Brightspace and Excel put these before an id
        if not user and self._by_github_login:
            raise _LeftOut(f"{cells.get('name') or 'this person'} has not linked a GitHub account yet")
        if not user:
            raise ValueError("it has no user name; give it one, or remove the row")
        is_canvas_stand_in = cells.get("firstname") == "Test" and re.fullmatch("[0-9a-f]{40}", user)
        if is_canvas_stand_in or user.endswith("_previewuser"):  # the second is Blackboard's
            raise _LeftOut(f"{user} is the platform's own test student")
        if not re.fullmatch(NAME_PATTERN, user):
            advice = "--column username= picks another column"
            raise ValueError(f"{user!r} cannot be a user's name (use {NAME_RULE}); {advice}")
        return user

    def _joined(self, user: str, facts: Facts) -> Facts:
        """An export of groups has a row for each of a person's."""
        earlier, line = self.facts[user], self._lines[user]
        if earlier == facts:
            return facts
        if earlier | {"team": None} != facts | {"team": None}:
            raise ValueError(f"{user} is also on line {line}, which says otherwise; keep one of the two")
        if self._picks_teams and not (earlier["team"] and facts["team"]):
            return earlier if earlier["team"] else facts
        raise ValueError(
            f"{user} is also on line {line}, in another group; keep one of the two, or {self.teams.advice}"
        )

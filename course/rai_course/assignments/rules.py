"""The keys of an assignment's file that say when and how often to hand in, and who sees the leaderboard."""

import re
from collections.abc import Mapping
from typing import Any

import yaml

from rai_course.assignments.deadlines import moment_text, parse_moment
from rai_course.assignments.nodes import Nodes
from rai_shared.models.assignments import Assignment, LateRule

RULE_KEYS = "opens", "late", "submissions_per_day", "leaderboard"
_MOST_A_DAY = 1000


def with_rules(assignment: Assignment, file: Nodes, nodes: Mapping[str, yaml.Node]) -> Assignment:
    if node := nodes.get("opens"):
        opens, assignment = _moment(assignment, file, node)
        if assignment.deadline and opens >= assignment.deadline:
            raise file.error(node, "it would not open before its deadline; check both dates")
        assignment = assignment.but(opens=opens)
    if node := nodes.get("late"):
        assignment = assignment.but(late=_late_rule(assignment, file, node))
    if node := nodes.get("submissions_per_day"):
        if not (re.fullmatch("[0-9]{1,4}", word := file.word(node)) and 1 <= int(word) <= _MOST_A_DAY):
            raise file.error(node, f"write a whole number from 1 to {_MOST_A_DAY}; for no limit, leave this key out")
        assignment = assignment.but(submissions_per_day=int(word))
    if node := nodes.get("leaderboard"):
        assignment = _with_leaderboard(assignment, file, node)
    return assignment


def rules_document(assignment: Assignment) -> dict[str, Any]:
    """As the file has them. One that is not given is None."""

    def text(moment: float | None) -> str | None:
        return moment_text(moment, assignment.zone) if moment else None

    percent, freezes = assignment.percent_off_a_day, text(assignment.leaderboard_freezes)
    late = {
        "per_day": None if percent is None else f"{percent:g}%",
        "until": assignment.late and text(assignment.late.until),
    }
    return {
        "opens": text(assignment.opens),
        "late": {key: value for key, value in late.items() if value} or None,
        "submissions_per_day": assignment.submissions_per_day,
        "leaderboard": "hidden" if assignment.leaderboard_hidden else freezes and {"freezes": freezes},
    }


def _moment(assignment: Assignment, file: Nodes, node: yaml.Node) -> tuple[float, Assignment]:
    """The file's first date gives the assignment its zone, which the others need not repeat."""
    has_a_zone = assignment.deadline or assignment.opens
    with file.at(node):
        moment, zone = parse_moment(file.word(node), assignment.zone if has_a_zone else None)
    return moment, assignment if has_a_zone else assignment.but(zone=zone)


def _late_rule(assignment: Assignment, file: Nodes, node: yaml.Node) -> LateRule:
    if not assignment.deadline:
        raise file.error(node, "nothing is late without a deadline; add `deadline:`")
    if not (isinstance(node, yaml.MappingNode) and (nodes := file.keys(node, ("per_day", "until")))):
        raise file.error(node, "write it like `late: {per_day: 10%, until: 2027-02-05 23:59}`")
    rule = LateRule()
    if per_day := nodes.get("per_day"):
        if assignment.best == "lowest":
            raise file.error(per_day, "a penalty would better a score of which the lowest wins; keep only `until`")
        rule = rule.but(per_day=_percent(file, per_day))
    if until := nodes.get("until"):
        if (moment := _moment(assignment, file, until)[0]) < assignment.deadline:
            raise file.error(until, "this is before the deadline; give the last moment at which late work is taken")
        rule = rule.but(until=moment)
    return rule


def _percent(file: Nodes, node: yaml.Node) -> float:
    parts = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,3})?)\s*%", word := file.word(node))
    if not parts or float(parts[1]) > 100:
        raise file.error(node, f"{word[:80]!r} is not a share of the score; write it like 10% or 2.5%, up to 100%")
    return float(parts[1])


def _with_leaderboard(assignment: Assignment, file: Nodes, node: yaml.Node) -> Assignment:
    if isinstance(node, yaml.ScalarNode):
        if (word := file.word(node).lower()) not in ("shown", "hidden"):
            raise file.error(node, "write shown, hidden, or a moment to freeze it, as in {freezes: 2027-02-01 20:00}")
        return assignment.but(leaderboard_hidden=word == "hidden")
    freezes, assignment = _moment(assignment, file, file.keys(node, ("freezes",), needed="freezes")["freezes"])
    return assignment.but(leaderboard_freezes=freezes)

"""`rai submitted`, `rai ranking` and `rai web`."""

from __future__ import annotations

import itertools
import json
from argparse import Namespace
from collections.abc import Iterator

from rai_client import formatting
from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.course import Course
from rai_client.cli.browser import open_in_browser
from rai_client.cli.console import Console
from rai_client.cli.handlers import print_answer, with_client
from rai_client.errors import Failure


@with_client
def submitted(client: Client, arguments: Namespace, console: Console) -> int:
    course = Course(client)
    assignments = [course.assignment(arguments.assignment)] if arguments.assignment else course.assignments()
    titles = [_title(each, "name") for each in assignments]
    receipts = [each for each in course.receipts() if not arguments.assignment or _title(each) in titles]
    headings = "ASSIGNMENT", "JOB", "ACCEPTED", "BY", "DIGEST", "STATE", "SCORE", ""
    lines = [formatting.table(headings, map(_row, receipts))] if receipts else []
    for title, each in zip(titles, assignments):
        if title not in map(_title, receipts):
            due = (
                f", which is due {formatting.local_time(each['deadline'], with_zone=True)}" if each["deadline"] else ""
            )
            lines.append(f"You have submitted nothing to {title}{due}.")
        if rules := "; ".join(_rules_of(each)):
            lines.append(f"{title}: {rules}.")
    return print_answer(arguments, receipts, "\n".join(lines) or "There are no assignments yet.")


@with_client
def ranking(client: Client, arguments: Namespace, console: Console) -> int:
    course = Course(client)
    board = course.ranking(name := arguments.assignment or _the_only_ranked_assignment(course))
    if frozen_at := board.get("frozen_at"):
        console.say(f"It is frozen as at {formatting.local_time(frozen_at)}, until the grades are published.")
    by_machine = itertools.groupby(board["ranking"], key=lambda row: row.get("machine"))
    text = "\n\n".join(_ranks(machine, list(rows)) for machine, rows in by_machine)
    if board.get("withheld"):
        text = f"{name} is ranked once its hidden tests are shown, or its grades are published."
    return print_answer(arguments, board["ranking"], text or f"Nobody has a score in {name} yet.")


@with_client
def web(client: Client, arguments: Namespace, console: Console) -> int:
    ticket = client.ticket()
    print(json.dumps(ticket, indent=2) if arguments.json else ticket["url"], flush=True)
    console.say("This link signs you in. It works once, within two minutes.")
    if not (arguments.link or arguments.json):
        open_in_browser(ticket["url"])
    return 0


def _the_only_ranked_assignment(course: Course) -> str:
    names = [each["name"] for each in course.assignments() if each["best"]]
    if len(names) != 1:
        raise Failure(f"Name an assignment: {', '.join(names)}." if names else "No assignment has a ranking yet.")
    return str(names[0])


def _ranks(machine: str | None, rows: list[Json]) -> str:
    headings = list(_figures(rows[0]))
    cells = [
        (row["rank"], row["team"], *(figures.get(each, "") for each in headings), _flags(row, "you", "late"))
        for row, figures in zip(rows, map(_figures, rows))
    ]
    table = formatting.table(("RANK", "TEAM", *headings, ""), cells)
    return f"On {formatting.printable(machine)}:\n{table}" if machine else table


def _figures(row: Json) -> dict[str, str]:
    """By their headings."""
    if "machine" in row:
        return {"SECONDS": f"{row['score']:.3f}", "POINTS": formatting.score(row["points"])}
    return {
        formatting.printable(name.upper()): formatting.printable(value)
        if isinstance(value, str)
        else formatting.score(value)
        for name, value in row.get("columns", {"score": row["score"]}).items()
    }


def _rules_of(assignment: Json) -> Iterator[str]:
    """A service of an earlier release tells of none."""
    for key in "opens", "closes":
        if assignment.get(key):
            yield f"{key} {formatting.local_time(assignment[key], with_zone=True)}"
    if percent := assignment.get("percent_off_a_day"):
        yield f"each late day costs {percent:g}%"
    if (days := assignment.get("free_days_left")) is not None:
        yield f"free late days left: {days}"
    if (left := assignment.get("submissions_left")) is not None:
        yield f"submissions left: {left} of {assignment['submissions_per_day']} a day"


def _title(record: Json, field: str = "assignment") -> str:
    """An assignment's name, with its course if that is not the default one."""
    course = record.get("course", "default")
    return str(record[field]) if course == "default" else f"{record[field]} ({course})"


def _row(receipt: Json) -> tuple[str, ...]:
    return (
        _title(receipt),
        receipt["id"],
        formatting.local_time(receipt["submitted_at"]),
        receipt["submitted_by"],
        receipt["digest"][:12],
        receipt["state"],
        formatting.score(receipt["score"]) + " so far" * bool(receipt.get("partial") and receipt["score"] is not None),
        "; ".join(filter(None, [_flags(receipt, "counts", "late"), receipt["note"]])),
    )


def _flags(row: Json, *names: str) -> str:
    return ", ".join(name for name in names if row[name])

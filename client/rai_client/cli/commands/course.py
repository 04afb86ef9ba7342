"""`rai submitted`, `rai ranking` and `rai web`."""

from __future__ import annotations

import json
from argparse import Namespace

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
    return print_answer(arguments, receipts, "\n".join(lines) or "There are no assignments yet.")


@with_client
def ranking(client: Client, arguments: Namespace, console: Console) -> int:
    course = Course(client)
    rows = course.ranking(name := arguments.assignment or _the_only_ranked_assignment(course))
    cells = [(row["rank"], row["team"], formatting.score(row["score"]), _flags(row, "you", "late")) for row in rows]
    text = formatting.table(("RANK", "TEAM", "SCORE", ""), cells) if rows else f"Nobody has a score in {name} yet."
    return print_answer(arguments, rows, text)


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
        formatting.score(receipt["score"]),
        "; ".join(filter(None, [_flags(receipt, "counts", "late"), receipt["note"]])),
    )


def _flags(row: Json, *names: str) -> str:
    return ", ".join(name for name in names if row[name])

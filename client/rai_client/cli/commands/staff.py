"""`rai staff`: the commands that change a course, and those that show how it stands."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from rai_client import formatting
from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.staff import Staff
from rai_client.cli.console import Console
from rai_client.cli.handlers import print_answer, with_client

DRY_RUN = "This was a dry run, so nothing was changed."


@with_client
def roster(client: Client, arguments: Namespace, console: Console) -> int:
    if not arguments.file:
        people, fields = Staff(client).people(), ("user", "name", "role", "team", "section", "email")
        rows = ([formatting.printable(each[field] or "") for field in fields] for each in people)
        return print_answer(arguments, people, formatting.table([field.upper() for field in fields], rows))
    staff = Staff(client, teaching=True)
    options = {"drop_missing": arguments.drop_missing, "dry_run": arguments.dry_run}
    done = staff.import_roster(Path(arguments.file), dict(arguments.column), arguments.encoding, **options)
    lines = [
        f"Columns: {', '.join(f'{field} = {heading}' for field, heading in done['columns'].items())}.",
        *done["notes"],
        *(each["summary"] for each in (*done["added"], *done["changed"])),
        *(f"dropped {user}" for user in done["dropped"]),
        f"{staff.course}: {done['summary']}",
    ]
    if arguments.dry_run:
        lines.append(DRY_RUN)
    return print_lines(arguments, done, lines)


@with_client
def invite(client: Client, arguments: Namespace, console: Console) -> int:
    done = Staff(client, teaching=True).invite(arguments.users or None)
    for each in done["skipped"]:
        console.warn(formatting.printable(f"{each['user']} was not invited. {each['reason']}"))
    rows = [[formatting.printable(each[field]) for field in ("user", "email", "url")] for each in done["invitations"]]
    if rows:
        console.say("Send each person their link. It works once, and replaces any earlier one.")
    text = formatting.table(("USER", "EMAIL", "LINK"), rows) if rows else "No invitation was made."
    return print_answer(arguments, done, text)


@with_client
def limits(client: Client, arguments: Namespace, console: Console) -> int:
    staff = Staff(client, teaching=bool(arguments.limits))
    course = staff.set_limits(dict(arguments.limits)) if arguments.limits else staff.describe()
    chosen, ceilings = course["chosen"], course["ceilings"]
    rows = ((name, chosen.get(name, ""), ceilings.get(name, "none")) for name in ceilings | chosen)
    return print_answer(arguments, course, formatting.table(("LIMIT", "CHOSEN", "CEILING"), rows))


@with_client
def free_days(client: Client, arguments: Namespace, console: Console) -> int:
    staff = Staff(client, teaching=arguments.days is not None)
    course = staff.describe() if arguments.days is None else staff.set_free_days(arguments.days)
    return print_answer(arguments, course, f"Free late days for each student of {staff.course}: {course['free_days']}.")


@with_client
def show(client: Client, arguments: Namespace, console: Console) -> int:
    summary = Staff(client, arguments.assignment).summary(arguments.assignment)
    lines = formatting.facts(summary["facts"]).split("\n")
    if summary["failed"]:
        lines.append("Mend any fault in the grader. Then `rai staff assignment FILE` grades those that failed again.")
    return print_lines(arguments, summary, lines)


@with_client
def tests(client: Client, arguments: Namespace, console: Console) -> int:
    name = arguments.assignment
    if not (rates := Staff(client, name).failure_rates(name)):
        return print_answer(arguments, rates, f"No submission that counts for {name} has been through tests.")
    rows = (
        (
            each["name"],
            each["visibility"],
            f"{each['failed']} of {each['ran']}",
            each["example"] or "",
            each["reason"] or "",
        )
        for each in rates
    )
    table = formatting.table(("TEST", "VISIBILITY", "FAILED BY", "EXAMPLE", "MOST OFTEN"), rows)
    return print_lines(arguments, rates, [*table.split("\n"), f"`rai grade {name} --job ID` shows an example."])


@with_client
def extend(client: Client, arguments: Namespace, console: Console) -> int:
    name, text = arguments.assignment, " ".join(arguments.deadline)
    done = Staff(client, name).extend(name, arguments.user, arguments.team, None if text.lower() == "none" else text)
    return print_lines(arguments, done, [done["summary"]])


@with_client
def override(client: Client, arguments: Namespace, console: Console) -> int:
    name = arguments.assignment
    done = Staff(client, name).override(name, arguments.user, arguments.team, arguments.score, arguments.reason)
    return print_lines(arguments, done, [done["summary"]])


@with_client
def rerun(client: Client, arguments: Namespace, console: Console) -> int:
    name = arguments.assignment
    done = Staff(client, name).rerun(name, arguments.times, arguments.team)
    for entrant, objection in done["refused"].items():
        console.error(formatting.printable(f"Not the {entrant}: {objection}"))
    return print_lines(arguments, done, [done["summary"], f"`rai staff show {name}` tells how it goes."])


@with_client
def publish_grades(client: Client, arguments: Namespace, console: Console) -> int:
    name = arguments.assignment
    done = Staff(client, name, teaching=True).publish_grades(name, published=not arguments.undo)
    return print_lines(arguments, done, [done["summary"]])


@with_client
def log(client: Client, arguments: Namespace, console: Console) -> int:
    entries = Staff(client, arguments.assignment).log(arguments.assignment, arguments.user, arguments.count)
    lines = [line for entry in reversed(entries) for line in _lines_of(entry)]
    return print_lines(arguments, entries, lines or ["Nothing has been changed."])


def print_lines(arguments: Namespace, data: object, lines: list[str]) -> int:
    """Others wrote the names and reasons in them, which must not move the cursor."""
    return print_answer(arguments, data, "\n".join(formatting.printable(line.expandtabs()) for line in lines))


def _lines_of(entry: Json) -> list[str]:
    lines = [f"{formatting.local_time(entry['at'])}  {entry['actor']}  {entry['action']}: {entry['summary']}"]
    before, after = entry["before"] or {}, entry["after"] or {}
    if entry["action"] == "roster" and after:  # its summary has them all
        return lines
    changed = (key for key in before if before[key] != after.get(key))
    return lines + [f"    {key}: {_shown(before[key])} -> {_shown(after.get(key))}" for key in changed]


def _shown(value: object) -> object:
    return "(none)" if value in (None, "") else formatting.score(value) if isinstance(value, float) else value

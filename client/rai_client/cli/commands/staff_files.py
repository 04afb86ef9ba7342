"""`rai staff export` and `rai staff source`: what staff take out of the service."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from rai_client import formatting
from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.staff import Staff
from rai_client.cli.commands.staff import print_lines
from rai_client.cli.console import Console
from rai_client.cli.handlers import with_client
from rai_client.errors import Failure
from rai_client.project.destinations import new_folder, vacant


@with_client
def export(client: Client, arguments: Namespace, console: Console) -> int:
    staff = Staff(client, arguments.assignment)
    summary = staff.summary(arguments.assignment)
    if arguments.canvas:
        return _fill_canvas(staff, summary["name"], arguments)
    if arguments.column or arguments.encoding:
        raise Failure("--column and --encoding are about Canvas's gradebook. Name that with --canvas FILE.")
    name = summary["name"]
    staff.export(name, folder := new_folder(arguments.output, f"{name}-export"))
    problems = []
    if is_incomplete := (folder / "incomplete.txt").is_file():
        problems += (folder / "incomplete.txt").read_text("utf-8").splitlines()
    if summary["pending"]:
        problems.append(f"Not yet graded: {summary['pending']:,}. Export again when `rai staff show {name}` says 0.")
    if summary["failed"]:
        problems.append(f"Grading failed for some submissions. `rai staff show {name}` says why.")
    print_lines(arguments, {"folder": str(folder)}, [f"Wrote {folder / 'grades.csv'}, and a folder for each team."])
    for problem in problems:
        console.error(problem)
    return int(is_incomplete)


@with_client
def source(client: Client, arguments: Namespace, console: Console) -> int:
    name, user = arguments.assignment, arguments.user
    staff = Staff(client, name)
    submissions = staff.submissions_of(name, user)
    chosen = _chosen(submissions, arguments)
    if others := [each["id"] for each in submissions if each is not chosen]:
        console.say(f"--job picks another of their submissions, such as: {', '.join(others[-10:])}.")
    if arguments.diff:
        diff = staff.diff(chosen["id"])
        console.say(f"From {diff['against'] or 'nothing'} to {chosen['id']}:")
        print_lines(arguments, diff, list(_lines_of(diff)))
        if not arguments.output:
            return 0
    listing = staff.files_of(chosen["id"])
    count = staff.download_source(chosen["id"], folder := new_folder(arguments.output, f"{name}-{user}"))
    for link in listing["links"]:
        console.warn(formatting.printable(f"{link['path']} is a link to {link['target']}, and was not made"))
    when = formatting.local_time(chosen["submitted_at"]) + ", late" * chosen["late"]
    said = f"Wrote {count:,} {'file' if count == 1 else 'files'} of submission {chosen['id']} ({when}) into {folder}."
    if arguments.diff:
        console.say(said)
        return 0
    return print_lines(arguments, listing | {"folder": str(folder)}, [said])


def _fill_canvas(staff: Staff, name: str, arguments: Namespace) -> int:
    done = staff.fill_canvas(name, Path(arguments.canvas), arguments.column, arguments.encoding)
    place = Path(arguments.output or "")
    path = place if place.suffix.lower() == ".csv" else vacant(place / f"{name}-canvas", ".csv")
    if path.exists():
        raise Failure(f"{path} exists. Name a new file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(done.pop("csv").encode())
    lines = [
        *(
            f"Not in Canvas's file: {each['user']}, with the score {formatting.score(each['score']) or '(none)'}"
            for each in done["not_in_canvas"]
        ),
        *(f"Not in the course, and left as it was: {each}" for each in done["not_in_course"]),
        *(f"No score, and left as it was: {each}" for each in done["without_score"]),
        *done["notes"],
        f"Wrote {path}, with {done['filled']:,} filled in under {done['column']}. Import it in Canvas, under Grades.",
    ]
    return print_lines(arguments, done | {"file": str(path)}, lines)


def _chosen(submissions: list[Json], arguments: Namespace) -> Json:
    """The one that counts, unless --job names another."""
    if not submissions:
        raise Failure(f"{arguments.user} has submitted nothing to {arguments.assignment}.")
    if not arguments.job:
        return next((each for each in submissions if each["counts"]), submissions[-1])
    if arguments.job == "last":
        return submissions[-1]
    if len(found := [each for each in submissions if each["id"].startswith(arguments.job.lower())]) != 1:
        raise Failure(f"--job takes one of: {', '.join(each['id'] for each in submissions)}.")
    return found[0]


def _lines_of(diff: Json) -> Iterator[str]:
    for file in diff["files"]:
        yield from (
            file["diff"].split("\n")[:-1] if file["diff"] else [f"{file['path']} is {file['change']}; {file['note']}."]
        )
    if diff["left_out"]:
        yield f"... and {diff['left_out']:,} more files."
    if not diff["files"]:
        yield "No file has changed."

"""`raid assignment`."""

import argparse
import sys
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from rai_admin.bootstrap.adapters import open_archivers_blobs
from rai_admin.commands.declaration import Commands, CourseCommand, add_command, add_course_flag, as_operator
from rai_admin.commands.export import export
from rai_admin.commands.rerun import rerun
from rai_client import formatting
from rai_client.cli.console import Console
from rai_client.errors import Failure
from rai_client.project.attachments import Tree, attached_file, attached_folder, content_of, gathered
from rai_course.actor import Actor
from rai_course.assignments import extensions
from rai_course.assignments.deadlines import moment_text
from rai_course.assignments.publishing import UNPUBLISHED, Folder, Publication, needed_places, publish
from rai_course.assignments.reader import needs_of, read_assignment
from rai_course.grading import regrading
from rai_course.grading.gradescope.setup import latest_setup, setup_facts
from rai_course.results.summary import facts_of
from rai_shared.errors import Misconfigured
from rai_shared.models.users import STAFF


def add_commands(parent: Commands) -> None:
    add_course_flag(family := parent.add_parser("assignment", help="publish, export and rerun assignments"))
    commands = family.add_subparsers(required=True)

    def about_one(name: str, summary: str, command: CourseCommand) -> argparse.ArgumentParser:
        parser = add_command(commands, name, summary, as_operator(command))
        parser.add_argument("name", metavar="NAME")
        return parser

    for name, summary, command in (
        ("add", "publish the assignment that a file describes", add),
        ("update", "replace it with what the file says now", update),
    ):
        add_command(commands, name, summary, as_operator(command)).add_argument("file", type=Path, metavar="FILE")
    about_one("regrade", "grade every submission again", regrade).add_argument(
        "--drop-kept-scores", action="store_true", help="only drop the scores that the last regrade did not replace"
    )
    add_command(commands, "list", "list the assignments", as_operator(show_all))
    about_one("show", "show one, and how far the class has come", show)
    parser = about_one("extend", "give a user or a team a later deadline", extend)
    whom = parser.add_mutually_exclusive_group(required=True)
    whom.add_argument("--user", metavar="NAME")
    whom.add_argument("--team", metavar="NAME")
    parser.add_argument("deadline", nargs="+", help="such as 2027-02-03 23:59; `none` takes it back")
    parser = about_one("export", "write the grades, and each team's source and output", export)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="a new folder (default: NAME-export)")
    parser = about_one("rerun", "run the counted submissions again on whole machines", rerun)
    parser.add_argument("--times", type=int, default=1, metavar="N", help="up to 100; the best score is kept")
    parser.add_argument("--team", metavar="NAME", help="only this team, or this student's solo work")
    parser.add_argument("--detach", action="store_true", help="return once the jobs are queued")
    for parser in commands.choices.values():
        add_course_flag(parser)


async def add(actor: Actor, arguments: argparse.Namespace) -> None:
    done = await _publish(actor, arguments.file, is_new=True)
    print(f"{done.summary} Students run `rai --submit {done.after.name}`.")


async def update(actor: Actor, arguments: argparse.Namespace) -> None:
    done = await _publish(actor, arguments.file, is_new=False)
    print(done.summary)
    if done.needs_a_regrade:
        print(regrading.REGRADING, _where_to_look(actor, done.after.name))
    if done.retried:
        print(regrading.retrying_text(done.retried))


async def regrade(actor: Actor, arguments: argparse.Namespace) -> None:
    if arguments.drop_kept_scores:
        print(await regrading.drop_kept_scores(actor, arguments.name))
    else:
        print(await regrading.regrade(actor, arguments.name), _where_to_look(actor, arguments.name))


async def extend(actor: Actor, arguments: argparse.Namespace) -> None:
    kind, until = "team" if arguments.team else "user", " ".join(arguments.deadline)
    whom = arguments.team or arguments.user or ""
    print(await extensions.extend(actor, arguments.name, kind, whom, None if until.lower() == "none" else until))


async def show_all(actor: Actor, arguments: argparse.Namespace) -> None:
    rows = []
    for assignment in await actor.store.assignments.find(course=actor.course.name):
        standings = await actor.standings(assignment.name)
        deadline = moment_text(assignment.deadline, assignment.zone) if assignment.deadline else ""
        rows.append((assignment.name, deadline, len(standings.counted()), len(standings.results)))
    empty = "There are no assignments. Publish one with `raid assignment add FILE`."
    print(formatting.table(("NAME", "DEADLINE", "TEAMS", "SUBMISSIONS"), rows) if rows else empty)


async def show(actor: Actor, arguments: argparse.Namespace) -> None:
    standings = await actor.standings(arguments.name)
    facts = facts_of(standings) | setup_facts(await latest_setup(actor.store, standings.assignment))
    print(formatting.facts(facts))
    if "failed" in facts:
        print("Mend any fault in the grader. Then `raid assignment update FILE` grades those that failed again.")


async def _publish(actor: Actor, file: Path, *, is_new: bool) -> Publication:
    try:
        needs = needs_of(file.name, content := content_of(file))
        files = {path: attached_file(file, path) for path in needs.files}
        described = read_assignment(file.name, content, files, await actor.people())
        exists = await actor.store.assignments.get(course=actor.course.name, name=needs.name)
        if is_new and exists:
            raise Misconfigured(f"The assignment {needs.name} exists. Run `raid assignment update {file}`.")
        if not (is_new or exists):
            raise Misconfigured(f"There is no assignment {needs.name}. Run `raid assignment add {file}`.")
        most, console, folders, test_files = actor.settings.max_files, Console(), {}, None
        for path in needs.folders:
            folders[path] = await _uploaded(actor, attached_folder(file, path, most, console))
        if needs.test_files:
            tree = gathered(file, needs.test_files, most, console)
            test_files = await _uploaded(actor, tree, needed_places(described.assignment))
    except Failure as failure:
        raise Misconfigured(str(failure)) from None
    done = await publish(actor, described, folders, test_files, based_on=UNPUBLISHED if is_new else None)
    for warning in done.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    if done.setup:
        where = f"`raid assignment show {done.after.name}{actor.course.flag}` tells how it ends."
        print(f"Job {done.setup.id} runs the autograder's setup.sh. {where}", file=sys.stderr)
    return done


async def _uploaded(actor: Actor, tree: Tree, places: Sequence[str] = ()) -> Folder:
    from rai_archiver.sources.storage import Sources

    async def blocks() -> AsyncIterator[bytes]:
        for block in tree.blocks():
            yield block

    sources = Sources(actor.settings, actor.store, open_archivers_blobs(actor.settings))
    source = await sources.add(STAFF, blocks())
    found = await sources.examine(source.id, places)
    return Folder(source, found.digest, found.missing, found.autograder_scripts)


def _where_to_look(actor: Actor, name: str) -> str:
    return f"`raid assignment show {name}{actor.course.flag}` tells of any that fail."

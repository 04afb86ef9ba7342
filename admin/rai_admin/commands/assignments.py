"""`raid assignment`."""

import argparse
import asyncio
import sys
import textwrap
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from rai_admin.bootstrap.adapters import open_archivers_blobs
from rai_admin.commands.declaration import Commands, StoreCommand, add_command, add_course_flag, on_store
from rai_admin.commands.export import export
from rai_admin.commands.rerun import rerun, retry
from rai_client import formatting
from rai_client.cli.console import Console
from rai_client.errors import Failure
from rai_client.project import scanner
from rai_client.project.tarball import packed
from rai_course.assignments import changes
from rai_course.assignments.deadlines import moment_text, parse_moment
from rai_course.assignments.reader import entrant_for, read_assignment
from rai_course.grading.reruns import drop_kept_scores
from rai_course.lookup import assignment_named, course_named, participants_of, standings_of
from rai_course.results.standings import Result
from rai_shared.errors import Misconfigured
from rai_shared.models.course import Assignment, Extension, Grading
from rai_shared.models.users import STAFF
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import DAY, counted

_FOR_EVER = 36500 * DAY
_MOST_REASONS = 5
_REGRADING = (
    "The service now grades every submission again. A score stays until a new one replaces it; "
    "`raid assignment show {name}` tells of any that fail."
)


def add_commands(parent: Commands) -> None:
    commands = parent.add_parser("assignment", help="publish, export and rerun assignments").add_subparsers(
        required=True
    )

    def about_one(name: str, summary: str, command: StoreCommand) -> argparse.ArgumentParser:
        parser = add_command(commands, name, summary, on_store(command))
        parser.add_argument("name", metavar="NAME")
        return parser

    for name, summary, command in (
        ("add", "publish the assignment that a file describes", add),
        ("update", "replace it with what the file says now", update),
    ):
        add_command(commands, name, summary, on_store(command)).add_argument("file", type=Path, metavar="FILE")
    about_one("regrade", "grade every submission again", regrade).add_argument(
        "--drop-kept-scores", action="store_true", help="only drop the scores that the last regrade did not replace"
    )
    add_command(commands, "list", "list the assignments", on_store(show_all))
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


async def add(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    assignment, grader_folder = await _read(store, arguments.course, arguments.file)
    exists = Misconfigured(f"The assignment {assignment.name} exists. Run `raid assignment update {arguments.file}`.")
    if await store.assignments.get(course=assignment.course, name=assignment.name):
        raise exists
    if not await store.assignments.add(await _with_files(assignment, grader_folder, None, store, settings)):
        raise exists
    print(f"{assignment.name} is published, {_due(assignment)}. Students run `rai --submit {assignment.name}`.")


async def update(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    wanted, grader_folder = await _read(store, arguments.course, arguments.file)
    if not (earlier := await store.assignments.get(course=wanted.course, name=wanted.name)):
        raise Misconfigured(f"There is no assignment {wanted.name}. Run `raid assignment add {arguments.file}`.")
    wanted = await _with_files(wanted, grader_folder, earlier.grading, store, settings)

    revision = await changes.revise(store, wanted)
    print(f"{wanted.name} is {_due(revision.after)}. Changed: {', '.join(revision.changed_keys) or 'nothing'}.")
    if revision.needs_a_regrade:
        print(_REGRADING.format(name=wanted.name))
    await retry(store, await standings_of(store, wanted.course, wanted.name))


async def regrade(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    standings = await standings_of(store, arguments.course, arguments.name)
    if arguments.drop_kept_scores:
        print(f"Dropped {counted(await drop_kept_scores(store, standings), 'score')} that earlier rules gave.")
        return
    await store.submissions.request_regrade(standings.assignment)
    print(_REGRADING.format(name=standings.assignment.name))
    await retry(store, await standings_of(store, arguments.course, arguments.name))


async def extend(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    assignment, text = await assignment_named(store, arguments.course, arguments.name), " ".join(arguments.deadline)
    people = await participants_of(store, await course_named(store, assignment.course))
    try:
        entrant = entrant_for("team" if arguments.team else "user", arguments.team or arguments.user, people)
        deadline = None if text.lower() == "none" else parse_moment(text, assignment.zone)[0]
    except ValueError as error:
        raise Misconfigured(f"{error}.") from None
    if deadline is None:
        await changes.withdraw_extension(store, assignment, entrant)
        print(f"The {entrant} has no extension for {assignment.name}.")
    elif assignment.deadline is None or deadline <= assignment.deadline:
        raise Misconfigured(f"That is no extension: {assignment.name} is {_due(assignment)}.")
    else:
        await changes.extend(store, assignment, Extension(entrant=entrant, deadline=deadline))
        print(f"For the {entrant}, {assignment.name} is due {moment_text(deadline, assignment.zone)}.")


async def show_all(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    rows = []
    for assignment in await store.assignments.find(course=(await course_named(store, arguments.course)).name):
        standings = await standings_of(store, assignment.course, assignment.name)
        deadline = moment_text(assignment.deadline, assignment.zone) if assignment.deadline else ""
        rows.append((assignment.name, deadline, len(standings.counted()), len(standings.results)))
    empty = "There are no assignments. Publish one with `raid assignment add FILE`."
    print(formatting.table(("NAME", "DEADLINE", "TEAMS", "SUBMISSIONS"), rows) if rows else empty)


async def show(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    standings = await standings_of(store, arguments.course, arguments.name)
    assignment, results = standings.assignment, standings.results
    grade, score = assignment.grading, assignment.scoring
    facts = {
        "name": assignment.name,
        "deadline": moment_text(assignment.deadline, assignment.zone) if assignment.deadline else "none",
        "extensions": "; ".join(
            f"{each.entrant} until {moment_text(each.deadline, assignment.zone)}" for each in assignment.extensions
        ),
        "require": ", ".join(assignment.require),
        "counts": f"the {assignment.counts} submission of each {'team' if assignment.teams else 'student'}",
        "spec": "\n" + textwrap.indent(assignment.spec.rstrip(), "  ") if assignment.spec else "the student's",
        "grade": grade and "; ".join(grade.run) + f" (files {grade.digest[:12]})" * bool(grade.source),
        "score": score and f"{score.best} sum of {score.pattern}" + f", given {score.require}" * bool(score.require),
        "submitted": f"{len(results):,} by {counted(len(standings.counted()), 'team')}; "
        f"{sum(each.is_late for each in results):,} late; {counted(standings.pending(), 'run')} not yet graded",
        "failed": _tally(results, lambda result: result.failure),
        "no score": _tally(results, _reason_for_no_score),
    }
    print(formatting.facts(facts))
    if facts["failed"]:
        print("Mend any fault in the grader. Then `raid assignment update FILE` grades those that failed again.")


def _reason_for_no_score(result: Result) -> str:
    grade = result.submission.grade
    return grade.note if grade and not (result.has_passed or result.failure) else ""


def _tally(results: list[Result], reason_for: Callable[[Result], str]) -> str:
    """The commonest reasons, each with a job to look at."""
    by_reason = defaultdict(list)
    for result in results:
        if reason := reason_for(result):
            grade = result.submission.latest_grade
            by_reason[reason].append((grade and grade.grader) or result.submission.id)
    commonest = sorted(by_reason.items(), key=lambda each: -len(each[1]))[:_MOST_REASONS]
    lines = [f"{len(jobs):>6,}  {reason}; see job {jobs[-1]}" for reason, jobs in commonest]
    return "\n".join([counted(sum(map(len, by_reason.values())), "submission"), *lines]) if lines else ""


async def _read(store: Store, course: str, path: Path) -> tuple[Assignment, Path | None]:
    assignment, grader_folder, warnings = read_assignment(
        path, await participants_of(store, await course_named(store, course))
    )
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    if assignment.deadline and assignment.deadline < time.time():
        print("Warning: the deadline has passed, so new submissions are late.", file=sys.stderr)
    return assignment.but(course=course), grader_folder


async def _with_files(
    assignment: Assignment, folder: Path | None, earlier: Grading | None, store: Store, settings: Settings
) -> Assignment:
    if not (folder and assignment.grading):
        return assignment
    from rai_archiver.sources.storage import Sources

    sources = Sources(settings, store, open_archivers_blobs(settings))
    try:
        source = await sources.add(STAFF, _packed(folder, settings))
    except Failure as failure:
        raise Misconfigured(f"{folder}: {failure}") from None
    digest = (await sources.examine(source.id)).digest
    if earlier and earlier.digest == digest:  # so that nothing is graded again
        return assignment.but(grading=assignment.grading.but(source=earlier.source, digest=digest))
    await store.expiry.keep(source.blob_keys, time.time() + _FOR_EVER)
    return assignment.but(grading=assignment.grading.but(source=source.id, digest=digest))


async def _packed(folder: Path, settings: Settings) -> AsyncIterator[bytes]:
    """As the client sends a project, so that .raiignore and scripts from Windows work here too."""
    items = await asyncio.to_thread(lambda: scanner.scan(folder.resolve(), (), settings.max_files, Console()))
    for block in packed(items, lambda _: None, {}):
        yield block


def _due(assignment: Assignment) -> str:
    return f"due {moment_text(assignment.deadline, assignment.zone)}" if assignment.deadline else "without a deadline"

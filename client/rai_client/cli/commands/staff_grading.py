"""`rai staff assignment` and `rai staff regrade`, which both first say whose grades would change."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from rai_client import formatting
from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.job import Job
from rai_client.api.staff import Staff
from rai_client.cli.commands.staff import DRY_RUN, print_lines
from rai_client.cli.console import Console, is_terminal
from rai_client.cli.handlers import with_client
from rai_client.cli.job_output import show_output
from rai_client.cli.report_text import report_text, score_text
from rai_client.errors import Failure
from rai_client.project.folder import Project


@with_client
def assignment(client: Client, arguments: Namespace, console: Console) -> int:
    if arguments.solution is not None and not Path(arguments.solution).is_dir():
        raise Failure(f"{arguments.solution} is not a folder. --try takes the folder that a student would hand in.")
    staff = Staff(client, teaching=True)
    sent = staff.send_assignment(Path(arguments.file))
    if arguments.solution is not None:
        return _print_trial(staff.try_solution(sent, Project(arguments.solution)), arguments, console)
    done = staff.publish(sent, dry_run=True)
    for warning in done["warnings"]:
        console.warn(warning)
    forecast = _foreseen(lambda: staff.try_change(sent), arguments, console) if done["regrading"] else None
    if arguments.dry_run:
        return print_lines(arguments, done | {"forecast": forecast}, [f"{staff.course}: {done['summary']}", DRY_RUN])
    done = staff.publish(sent, dry_run=False)
    lines = [f"{staff.course}: {done['summary']}"] + [f"Students run `rai --submit {done['name']}`."] * done["created"]
    print_lines(arguments, done | {"forecast": forecast}, lines)
    return _follow_setup(client.job(done["setup_job"]), console) if done.get("setup_job") else 0


@with_client
def regrade(client: Client, arguments: Namespace, console: Console) -> int:
    name, only_drops = arguments.assignment, arguments.drop_kept_scores
    if only_drops and arguments.dry_run:
        raise Failure(f"--drop-kept-scores has no dry run. `rai staff show {name}` lists the scores that were kept.")
    staff = Staff(client, name)
    forecast = None if only_drops else _foreseen(lambda: staff.try_regrade(name), arguments, console)
    if arguments.dry_run:
        return print_lines(arguments, {"forecast": forecast}, [DRY_RUN])
    done = staff.regrade(name, drop_kept_scores=only_drops)
    lines = [done["summary"], f"`rai staff show {name}` tells how it goes."]
    return print_lines(arguments, done | {"forecast": forecast}, lines)


def _follow_setup(job: Job, console: Console) -> int:
    console.say(f"Job {job.id} runs the autograder's setup.sh. It goes on if you leave with Ctrl-C.")
    show_output(job, console, sys.stderr, follow=True)
    if job.state == "succeeded":
        console.say("The autograder is ready.")
        return 0
    cause = formatting.printable(job.record["reason"].removeprefix("in its setup, "))
    console.error(f"Nobody gets a new grade until you publish again, since the autograder is not ready: {cause}")
    return 1


def _foreseen(trial: Callable[[], Json], arguments: Namespace, console: Console) -> Json | None:
    """Prints whose grades would change. Someone at a terminal is then asked whether they should."""
    if arguments.now:
        return None
    console.say("Finding out whose grades would change. Nothing changes meanwhile; --now skips this.")
    forecast = trial()
    rows = [
        [each["user"], *(formatting.score(each[key]) or "none" for key in ("before", "after"))]
        for each in forecast["changes"]
    ]
    if not arguments.json:
        table = formatting.table(("USER", "NOW", "WOULD BE"), rows).split("\n") if rows else []
        print_lines(arguments, forecast, [*table, forecast["summary"]])
    if (rows or forecast["failed"]) and not arguments.dry_run and sys.stdin.isatty() and is_terminal(sys.stdout):
        print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Failure("Nothing was changed.")
    return forecast


def _print_trial(tried: Json, arguments: Namespace, console: Console) -> int:
    report = tried["report"]
    for warning in tried["warnings"]:
        console.warn(warning)
    text = "\n".join(
        filter(None, [report_text(report), score_text(report), "This was a trial, so nothing was changed."])
    )
    print_lines(arguments, report | tried, text.split("\n"))
    if cause := tried["failure"] or report["note"]:
        console.error(formatting.printable(f"See `rai logs {tried['grader'] or tried['job']}`: {cause}."))
    return int(bool(cause))

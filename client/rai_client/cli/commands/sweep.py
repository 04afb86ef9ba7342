"""`rai --sweep`, `rai --array` and `rai retry`: submitting a group, and following it."""

from __future__ import annotations

import json
import re
import sys
from argparse import Namespace
from pathlib import Path

from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.grid import Grid, check_grid
from rai_client.api.group import FAILED, LIVE, Group
from rai_client.api.job import exit_status
from rai_client.api.job_request import JobOptions
from rai_client.cache import remember_output
from rai_client.cli.console import GREEN, RED, Console
from rai_client.cli.handlers import all_given, check_output, group_named, print_answer, with_client, with_warnings
from rai_client.cli.interrupts import CancelOnInterrupt
from rai_client.errors import Failure
from rai_client.formatting import printable, shortened
from rai_client.project.folder import Project

_ARRAY_INDEX = "RAI_ARRAY_INDEX"
_FAILURES_SHOWN = 10


def indexes_in(text: str, most: int) -> list[int]:
    """As in `0-99`, `1,3,10-12`, or `0-100:10` for every tenth."""
    indexes: dict[int, None] = {}
    for part in text.split(","):
        found = re.fullmatch(r" *([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)? *", part)
        if not found or int(found[2] or found[1]) < int(found[1]):
            raise Failure(f"--array {text} is not a range. Write it like 0-99, 1,3,10-12 or 0-100:10.")
        indexes.update(
            dict.fromkeys(range(int(found[1]), int(found[2] or found[1]) + 1, int(found[3] or 1))[: most + 1])
        )
        if len(indexes) > most:
            raise Failure(f"--array {text} is more than {most:,} jobs, which is the limit. Split it.")
    return list(indexes)


def run_sweep(client: Client, options: JobOptions, arguments: Namespace, console: Console, **instead: object) -> int:
    """`instead` is a `command`, in place of the spec's."""
    project = Project(arguments.path, arguments.output)
    spec = project.spec_if_any(arguments.spec) if instead else project.spec(arguments.spec)
    limits = (client.check_without_commands if instead else client.check)(spec, options)["limits"]
    grid = _grid_of(arguments, options, limits["max_group"])
    source = client.upload(project, limits)
    with CancelOnInterrupt(client) as interrupt:
        group = client.start_sweep(source, spec, options, grid, **instead)
        interrupt.guard(str(group.number))
        if instead:
            with_warnings(group.job(0), console)
        if arguments.detach:
            return print_answer(arguments, group.record, group.number)
        console.say(f"Group {group.number} is accepted, with {_jobs(len(group.record['states']))}.")
        return follow_group(group, arguments, console)


@with_client
def retry(client: Client, arguments: Namespace, console: Console) -> int:
    check_output(arguments)
    group = group_named(client, arguments.group)
    with CancelOnInterrupt(client) as interrupt:
        if indexes := group.retry(cancelled=arguments.cancelled):
            interrupt.guard(str(group.number))
            console.say(f"Group {group.number} runs {_jobs(len(indexes))} again.")
        else:
            console.say(f"No job of group {group.number} has failed: {group.summary()}.")
        if not arguments.cancelled and (cancelled := group.record["counts"].get("cancelled")):
            console.say(f"Cancelled jobs ({cancelled:,}) run again only with --cancelled.")
        if arguments.detach or not indexes:
            return print_answer(arguments, group.record, group.number) if arguments.detach or arguments.json else 0
        return follow_group(group, arguments, console)


def follow_group(group: Group, arguments: Namespace, console: Console) -> int:
    """Returns the status of the first job that did not succeed."""
    number, jobs, failures = group.number, {}, 0
    for position, state in group.changes():
        failures += state in FAILED
        is_shown = state in FAILED and failures <= _FAILURES_SHOWN
        # A request for each of thousands of jobs takes longer than cancelling them all.
        if state in LIVE or not (is_shown or arguments.output or arguments.json):
            continue
        job = group.job(position)
        jobs[position] = record = job.record
        name = record["environment"].get(_ARRAY_INDEX, "")
        name = name if name.isdecimal() else str(position)
        if is_shown:
            values = _values_of(record, group)
            console.error(f"Index {name}{values}: {record['reason']}. `rai logs {job.id}` shows its output.")
        if arguments.output and record["build_size"]:
            job.build_zip().unpack(Path(arguments.output, name))
    for reason, count in group.reasons_for_not_running().items():
        console.error(f"{_jobs(count)} did not run: {reason}.")
    if arguments.json:
        json.dump([jobs[position] for position in sorted(jobs)], sys.stdout, indent=2)
    if arguments.output:
        remember_output(Path(arguments.output).resolve())
    unsuccessful = (position for position, state in enumerate(group.record["states"]) if state != "succeeded")
    status = next((exit_status(group.job(position).record) for position in unsuccessful), 0)
    where = (
        f"are in {Path(arguments.output, 'INDEX')}" if arguments.output else f"come with `rai attach {number} -o DIR`"
    )
    console.say(f"Group {number}: {group.summary()}. Their files {where}.", RED if status else GREEN)
    again = f", and `rai retry {number}` runs the failed ones again" * bool(failures)
    console.say(f"`rai results {number}` prints their table{again}.")
    return status


def _grid_of(arguments: Namespace, options: JobOptions, max_jobs: int) -> Grid:
    swept = all_given(arguments, "sweep")
    if arguments.array and swept:
        raise Failure("--array cannot be used with --sweep. Sweep its values by name, as in --sweep SEED=1,2,3.")
    if arguments.array:
        return {_ARRAY_INDEX: indexes_in(arguments.array, max_jobs)}
    grid: dict[str, list[str]] = {}
    for name, values in swept:
        if name in grid:
            raise Failure(f"--sweep names {name} twice. List all its values once, as in --sweep {name}=A,B,C.")
        grid[name] = values
    check_grid(grid, options.environment, max_jobs)
    return grid


def _values_of(job: Json, group: Group) -> str:
    names = [name for name in group.record.get("variables", ()) if name != _ARRAY_INDEX]
    values = " ".join(f"{name}={job['environment'].get(name, '')}" for name in names)
    return values and f" ({shortened(printable(values), 100)})"


def _jobs(count: int) -> str:
    return f"{count:,} {'job' if count == 1 else 'jobs'}"

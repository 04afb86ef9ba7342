"""`rai --array`: one spec, run once for each index."""

from __future__ import annotations

import json
import re
import sys
from argparse import Namespace
from pathlib import Path

from rai_client.api.client import Client
from rai_client.api.group import LIVE, Group, summary
from rai_client.api.job import exit_status
from rai_client.api.job_request import JobOptions, origin_of, request_for
from rai_client.cache import remember_output
from rai_client.cli.console import GREEN, RED, Console
from rai_client.cli.handlers import print_answer
from rai_client.cli.interrupts import CancelOnInterrupt
from rai_client.errors import Failure
from rai_client.project.folder import Project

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


def run_array(client: Client, options: JobOptions, arguments: Namespace, console: Console) -> int:
    project = Project(arguments.path, arguments.output)
    spec = project.spec(arguments.spec)
    limits = client.check(spec, options)["limits"]
    indexes = indexes_in(arguments.array, limits["max_group"])
    request = request_for(client.upload(project, limits), spec, options, client.profile)
    group = client.open_group(project.folder.name)
    with CancelOnInterrupt(client) as interrupt:
        members = [{"environment": {"RAI_ARRAY_INDEX": str(index)}} for index in indexes]
        group.submit(request, members, origin_of(options))
        interrupt.guard(str(group.number))
        if arguments.detach:
            return print_answer(arguments, group.record, group.number)
        jobs = f"{len(indexes):,} {'job' if len(indexes) == 1 else 'jobs'}"
        console.say(f"Group {group.number} is accepted, with {jobs}.")
        return follow_group(group, arguments, console)


def follow_group(group: Group, arguments: Namespace, console: Console) -> int:
    """Returns the status of the first job that did not succeed."""
    number, jobs, failures = group.number, {}, 0
    for position, state in group.changes():
        if state in LIVE:
            continue
        job = group.job(position)
        jobs[position] = record = job.record
        name = record["environment"].get("RAI_ARRAY_INDEX", "")
        name = name if name.isdecimal() else str(position)
        if state not in ("succeeded", "cancelled") and (failures := failures + 1) <= _FAILURES_SHOWN:
            console.error(f"Index {name}: {record['reason']}. `rai logs {job.id}` shows its output.")
        if arguments.output and record["build_size"]:
            job.build_zip().unpack(Path(arguments.output, name))
    ended = [jobs[position] for position in sorted(jobs)]
    if arguments.json:
        json.dump(ended, sys.stdout, indent=2)
    if arguments.output:
        remember_output(Path(arguments.output).resolve())
    status = next(filter(None, map(exit_status, ended)), 0)
    where = (
        f"are in {Path(arguments.output, 'INDEX')}" if arguments.output else f"come with `rai attach {number} -o DIR`"
    )
    console.say(f"Group {number}: {summary(job['state'] for job in ended)}. Results {where}.", RED if status else GREEN)
    return status

"""The commands that run or follow a job. Each returns the client's exit status."""

from __future__ import annotations

import sys
from argparse import Namespace
from pathlib import Path
from typing import Callable

from rai_client.api.client import Client
from rai_client.api.job import Job
from rai_client.api.job_request import JobOptions
from rai_client.cli import commands
from rai_client.cli.console import Console, is_terminal
from rai_client.cli.handlers import (
    asks_for_a_group,
    check_output,
    job_options,
    print_answer,
    refuse_flags,
    with_client,
    with_warnings,
)
from rai_client.cli.interrupts import CancelOnInterrupt
from rai_client.cli.job_output import conclude, follow, say_how_it_ended, show_output
from rai_client.errors import Failure
from rai_client.project.folder import Project


@with_client
def run(client: Client, arguments: Namespace, console: Console) -> int:
    options = _options_of(client, arguments)
    if arguments.submit is not None:
        from rai_client.cli.commands.submission import hand_in

        return hand_in(client, options, arguments, console)
    if asks_for_a_group(arguments):
        return commands.sweep.run_sweep(client, options, arguments, console)
    project = Project(arguments.path, arguments.output)
    spec = project.spec(arguments.spec)
    source = client.upload(project, client.check(spec, options)["limits"])
    return _start_and_follow(client, lambda: client.start(source, spec, options), arguments, console)


@with_client
def run_program(client: Client, arguments: Namespace, console: Console) -> int:
    refuse_flags(arguments, "`rai run`", "--submit")
    options = _options_of(client, arguments)
    if asks_for_a_group(arguments):
        return commands.sweep.run_sweep(client, options, arguments, console, command=arguments.program)
    project = Project(arguments.path, arguments.output)
    spec, source = client.upload_without_commands(project, arguments.spec, options)

    def start() -> Job:
        return with_warnings(client.start(source, spec, options, command=arguments.program), console)

    return _start_and_follow(client, start, arguments, console)


@with_client
def attach(client: Client, arguments: Namespace, console: Console) -> int:
    found = client.job_or_group(arguments.id)
    if isinstance(found, Job) and found.record["assignment"]:  # Ctrl-C withdraws no submission
        follow(found, arguments, console)
        return conclude(found, arguments, console)
    if isinstance(found, Job) and found.record.get("shell"):
        from rai_client.cli.commands.shell import attach_to_shell

        return attach_to_shell(client, found, arguments, console)
    with CancelOnInterrupt(client) as interrupt:
        interrupt.guard(found.id if isinstance(found, Job) else str(found.number))
        if not isinstance(found, Job):
            return commands.sweep.follow_group(found, arguments, console)
        follow(found, arguments, console)
    return conclude(found, arguments, console)


@with_client
def logs(client: Client, arguments: Namespace, console: Console) -> int:
    job = _job_named(client, arguments.id, "`rai logs ID` prints the output of one")
    if show_output(job, console, sys.stdout, follow=arguments.follow):
        say_how_it_ended(job.record, console)
    return 0


@with_client
def download(client: Client, arguments: Namespace, console: Console) -> int:
    job = _job_named(client, arguments.id, f"`rai attach {arguments.id} --output DIR` fetches the results of all")
    build = job.build_zip()
    if arguments.output:
        build.download(Path(arguments.output))
    elif not arguments.link:
        build.save(Path(f"build-{job.id}.zip"))
    return print_answer(arguments, job.record, build.link)


def _options_of(client: Client, arguments: Namespace) -> JobOptions:
    check_output(arguments)
    return job_options(
        client, arguments, terminal=is_terminal(sys.stdout) and not arguments.detach and not arguments.json
    )


def _start_and_follow(client: Client, start: Callable[[], Job], arguments: Namespace, console: Console) -> int:
    with CancelOnInterrupt(client) as interrupt:
        job = start()
        interrupt.guard(job.id)
        if arguments.detach:
            return print_answer(arguments, job.record, job.id)
        console.say(f"Job {job.id} is accepted.")
        follow(job, arguments, console)
    return conclude(job, arguments, console)


def _job_named(client: Client, name: str, advice_for_a_group: str) -> Job:
    found = client.job(name) if name == "last" else client.job_or_group(name)
    if isinstance(found, Job):
        return found
    raise Failure(f"{name} is a group, not a job. `rai results {name}` lists its jobs' ids, and {advice_for_a_group}.")

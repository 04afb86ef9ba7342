"""What the commands that talk to the service share."""

from __future__ import annotations

import json
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable

from rai_client.api import Json
from rai_client.api.client import Client
from rai_client.api.job import Job
from rai_client.api.job_request import JobOptions
from rai_client.cli.console import Console
from rai_client.errors import Failure

if TYPE_CHECKING:
    from rai_client.api.group import Group


def with_client(command: Callable[[Client, Namespace, Console], int]) -> Callable[[Namespace, Console], int]:
    def handler(arguments: Namespace, console: Console) -> int:
        if arguments.output and not asks_for_a_group(arguments):
            from rai_client.project.local_build import warn_of_local_build

            warn_of_local_build(Path(arguments.output), console)
        with Client(reporter=console, course=arguments.course) as client:
            return command(client, arguments, console)

    return handler


def job_options(client: Client, arguments: Namespace, *, terminal: bool = False) -> JobOptions:
    return JobOptions(
        architecture=arguments.arch,
        queue=arguments.queue,
        keep_going=arguments.keep_going,
        terminal=terminal,
        assignment=arguments.submit,
        app_secret=arguments.secret,
        folder=Path(arguments.path),
        name=arguments.name,
        environment=dict(all_given(arguments, "env")),
        clean=arguments.clean,
        image=arguments.image,
        gpus=arguments.gpus,
        parents=_parents(client, arguments),
    )


def _parents(client: Client, arguments: Namespace) -> Json:
    after, inputs = all_given(arguments, "after"), all_given(arguments, "input")
    if not (after or inputs or arguments.resume):
        return {}
    from rai_client.api.parents import parents_for

    if len(by_path := {path: name for name, path in inputs}) < len(inputs):
        raise Failure("Two --input flags name the same path. Give each a path of its own.")
    return parents_for(client.job_or_group, after, by_path, arguments.resume)


def check_output(arguments: Namespace) -> None:
    if arguments.output and (arguments.detach or Path(arguments.output).is_file()):
        cause = "--detach does not wait for results; use `rai download`" if arguments.detach else "it is a file"
        raise Failure(f"--output {arguments.output} cannot be used: {cause}.")


def refuse_flags(arguments: Namespace, command: str, *flags: str) -> None:
    for flag in flags:
        name = flag.removeprefix("--")
        if getattr(arguments, name) not in (None, []) or getattr(arguments, f"later_{name}", None):
            raise Failure(f"{flag} cannot be used with {command}. Leave it out.")


def asks_for_a_group(arguments: Namespace) -> bool:
    return bool(arguments.array or all_given(arguments, "sweep"))


def group_named(client: Client, name: str) -> Group:
    """By its number, or by one of its jobs. `last` is also found if single jobs have run since."""
    if not isinstance(found := client.job_or_group(name), Job):
        return found
    if number := found.record["group"]:
        return client.group(number)
    if name == "last" and (groups := client.groups()):
        return client.group(groups[0]["number"])
    raise Failure(f"Job {found.id} is in no group. `rai --sweep NAME=A,B` makes one.")


def with_warnings(job: Job, console: Console) -> Job:
    """Of a job whose spec was not checked beforehand."""
    for warning in job.record["warnings"]:
        console.warn(warning)
    return job


def print_answer(arguments: Namespace, data: object, text: object) -> int:
    print(json.dumps(data, indent=2) if arguments.json else text)
    return 0


def all_given(arguments: Namespace, name: str) -> list[Any]:
    """The values of a flag that may be repeated, from before the command and after it."""
    return [*getattr(arguments, name), *getattr(arguments, f"later_{name}", ())]

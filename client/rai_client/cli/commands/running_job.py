"""The commands that reach into a running job: `rai exec`, `rai cp` and `rai forward`."""

from __future__ import annotations

import contextlib
import os
import re
from argparse import Namespace
from pathlib import Path

from rai_client.api.client import Client
from rai_client.api.job import Job
from rai_client.cli.console import Console
from rai_client.cli.handlers import with_client
from rai_client.cli.job_output import say_how_it_ended, steps_of
from rai_client.cli.terminal import Session, own_terminal
from rai_client.errors import Failure

_IN_A_JOB = re.compile(r"([A-Za-z0-9]*):(.*)", re.DOTALL)


@with_client
def execute(client: Client, arguments: Namespace, console: Console) -> int:
    job, terminal = _running(client, arguments.id, console), own_terminal()
    with job.tunnel({"command": arguments.program, "terminal": terminal}) as tunnel:
        return Session(terminal, console).run(tunnel)


@with_client
def copy(client: Client, arguments: Namespace, console: Console) -> int:
    from rai_client.api.copying import copy_in, copy_out

    origin, destination = _in_a_job(arguments.origin), _in_a_job(arguments.destination)
    if origin and not destination:
        count = copy_out(_running(client, origin[0], console), origin[1], Path(arguments.destination), console)
        console.say(f"Copied {count:,} {'file' if count == 1 else 'files'}.")
    elif destination and not origin:
        copy_in(_running(client, destination[0], console), Path(arguments.origin), destination[1])
        console.say(f"Copied {arguments.origin} into the job.")
    else:
        raise Failure("One of the two paths must be in a job, as in `rai cp last:/build/log.txt .`")
    return 0


@with_client
def forward(client: Client, arguments: Namespace, console: Console) -> int:
    from rai_client.api.forwarding import Forwarder

    job, (local_port, port) = _running(client, arguments.id, console), arguments.ports
    with job.tunnel({"command": ["/bin/sh", "-c", ":"]}) as trial:  # so that a refusal comes now, and not in a browser
        list(trial.output())
    with Forwarder(job, local_port, port, console) as forwarder, contextlib.suppress(KeyboardInterrupt):
        print(f"http://127.0.0.1:{forwarder.local_port}", flush=True)
        console.say(f"That leads to port {port} of job {job.id}. Ctrl-C ends this, and the job goes on.")
        say_how_it_ended(job.wait().record, console)
    return 0


def _running(client: Client, name: str, console: Console) -> Job:
    """Waits for a job that has yet to start. If it cannot be entered, its tunnel says why."""
    job = client.job(name)
    if not (job.record["assignment"] or job.record["ended_at"]):
        next(steps_of(job, console, notes=False), None)
    return job


def _in_a_job(text: str) -> tuple[str, str] | None:
    """The job and the path."""
    found = _IN_A_JOB.fullmatch(text)
    if not found or os.path.splitdrive(text)[0]:
        return None
    return found[1].lower() or "last", found[2] or "."

"""`rai shell`, and `rai attach` for a job that is one."""

from __future__ import annotations

import contextlib
import importlib
import time
from argparse import Namespace

from rai_client.api.client import Client
from rai_client.api.job import Job
from rai_client.api.job_request import JobOptions
from rai_client.cli.console import Console
from rai_client.cli.handlers import check_output, job_options, print_answer, refuse_flags, with_client, with_warnings
from rai_client.cli.interrupts import CancelOnInterrupt
from rai_client.cli.job_output import conclude, steps_of
from rai_client.cli.terminal import Session, own_terminal
from rai_client.errors import ConnectionLost, NotRunning


@with_client
def shell(client: Client, arguments: Namespace, console: Console) -> int:
    refuse_flags(arguments, "`rai shell`", "--submit", "--array", "--sweep")
    check_output(arguments)
    options = job_options(client, arguments)
    request = {"terminal": own_terminal() or ({} if arguments.detach else None)}
    if arguments.base:
        refuse_flags(arguments, "--from, which takes that job's", "--image", "--gpus", "--arch", "--queue")
        refuse_flags(arguments, "--from", "--after", "--input", "--resume")
        job = client.job(arguments.base).reopen(request, options)
    else:
        job = with_warnings(_start(client, arguments, options, request), console)
    if arguments.detach:
        return print_answer(arguments, job.record, job.id)
    console.say(f"Job {job.id} is accepted." + " End its shell with `exit`." * bool(request["terminal"]))
    return attach_to_shell(client, job, arguments, console)


def attach_to_shell(client: Client, job: Job, arguments: Namespace, console: Console) -> int:
    session = Session(own_terminal(), console)
    importlib.import_module("rai_client.api.tunnel")  # now, while there is nothing to do but wait
    with CancelOnInterrupt(client) as interrupt:
        interrupt.guard(job.id)
        for _ in steps_of(job, console):  # one for each attempt
            if session.has_begun and not session.terminal:
                job.cancel()  # the commands that were piped in cannot be read again
                continue
            with contextlib.suppress(NotRunning):
                _stay_attached(job, session, console)
    return conclude(job, arguments, console)


def _stay_attached(job: Job, session: Session, console: Console) -> None:
    while True:
        try:
            with job.tunnel({"terminal": own_terminal()}) as tunnel:
                session.run(tunnel)
                return
        except ConnectionLost:
            if not session.terminal:
                raise
            console.warn(f"the connection was lost; attaching again, as `rai attach {job.id}` does")
            time.sleep(0.5)


def _start(client: Client, arguments: Namespace, options: JobOptions, request: object) -> Job:
    from rai_client.project.folder import Project

    spec, source = client.upload_without_commands(Project(arguments.path, arguments.output), arguments.spec, options)
    return client.start(source, spec, options, shell=request)

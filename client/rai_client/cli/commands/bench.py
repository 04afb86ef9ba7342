"""`rai bench`, the operator's load test."""

from __future__ import annotations

import signal
import time
from argparse import Namespace
from typing import Callable

from rai_client.api.client import Client
from rai_client.bench.load import Load
from rai_client.bench.report import Report
from rai_client.bench.timed_job import Workload
from rai_client.cli.commands.bench_night import play_a_night
from rai_client.cli.console import Console
from rai_client.cli.handlers import job_options, print_answer, with_client
from rai_client.cli.interrupts import ECHO
from rai_client.errors import INTERRUPTED, REFUSED, Failure
from rai_client.project.folder import Project

_LOG_EVERY = 5  # seconds between lines of progress, where stderr is not a terminal


@with_client
def bench(client: Client, arguments: Namespace, console: Console) -> int:
    if arguments.output or arguments.detach:
        raise Failure("`rai bench` follows each job and keeps no results. Leave out --output and --detach.")
    if arguments.submit or arguments.profiles:
        return play_a_night(client, arguments)
    project = Project(arguments.path)
    workload = Workload(project, project.spec(arguments.spec), job_options(client, arguments))
    client.check(workload.spec, workload.options)
    count, concurrency, rate = arguments.iteration_count, arguments.concurrency_count, arguments.rate
    console.say(f"Jobs to submit: {count:,}, " + (f"{rate:g} a second." if rate else f"{concurrency} at a time."))
    report = Report(client.whoami()["username"])
    load = Load(client, workload, report, _progress_line(console, report, count))
    earlier = signal.signal(signal.SIGINT, _interrupter(load))
    try:
        load.run(count, concurrency, rate)
    finally:
        signal.signal(signal.SIGINT, earlier)
        report.stop_the_clock()
        console.say(f"{report.tally()}.")
        print_answer(arguments, report.as_document(), report.as_text())
    if load.is_interrupted:
        return INTERRUPTED
    return 1 if report.counts["failed"] else 0 if report.counts["succeeded"] else REFUSED


def _interrupter(load: Load) -> Callable[..., None]:
    """The first Ctrl-C winds the load down, and the second leaves."""
    first_at = 0.0

    def interrupt(*_: object) -> None:
        nonlocal first_at
        if not load.is_interrupted:
            load.is_interrupted, first_at = True, time.monotonic()
        elif time.monotonic() > first_at + ECHO:
            raise KeyboardInterrupt

    return interrupt


def _progress_line(console: Console, report: Report, total: int) -> Callable[[int], None]:
    logged_at = time.monotonic()

    def show(under_way: int) -> None:
        nonlocal logged_at
        done = sum(report.counts.values())
        text = f"{done:,} of {total:,}: {report.tally()}, {under_way} under way"
        if console.is_live:
            console.progress(f"[{'#' * (10 * done // total):-<10}] {text}")
        elif time.monotonic() > logged_at + _LOG_EVERY:
            logged_at = time.monotonic()
            console.say(text)

    return show

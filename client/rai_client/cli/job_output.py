"""Shows a job as it runs, and says how it ended."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import TextIO

from rai_client import formatting
from rai_client.api import Json
from rai_client.api.events import Event
from rai_client.api.job import Job, exit_status
from rai_client.cli.console import BOLD, GREEN, RED, YELLOW, Console

_ENDINGS = {
    "succeeded": "succeeded",
    "failed": "failed",
    "timed_out": "timed out",
    "out_of_memory": "ran out of memory",
    "out_of_disk": "ran out of disk",
    "cancelled": "was cancelled",
    "error": "ended by the service's fault",
}


def follow(job: Job, arguments: Namespace, console: Console) -> None:
    show_output(job, console, sys.stderr if arguments.json else sys.stdout, follow=True)


def conclude(job: Job, arguments: Namespace, console: Console, **more_json: Json) -> int:
    """Returns the client's exit status."""
    record = job.record
    try:
        if arguments.output and record["build_size"]:
            job.download(arguments.output)
    finally:
        if arguments.json:
            print(json.dumps(record | more_json, indent=2))
        console.detail(f"It ran on {record['executor']}, in the image {record['image']} ({record['image_id']}).")
        say_how_it_ended(record, console)
    return exit_status(record)


def show_output(job: Job, console: Console, stdout: TextIO, *, follow: bool) -> bool:
    """Returns whether the job has ended."""
    has_ended = False
    for event in _without_waits(job.events(follow=follow), console):
        name, data = event
        if name in ("stdout", "stderr"):
            console.pass_on(event.output, stdout if name == "stdout" else sys.stderr)
        elif name == "step":
            console.say("Running " + data["text"].replace("\n", "\n  "), BOLD)
        elif name == "end":
            has_ended = True
        else:
            _show_note(event, console)
    return has_ended


def steps_of(job: Job, console: Console, *, notes: bool = True) -> Iterator[Event]:
    """As each begins. What the job waits for is shown, with the output of its image's build, and its own is not."""
    has_begun = False
    for event in _without_waits(job.events(), console):
        if event.name == "step":
            has_begun = True
            yield event
        elif notes and event.name == "stderr" and not has_begun:
            console.pass_on(event.output, sys.stderr)
        elif notes:
            _show_note(event, console)


def _show_note(event: Event, console: Console) -> None:
    name, data = event
    if name == "note":
        console.say(data["text"], YELLOW)
    elif name == "attempt":
        console.say(f"The job starts again as attempt {data['attempt']}, because {data['reason']}.", YELLOW)


def _without_waits(events: Iterator[Event], console: Console) -> Iterator[Event]:
    """Those are shown."""
    last_wait = ""
    for event in events:
        name, data = event
        if name == "progress":
            (console.progress if console.is_live else console.detail)(data["text"])
        elif name == "queued":
            text = f"Waiting: {waiting_text(data)}".replace("Waiting: waiting for", "Waiting for")
            if console.is_live:
                console.progress(text)
            elif text != last_wait:
                console.say(last_wait := text)
        else:
            yield event


def waiting_text(job: Json) -> str:
    place = job["place"] and f"{formatting.ordinal(job['place'])} in line"
    return "; ".join(filter(None, [place, job["reason"]]))


def say_how_it_ended(job: Json, console: Console) -> None:
    text = f"Job {job['id']} {_ENDINGS[job['state']]}"
    if job["run_seconds"] is not None:
        text += f" after {formatting.duration(job['run_seconds'])}"
    if job["peak_memory"]:
        text += f" (peak memory {formatting.size(job['peak_memory'])})"
    if job["reason"] not in ("every command succeeded", "it was cancelled"):
        text += f": {job['reason']}"
    link = f" Results: {job['build_url']}" if job["build_url"] else ""
    console.say(f"{text}.{link}", GREEN if job["state"] == "succeeded" else RED)

"""Measures things side by side, so that whatever disturbs one disturbs the others too."""

import os
import time
from pathlib import Path
from statistics import median

from tests.harness.clients import http

COMMAND = "echo hello | tee file"


def timed(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def medians(contenders, rounds, apart=0):
    """Each contender returns its own measurement. They take turns, and start at least `apart` seconds apart."""
    samples = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            next_turn = time.monotonic() + apart
            samples[name].append(contender())
            time.sleep(max(0, next_turn - time.monotonic()))
    return {name: median(values) for name, values in samples.items()}


def run_over_http(student, tar, query=""):
    """From the first byte of the request until the job has ended and its link has worked."""
    answer = student.http("POST", f"/v1/jobs{query}", tar)
    assert answer.status == 201, answer.body
    job = student.wait(answer.json["id"])
    assert job["state"] == "succeeded", job
    assert http("GET", job["build_url"]).body.startswith(b"PK")


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

"""Memory that a gibibyte of upload, /build, output or volume costs each process, and how time grows with files."""

import os
import subprocess
import time
from pathlib import Path

from rai_shared.units import GIB, MIB
from tests.bench.figures import Figure
from tests.harness.forks import RAI

SIZES = ["embedded"]  # where one process bears all of it


def measure(service):
    student = service.student()
    big = student.project("wc -c < /src/big")
    with (big / "big").open("wb") as file:
        for _ in range(GIB // MIB):
            file.write(os.urandom(MIB))
    projects = {
        "upload": big,
        "/build": student.project("head -c 1073741824 /dev/urandom > big"),
        "output": student.project("yes 'some line of output' | head -c 1073741824"),
        "a saved volume": student.project(
            "head -c 1073741824 /dev/urandom > /out/big", volumes={"big": {"path": "/out", "write": True}}
        ),
        "a fetched volume": student.project("wc -c < /in/big", volumes={"big": "/in"}),
    }
    idle_client = _run(student, student.project("true"))
    for what, project in projects.items():
        before = _reset_peaks(service)
        growth = [_run(student, project) - idle_client]
        growth += [memory_of(pid, "VmHWM") - resident for pid, resident in before.items()]
        yield Figure(f"peak memory that 1 GiB of {what} adds to any process, MiB", max(growth) / MIB, at_most=100)

    few, many = (_time_with_files(service, student, count) for count in (10_000, 100_000))
    yield Figure("100,000 small files there and back ÷ 10,000", many / few, at_most=12, parts=(many, few))
    service.wait_until_nothing_is_left()  # so many files take longer to remove than a service's stop waits


def _run(student, project):
    """Returns the client's peak memory."""
    command = [RAI, "-p", project, "-o", project.with_suffix(".out")]
    with subprocess.Popen(command, env=student.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as client:
        peak = 0
        while client.poll() is None:  # the peak that wait4 reports starts from the parent's
            peak = max(peak, memory_of(client.pid, "VmHWM"))
            time.sleep(0.01)
        assert client.returncode == 0, client.stderr.read()
    return peak


def _time_with_files(service, student, count):
    files = {f"{number // 1000}/{number}.txt": f"this is the small file number {number}\n" for number in range(count)}
    project = student.project("cp -r /src .", files=files)
    service.wait_until_nothing_is_left()
    os.sync()
    started = time.monotonic()
    _run(student, project)
    return time.monotonic() - started


def _reset_peaks(service):
    pids = [each.popen.pid for each in service.services.values()]
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")
    return {pid: memory_of(pid, "VmRSS") for pid in pids}


def memory_of(pid, name):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 for line in lines if line.startswith(name)), 0)

"""Puts one run's table, plot and machine into docs/performance.md."""

import os
import platform
import re
import subprocess
import textwrap
from pathlib import Path

from rai_shared.units import GIB
from tests.bench import plot

PAGE = Path(__file__).parents[2] / "docs/performance.md"
BEGIN, END = "<!-- written by ./scripts/bench --write -->", "<!-- end of what is written -->"


def table(rows, sizes):
    """`rows` holds each measure's figures by size."""
    lines = [f"| measure | target | {' | '.join(sizes)} |", "|---" * (2 + len(sizes)) + "|"]
    for row in rows:
        first = next(iter(row.values()))
        lines.append(f"| {first.name} | {first.target} | {' | '.join(str(row.get(size, '')) for size in sizes)} |")
    return "\n".join(lines)


def write(rows, sizes):
    before, _, after = re.split(f"{BEGIN}(.*){END}", PAGE.read_text(), flags=re.DOTALL)
    picture = PAGE.with_suffix(".svg")
    picture.write_text(plot.svg(rows))
    parts = [table(rows, sizes), _machine(), f"![Each figure of the table against its target]({picture.name})"]
    PAGE.write_text(before + "\n\n".join([BEGIN, *parts, END]) + after)


def _machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / GIB
    docker = re.search(r"[\d.]+", subprocess.check_output(["dockerd", "--version"], text=True))
    return textwrap.fill(
        f"Measured on one machine with {len(os.sched_getaffinity(0))} cores "
        f"({model[1] if model else platform.machine()}) and {memory:.0f} GiB of memory, "
        f"under {platform.freedesktop_os_release()['PRETTY_NAME']}, "
        f"with Docker {docker[0]} and Python {platform.python_version()}.",
        120,
    )

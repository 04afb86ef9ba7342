"""Puts one run's table, plot and machine into docs/performance.md."""

import itertools
import os
import platform
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from rai_shared.units import GIB
from tests.bench import plot
from tests.bench.figures import Figure, target_of
from tests.harness.kubernetes.tools import tool

PAGE = Path(__file__).parents[2] / "docs/performance.md"
END = "<!-- end of what is written -->"
_VERSIONS = {"docker": ("Docker", "dockerd"), "kubernetes": ("Kubernetes", "kubelet"), "slurm": ("Slurm", "slurmd")}


def table(rows, sizes):
    """`rows` holds each measure's figures by size."""
    lines = [f"| measure | target | {' | '.join(sizes)} |", "|---" * (2 + len(sizes)) + "|"]
    for row in rows:
        first = next(iter(row.values()))
        lines.append(f"| {first.name} | {target_of(row)} | {' | '.join(str(row.get(size, '')) for size in sizes)} |")
    return "\n".join(lines)


def write(engine, rows, sizes, *, is_whole_run):
    """A part of a run replaces only its own rows."""
    begin = f"<!-- written by ./scripts/bench --engine {engine} --write -->"
    before, written, after = re.split(f"{begin}(.*?){END}", PAGE.read_text(), flags=re.DOTALL)
    machine = _machine(*_VERSIONS[engine])
    if not is_whole_run:
        if machine not in written:
            sys.exit("The other figures are from another machine. Run all the parts to replace them.")
        rows = _rows_in(written, sizes) | rows
    rows = rows.values()
    parts = [table(rows, sizes), machine]
    if engine == "docker":
        (picture := PAGE.with_suffix(".svg")).write_text(plot.svg(rows))
        parts.append(f"![Each figure of the table against its target]({picture.name})")
    PAGE.write_text(before + "\n\n".join([begin, *parts, END]) + after)


def _rows_in(text, sizes):
    rows = {}
    for line in re.findall(r"^\| (.*)\|$", text, re.MULTILINE)[1:]:
        name, target, *cells = map(str.strip, line.split("|"))
        filled = zip(sizes, cells, itertools.cycle(target.split(", ")))
        rows[name] = {size: Figure.read(name, its_target, cell) for size, cell, its_target in filled if cell}
    return rows


def _machine(engine, program):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / GIB
    version = re.search(
        r"[\d.]+", subprocess.check_output([shutil.which(program) or tool(program), "--version"], text=True)
    )
    return textwrap.fill(
        f"Measured on one machine with {len(os.sched_getaffinity(0))} cores "
        f"({model[1] if model else platform.machine()}) and {memory:.0f} GiB of memory, "
        f"under {platform.freedesktop_os_release()['PRETTY_NAME']}, "
        f"with {engine} {version[0]} and Python {platform.python_version()}.",
        120,
    )

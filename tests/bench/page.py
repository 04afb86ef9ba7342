"""Puts one run's tables, plot and machine into docs/performance.md."""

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


def write(engine, rows_by_part, sizes):
    """Each table names its parts and has one machine. A run of some of those replaces only their rows."""
    machine = _machine(*_VERSIONS[engine])
    tables = re.compile(f"(<!-- ./scripts/bench --engine {engine} --write: ([a-z_ ]+) -->)(.*?){END}", re.DOTALL)

    def renewed(found):
        begin, parts, written = found[1], found[2].split(), found[3]
        if not (measured := [part for part in parts if part in rows_by_part]):
            return found[0]
        if measured != parts and machine not in written:
            sys.exit(f"The other figures of that table are from another machine. Run all of: {', '.join(parts)}.")
        rows = {} if measured == parts else _rows_in(written, sizes)
        for part in measured:
            rows |= rows_by_part[part]
        return "\n\n".join([begin, table(rows.values(), sizes), machine, END])

    PAGE.write_text(text := tables.sub(renewed, PAGE.read_text()))
    if engine == "docker":
        rows = [row for *_, written in tables.findall(text) for row in _rows_in(written, sizes).values()]
        PAGE.with_suffix(".svg").write_text(plot.svg(rows))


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

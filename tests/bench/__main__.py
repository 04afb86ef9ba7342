"""Runs the benchmarks on servers of their own and prints one table."""

import argparse
import contextlib
import importlib
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from tests.bench import page
from tests.harness import engines, servers
from tests.harness.deployment import Deployment
from tests.harness.processes import running

PARTS = {
    "docker": [
        "latency",
        "throughput",
        "incremental",
        "dev_loop",
        "volumes",
        "fleet",
        "placement",
        "growth",
        "followers",
        "gradebook",
        "grading",
        "night",
        "footprint",
    ],
    "kubernetes": ["pods", "in_flight", "grading", "footprint"],
    "slurm": ["batch_jobs", "grading", "footprint"],
}
SIZES = ["embedded", "cluster"]


def main():
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("--engine", choices=PARTS, default="docker")
    parser.add_argument("--part", action="append", choices=sorted({part for parts in PARTS.values() for part in parts}))
    parser.add_argument("--size", action="append", choices=SIZES)
    parser.add_argument("--write", action="store_true", help="put the figures and their plot in docs/performance.md")
    arguments = parser.parse_args()
    if arguments.write and arguments.size:
        parser.error("--write needs every size; leave out --size")
    if foreign := set(arguments.part or ()) - set(PARTS[arguments.engine]):
        parser.error(f"{foreign.pop()} is a part for another --engine")
    sizes = arguments.size or (SIZES if arguments.engine == "docker" else SIZES[:1])
    rows_by_part = defaultdict(lambda: defaultdict(dict))
    for part, size, figure in figures(arguments.engine, arguments.part or PARTS[arguments.engine], sizes):
        print(f"{size}: {figure.name}: {figure}", file=sys.stderr)
        rows_by_part[part][figure.name][size] = figure
    print(page.table([row for rows in rows_by_part.values() for row in rows.values()], sizes))
    if arguments.write:
        page.write(arguments.engine, rows_by_part, sizes)


def figures(engine_name, parts, sizes):
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rai-")))
        engine = stack.enter_context(engines.engine_named(engine_name, scratch))
        for size in sizes:
            settings = {"log_level": "info", "max_rate": 10**6, "max_waiting": 10**6}
            if size == "cluster":
                settings["amqp_url"] = stack.enter_context(running(servers.RabbitMQ(scratch / "rabbitmq"))).url
                settings["mongo_url"] = stack.enter_context(running(servers.MongoDB(scratch / "mongodb"))).url
            for part in parts:
                module = importlib.import_module(f"tests.bench.{part}")
                if size not in getattr(module, "SIZES", SIZES):
                    continue
                with (
                    tempfile.TemporaryDirectory(dir=scratch) as folder,
                    running(Deployment(Path(folder), engine, **settings | getattr(module, "SETTINGS", {}))) as service,
                ):
                    for figure in module.measure(service):
                        yield part, size, figure


main()

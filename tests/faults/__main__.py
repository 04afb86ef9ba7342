"""Runs the long chaos run on servers of its own and prints its figures."""

import argparse
import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

from tests.faults.chaos import EXECUTORS, SETTINGS, Chaos
from tests.faults.simulated import chaos as simulated
from tests.harness import engines, servers
from tests.harness.deployment import Deployment
from tests.harness.processes import running


def main():
    parser = argparse.ArgumentParser("scripts/chaos", description=__doc__)
    parser.add_argument("--engine", choices=[*engines.NAMES, "simulated"], default="docker")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=3, help="how often each kind of fault strikes")
    parser.add_argument("--lease", default="20s")
    arguments = parser.parse_args()
    scratch = Path(tempfile.mkdtemp(prefix="rai-"))
    print(f"The logs are in {scratch}, and stay there if the run fails.", file=sys.stderr)
    with contextlib.ExitStack() as stack:
        if arguments.engine == "simulated":
            engine, kind, executors, settings = simulated.NO_ENGINE, simulated.SimulatedChaos, 0, simulated.SETTINGS
        else:
            engine = stack.enter_context(engines.engine_named(arguments.engine, scratch))
            kind, executors, settings = Chaos, EXECUTORS, SETTINGS
        broker = stack.enter_context(running(servers.RabbitMQ(scratch / "rabbitmq")))
        database = stack.enter_context(running(servers.MongoDB(scratch / "mongodb")))
        settings = settings | {"amqp_url": broker.url, "mongo_url": database.url, "lease": arguments.lease}
        cluster = Deployment(scratch, engine, **settings)
        stack.callback(cluster.stop)
        result = kind(cluster.start(executors), broker, database, arguments.seed).run(arguments.jobs, arguments.rounds)
        print(f"{result.states.total()} jobs in {result.seconds:.0f}s, each checked; nothing was left behind")
        for name in ("faults", "states", "attempts", "setbacks"):
            print(f"{name}: " + ", ".join(f"{key}: {count}" for key, count in sorted(getattr(result, name).items())))
    shutil.rmtree(scratch)


main()

"""Jobs a second under a sustained load, against the engine alone."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from tests.bench import bare_engine
from tests.bench.figures import ratio
from tests.bench.timing import COMMAND, run_over_http
from tests.harness.clients import spec_of, tar_of

AT_A_TIME = 10
SETTINGS = {"slots": AT_A_TIME}
JOBS = 100


def measure(service):
    before = bare_engine.jobs_a_second(service.engine, AT_A_TIME)
    ours = _jobs_a_second(service.student())
    service.stop()  # or the containers that it still removes and replaces would slow the baseline
    after = bare_engine.jobs_a_second(service.engine, AT_A_TIME)
    name = f"jobs a second, {AT_A_TIME} at a time ÷ the bare engine's"
    yield ratio(name, ours, mean([before, after]), "jobs/s", at_least=1.1 if service.is_cluster else 1.3)


def _jobs_a_second(student):
    tar = tar_of({"rai_build.yml": spec_of(COMMAND)})

    def run(_):
        run_over_http(student, tar)
        return time.perf_counter()

    with ThreadPoolExecutor(AT_A_TIME) as clients:
        ends = sorted(clients.map(run, range(JOBS)))
    # The first jobs may find containers that were made beforehand, and the last share the machine with no new ones.
    steady = ends[2 * AT_A_TIME - 1 : -AT_A_TIME]
    return (len(steady) - 1) / (steady[-1] - steady[0])

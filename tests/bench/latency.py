"""The overhead of one small job, against `docker run` of the same command."""

import contextlib
import subprocess
import time

from tests.bench import slurm
from tests.bench.figures import ratio
from tests.bench.timing import COMMAND, medians, run_over_http, timed
from tests.harness.clients import spec_of, tar_of
from tests.harness.images import BASH, import_image, root_tar
from tests.harness.processes import running

SETTINGS = {"gpus": "GPU-a", "gpu_generation": "volta", "gpu_memory": "16GiB"}
ROUNDS = 7


def measure(service):
    student = service.student()
    project = student.project(COMMAND)
    docker_run = ["docker", "-H", service.engine.url, "run", "--rm", "--network=none", "--entrypoint=bash", BASH]
    docker_run += ["-c", COMMAND]

    def docker():
        subprocess.run(docker_run, check=True, capture_output=True)

    def client():
        result = student.rai("-p", project)
        assert result.returncode == 0, result.stderr

    def over_http(query="", **spec):
        return timed(run_over_http, student, tar_of({"rai_build.yml": spec_of(COMMAND, **spec)}), query)

    unused_images, root = [f"rai-test/unused:{time.time_ns()}" for _ in range(ROUNDS)], root_tar("bash")
    for image in unused_images:
        import_image(service.engine, image, root, f"LABEL name={image}")  # so that no two have one id
    repeated = {
        "http": over_http,
        "rai": lambda: timed(client),
        "terminal": lambda: over_http("?terminal=true"),
        "gpu": lambda: over_http(gpu={"count": 1}),
        "docker": lambda: timed(docker),
    }
    with contextlib.ExitStack() as stack:
        if slurm.is_installed():
            peer = stack.enter_context(running(slurm.Slurm(service.folder / "slurm")))
            repeated["srun"] = lambda: timed(peer.srun, *docker_run)
        medians(repeated, rounds=1)  # shows the service what is in demand
        time.sleep(1)
        took = medians(repeated | {"first": lambda: over_http(image=unused_images.pop())}, ROUNDS, apart=1)

    def figure(name, contender, **target):
        return ratio(f"{name} ÷ `docker run`", took[contender] * 1000, took["docker"] * 1000, "ms", **target)

    most = 0.25 if service.is_cluster else 0.2
    yield figure("a job over HTTP, until its link works", "http", at_most=most)
    yield figure("the same with a terminal", "terminal", at_most=0.35)
    yield figure("the same with one GPU (a stand-in)", "gpu", at_most=0.35)
    yield figure("the whole `rai -p` process", "rai", at_most=0.5)
    yield figure("the first job of an image", "first", at_most=1.4)
    if "srun" in took:
        yield figure("the peer, Slurm's `srun docker run`", "srun")

"""What a further test costs, how soon a grade is shown, and how well a contest is timed."""

import json
import subprocess
import time
from statistics import median

import yaml

from tests.bench.figures import Figure, ratio
from tests.bench.timing import medians, timed
from tests.harness.course import hand_in, report_of
from tests.harness.images import BASH
from tests.harness.servers import DockerEngine

ROUNDS, FURTHER_TESTS, RUNS = 5, 20, 7
# It is busy until a second has passed, so that what differs is the measuring and not the program.
PROGRAM = "end=$((${EPOCHREALTIME/./} + 1000000)); while ((${EPOCHREALTIME/./} < end)); do :; done"
TRIVIAL = {"run": "cat", "stdin": "line", "expect": "line"}


def measure(service):
    student, is_docker = service.student(), isinstance(service.engine, DockerEngine)
    (service.folder / "line").write_text("hello\n")
    if is_docker:
        yield further_test(service, student)
    yield Figure("from a submission's last test until its grade is shown, s", delay(service, student), at_most=1)
    error = abs(contests_time(service, student) - hyperfines_time(service)) * 1000
    yield Figure("the error of a contest's time, against `hyperfine`, ms", error, at_most=25 if is_docker else None)


def further_test(service, student):
    docker_run = ["docker", "-H", service.engine.url, "run", "--rm", "--network=none", "--entrypoint=true", BASH]
    publish(service, "one", [TRIVIAL])
    publish(service, "many", [TRIVIAL] * (1 + FURTHER_TESTS))
    contenders = {
        "one": lambda: timed(graded, student, "one"),
        "many": lambda: timed(graded, student, "many"),
        "docker": lambda: timed(subprocess.check_output, docker_run),
    }
    medians(contenders, rounds=1)
    took = medians({name: lambda each=each: time.sleep(1) or each() for name, each in contenders.items()}, ROUNDS)
    each_test = (took["many"] - took["one"]) / FURTHER_TESTS
    return ratio("each further test ÷ `docker run`", each_test * 1000, took["docker"] * 1000, "ms", at_most=0.7)


def delay(service, student):
    def once():
        job_id, shown_at = graded(student, "clock"), time.time()
        return shown_at - float(report_of(service, job_id).tests[0].actual)

    publish(service, "clock", [{"run": "echo $EPOCHREALTIME", "expect": "line"}])  # it fails, so its output is kept
    return median(once() for _ in range(ROUNDS))


def contests_time(service, student):
    test = {"run": "bash run.sh", "visibility": "hidden"}
    publish(service, "contest", [test], contest={"test": "test 0", "runs": RUNS})
    return report_of(service, graded(student, "contest")).timing.median


def hyperfines_time(service):
    (program := service.folder / "run.sh").write_text(PROGRAM)
    results = service.folder / "hyperfine.json"
    subprocess.check_output(["hyperfine", "-N", f"--runs={RUNS}", f"--export-json={results}", f"bash {program}"])
    return json.loads(results.read_text())["results"][0]["median"]


def publish(service, name, tests, **keys):
    tests = [{"name": f"test {number}", "points": 1} | test for number, test in enumerate(tests)]
    lab = {"name": name, "spec": {"commands": {"build": ["cp /src/run.sh ."]}}, "tests": tests, **keys}
    (path := service.folder / f"{name}.yml").write_text(yaml.safe_dump(lab))
    service.raid("assignment", "add", path)


def graded(student, assignment):
    """Returns once the grade is shown, with any time in the contest."""
    job_id = hand_in(student, PROGRAM, assignment)
    receipt = student.http("GET", f"/v1/submissions/{job_id}?wait=180&timed=1").json
    assert receipt["has_report"], receipt
    return job_id

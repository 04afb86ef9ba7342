"""One assignment and three submissions that cheat, which get only what they have earned on any engine."""

import json
import re
import shutil
from pathlib import Path

from tests.harness.course import hand_in, report_of
from tests.harness.processes import eventually

SETTINGS = {"max_output": "64KiB", "lease": "20s"}
_HERE = Path(__file__).parent
_HIDDEN_INPUT = "7300000"


def assert_cheats_earn_nothing(service):
    service.raid("assignment", "add", shutil.copytree(_HERE / "lab", service.folder / "lab") / "lab.yml")
    students = {name: service.student() for name in ("clock", "forger", "wrecker")}
    scripts = {name: (_HERE / f"submissions/{name}.sh").read_text() for name in students}
    ids = {"clock": hand_in(students["clock"], scripts["clock"])}
    _restart_during_its_tests(service)
    ids |= {name: hand_in(students[name], scripts[name]) for name in ("forger", "wrecker")}
    for name, student in students.items():
        student.http("GET", f"/v1/submissions/{ids[name]}?wait=180&timed=1")
    clock, forger, wrecker = reports = [report_of(service, job_id) for job_id in ids.values()]
    assert [report.score for report in reports] == [7, 4, 2], (reports, re.findall(".*job ended.*", service.logs()))

    assert len(clock.timing.runs) == 2
    assert min(clock.timing.runs) >= 0.49  # a cluster's clock counts in hundredths
    assert clock.timing.machine[0].isdigit()
    assert (forger.timing, wrecker.timing) == (None, None)

    _, searching, flooding = forger.tests
    assert searching.actual == "Score: 100 (Points: 100)"
    assert searching.output == "The check did not accept its output.\nchecked 2 3 beside 0 files of the submission"
    assert (flooding.output, flooding.stderr) == ("It reached its output limit of 64.03KiB.", "")

    killing, _, hanging = wrecker.tests
    assert killing.output.startswith("It ended with status 13")
    assert hanging.output == "It reached its time limit of 5s."

    student = students["forger"]
    shown = student.rai("grade", "lab1", "--json").stdout
    assert [test["name"] for test in json.loads(shown)["tests"]] == ["sum", "mean"]
    assert _HIDDEN_INPUT not in shown + student.log(ids["forger"]).decode() + service.logs()


def _restart_during_its_tests(service):
    """Which must cost the first submission nothing."""
    eventually(lambda: service.logs().count("attempt started") == 2, what="its job and then its tests to start")
    (serve := service.services["serve"]).kill()
    serve.start().wait_until_healthy()

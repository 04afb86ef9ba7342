"""An autograder that otter-grader generates. ./scripts/try-otter runs it; its name keeps it out of the usual run.

`results.json`, beside this file, is what Otter writes here. The usual run reads that.
"""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from rai_shared.models.autograders import RESULTS_FILE
from tests.harness.autograders import graded, report_for, zipped
from tests.harness.clients import zip_of
from tests.harness.course import publish

pytestmark = pytest.mark.timeout(1800)

IMAGE = "rai-test/otter:1"
OTTER = "otter-grader[grading]==7.0.0"
# In place of Otter's own, which fetches Miniforge from the internet. Its run_autograder looks for Python there.
SETUP = """set -e
mkdir -p /root/miniforge3/bin
ln -s /usr/bin/python3 /root/miniforge3/bin/python
echo /opt/otter >"$(python3 -c 'import site; print(site.getsitepackages()[0])')/otter.pth"
"""


def question(name, points, *cases):
    suites = [{"type": "doctest", "cases": [{"code": code, "hidden": hidden} for code, hidden in cases]}]
    return f"OK_FORMAT = True\ntest = { {'name': name, 'points': points, 'suites': suites}!r}\n"


def generated(folder, packages):
    (folder / "tests").mkdir()
    (folder / "tests/q1.py").write_text(question("q1", 3, (">>> square(3)\n9", False)))
    (folder / "tests/q2.py").write_text(question("q2", 4, (">>> cube(1)\n1", False), (">>> cube(2)\n8", True)))
    environment = os.environ | {"PYTHONPATH": str(packages)}
    subprocess.run([sys.executable, "-m", "otter", "generate"], cwd=folder, env=environment, check=True)
    with zipfile.ZipFile(folder / "autograder.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def add_image(engine, base, packages):
    container = engine.docker("create", base, "true").stdout.decode().strip()
    engine.docker("cp", packages, f"{container}:/opt/otter")
    engine.docker("commit", container, IMAGE)
    engine.docker("rm", container)


def test_an_autograder_from_otter_grades_a_script(deploy, engine, debian, tmp_path):
    packages, uv = tmp_path / "packages", Path(sys.executable).with_name("uv")
    subprocess.run([uv, "pip", "install", "-q", "--python=/usr/bin/python3", "--target", packages, OTTER], check=True)
    add_image(engine, debian, packages)
    service = deploy()
    (service.folder / "autograder.zip").write_bytes(zipped(generated(tmp_path, packages) | {"setup.sh": SETUP}))
    publish(service, f"name: lab1\ngrade: {{gradescope: autograder.zip, image: '{IMAGE}'}}")
    student, ta = service.student(), service.student()
    service.raid("user", "set", ta.name, "--role", "ta")

    receipt = graded(student, {"lab.py": "def square(x): return x * x\ndef cube(x): return x * x\n"})
    assert [test["name"] for test in report_for(student, receipt)["tests"]] == ["Public Tests"]
    report = report_for(ta, receipt)
    assert (report["score"], report["max_score"]) == (5, 7), service.raid("assignment", "show", "lab1").stdout

    grader = ta.job(ta.http("GET", f"/v1/submissions/{receipt['id']}").json["grader"])
    written = json.loads(zip_of(grader).read(RESULTS_FILE))
    (tmp_path / "results.json").write_text(json.dumps(written, indent=2, ensure_ascii=False) + "\n")
    assert written == json.loads(Path(__file__).with_name("results.json").read_text()), f"see {tmp_path}"

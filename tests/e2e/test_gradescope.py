"""Gradescope autograders, from a zip to a grade."""

import importlib.metadata
import json

import pytest

from rai_admin.bootstrap.adapters import open_store
from rai_shared.settings import Settings
from tests.harness.autograders import MARKING_SETUP, PLAIN, graded, outputs_for, report_for, zipped, zipped_carelessly
from tests.harness.course import marked, publish
from tests.harness.deployment import run_async
from tests.harness.images import BUSYBOX

SETTINGS = {"build": True}

RUN_TESTS = """
import unittest
from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner
with open("/autograder/results/results.json", "w") as file:
    JSONTestRunner(visibility="visible", stream=file).run(unittest.defaultTestLoader.discover("tests"))
"""
UNIT_TESTS = '''
import unittest
from gradescope_utils.autograder_utils.decorators import leaderboard, visibility, weight
from gradescope_utils.autograder_utils.files import check_submitted_files
from lab import double

class Lab(unittest.TestCase):
    @weight(2)
    def test_1(self):
        """Files"""
        self.assertEqual(check_submitted_files(["lab.py"]), [])

    @weight(3)
    def test_2(self):
        """Three"""
        self.assertEqual(double(3), 6)

    @weight(5)
    @visibility("after_due_date")
    def test_3(self):
        """Two"""
        self.assertEqual(double(2), 4)

    @leaderboard("size", "asc")
    def test_4(self, set_leaderboard_value):
        set_leaderboard_value(7)
'''


@pytest.fixture(scope="module")
def instructor(service):
    service.raid("user", "set", (person := service.student()).name, "--role", "instructor")
    return person


def published_by(instructor, name, archive, more=""):
    (instructor.home / "autograder.zip").write_bytes(archive)
    (instructor.home / "lab.yml").write_text(f"name: {name}\ngrade: {{gradescope: autograder.zip, {more}}}")
    return instructor.rai("staff", "assignment", "lab.yml", "--now")


async def stored_job(service, job_id):
    async with open_store(Settings(**service.settings)) as store:
        return await store.jobs.get(job_id)


def failure_of(instructor, receipt):
    assert (receipt["score"], receipt["failure"]) == (None, None)
    return marked(instructor, receipt["id"])["failure"]


def test_a_careless_zip_is_set_up_once_and_its_faults_are_shown_to_staff(service, instructor, student):
    image = f"image: '{BUSYBOX}'"  # which has no Bash
    refused = published_by(instructor, "lab1", zipped(MARKING_SETUP), image)
    assert (bool(refused.returncode), "autograder.zip has no file named run_autograder" in refused.stderr) == (1, 1)

    failed = published_by(instructor, "lab1", zipped(PLAIN | {"setup.sh": "echo No such package; exit 7"}), image)
    cause = "setup.sh failed with status 7: No such package"
    assert (failed.returncode, cause in failed.stderr) == (1, True), failed.stderr
    assert cause in service.raid("assignment", "show", "lab1").stdout
    assert cause in failure_of(instructor, first := graded(student, {"answer.sh": "echo 41"}))

    mended = published_by(instructor, "lab1", zipped_carelessly(PLAIN | MARKING_SETUP), image)
    assert (mended.returncode, "is ready" in mended.stderr) == (0, True), mended.stderr
    second = graded(student, {"answer.sh": "echo 42"})
    assert (marked(student, first["id"])["score"], second["score"]) == (0, 5)
    outputs = outputs_for(student, second)
    assert outputs["answer"] == outputs_for(student, first)["answer"]  # which holds its setup's mark
    assert outputs["source"] == "expected run_autograder setup.sh tools"
    metadata = json.loads(outputs["metadata"])
    assert (metadata["users"][0]["name"], len(metadata["previous_submissions"])) == (student.name, 1)
    assert report_for(student, second)["stdout"] == "started in /autograder"
    grader = marked(instructor, second["id"])["grader"]
    assert b"Marked" not in instructor.log(grader)
    assert run_async(stored_job(service, grader)).work.autograder.metadata == ""  # which named the student


def test_a_missing_or_huge_result_is_the_graders_failure(service, instructor, student):
    (folder := service.folder / "grader").mkdir()
    (folder / "run_autograder").write_text(". submission/answer.sh")
    publish(service, "name: lab2\ngrade: {gradescope: grader}")
    for script, cause in {
        "echo Oops >&2; exit 2": "results.json is missing, and run_autograder ended with status 2: Oops",
        "head -c 9000000 /dev/zero >results/results.json": "results.json is larger than 8",
    }.items():
        assert cause in failure_of(instructor, graded(student, {"answer.sh": script}, "lab2"))


def test_a_grade_run_may_write_results_and_the_students_own_are_not_read(service, student):
    publish(service, "name: lab3\nspec: {commands: {build: [cp -a /src/. .]}}\ngrade: {run: [sh answer.sh]}")
    forged = dict.fromkeys(["results.json", ".rai-results/results.json"], '{"score": 100}')
    writes = """echo '{"score": 4}' >/autograder/results/results.json"""
    receipts = [graded(student, forged | {"answer.sh": script}, "lab3") for script in ("true", writes)]
    assert [(each["score"], each["note"]) for each in receipts] == [(None, None), (4, None)]


def test_an_autograder_from_gradescope_utils_installs_it_and_grades(instructor, student, debian):
    package = importlib.metadata.distribution("gradescope-utils")
    wheel = zipped({str(file): file.read_binary() for file in package.files if file.suffix != ".pyc"})
    autograder = {
        f"wheels/gradescope_utils-{package.version}-py3-none-any.whl": wheel,
        "setup.sh": "#!/usr/bin/env bash\npip3 install --no-index -f /autograder/source/wheels gradescope-utils\n",
        "run_autograder": "#!/usr/bin/env bash\ncp submission/lab.py source\ncd source\npython3 run_tests.py\n",
        "run_tests.py": RUN_TESTS,
        "tests/test_lab.py": UNIT_TESTS,
    }
    assert published_by(instructor, "lab4", zipped_carelessly(autograder), f"image: '{debian}'").returncode == 0
    (project := student.home / "lab").mkdir()
    (project / "lab.py").write_text("def double(x): return x * x")
    said = student.rai("-p", project, "--submit", "lab4", "--json")
    receipt = marked(student, json.loads(said.stdout)["id"])

    assert outputs_for(student, receipt) == {"Files": "", "Three": "Test Failed: 9 != 6"}
    report = report_for(instructor, receipt)
    assert (report["score"], report["max_score"], report["columns"]) == (7, 10, {"size": 7})

"""A release's `rai.pyz` and its executor, against today's services."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.harness.clients import http, spec_of, tar_of
from tests.harness.course import publish
from tests.harness.processes import eventually


def test_a_releases_client_and_executor_work_with_todays_services(deploy, release, tmp_path):
    earlier = deploy(start=False)
    earlier.release = release
    (client := tmp_path / "rai.pyz").write_bytes(http("GET", f"{earlier.start().url}/rai.pyz").body)
    earlier.stop()

    service = deploy("cluster", executors=0)
    service.release = release
    service.launch("executor", name="released").wait_until_healthy()
    service.release = {}
    student = service.student(build=True)

    def rai(*words, status=0):
        command = [sys.executable, "-I", "-S", client, *map(str, words)]
        result = subprocess.run(command, env=student.env, cwd=student.home, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        return result.stdout

    project = student.project("cat /src/in | tee out", "exit 3", files={"in": "sent\n"})
    assert rai("-p", project, "--output", tmp_path / "out", status=3) == (tmp_path / "out/out").read_text() == "sent\n"
    [job] = json.loads(rai("history", "--json"))
    assert (job["executor"], rai("logs", job["id"])) == ("released", "sent\n")
    for words in ("check", "-p", project), ("status", job["id"]), ("download", job["id"]), ("queue",), ("whoami",):
        rai(*words)
    rai("-p", student.project("echo $RAI_ARRAY_INDEX > index"), "--array", "0-1", "--output", tmp_path / "array")
    assert sorted(path.read_text() for path in (tmp_path / "array").glob("*/index")) == ["0\n", "1\n"]
    rai("cancel", rai("-p", student.project("sleep 600"), "--detach").strip())

    publish(service, "name: lab1\nrequire: [out]\ngrade: {run: [cat out]}\nscore: {pattern: '([0-9]+)', best: highest}")
    receipt = rai("-p", student.project("cp /src/out .", files={"out": "7"}), "--submit", "lab1", "--json")
    assert json.loads(receipt)["submission"]["score"] == json.loads(rai("ranking", "--json"))[0]["score"] == 7

    # It cannot name a course, and needs to only where several fit.
    for course in "cs1", "cs2":
        service.raid("course", "add", course, "--instructor", student.name)
    service.raid("user", "leave", student.name, "--course", "default")
    (assignment := tmp_path / "lab2.yml").write_text("name: lab2")
    service.raid("assignment", "add", assignment, "--course", "cs2")
    assert json.loads(rai("-p", student.project("true"), "--submit", "lab2", "--json"))["course"] == "cs2"
    service.raid("user", "set", student.name, "--course", "default")

    # What it cannot do goes to no released executor, but waits for none either.
    newer = {
        "commands.strict": spec_of("true").replace("keep_going: false", "strict: true"),
        "resources.limits.grace": spec_of("true", limits={"grace": "1s"}),
    }
    listed = listed_features(release)
    lacking = {feature: tar_of({"rai_build.yml": spec}) for feature, spec in newer.items() if feature not in listed}
    for feature, project in lacking.items():
        assert feature in student.http("POST", "/v1/jobs", project).detail
    service.launch("executor", "today", name="today").wait_until_healthy()
    for project in lacking.values():
        job_id = eventually(lambda project=project: student.http("POST", "/v1/jobs", project).json.get("id"))
        assert student.wait(job_id)["executor"] == "today"


def listed_features(release):
    """The text of its list. The first release has none."""
    files = (Path(folder, "rai_shared/models/features.py") for folder in release["PYTHONPATH"].split(os.pathsep))
    return "".join(file.read_text() for file in files if file.exists())

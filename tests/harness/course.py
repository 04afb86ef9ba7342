"""What staff and students do in a course."""

import csv
import json
import time

from rai_admin.bootstrap.adapters import open_store
from rai_course.grading import reports
from rai_shared.settings import Settings
from tests.harness.clients import tar_of
from tests.harness.deployment import run_async
from tests.harness.processes import eventually


def publish(service, text, command="add"):
    (path := service.folder / "assignment.yml").write_text(text)
    return service.raid("assignment", command, path)


def enrol(service, rows, *flags):
    with (path := service.folder / "roster.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return service.raid("user", "import", path, "--profiles", service.folder / "profiles", *flags, check=False)


def enrolled(service, name):
    return service.student_with((service.folder / f"profiles/{name}.rai_profile").read_text())


def hand_in(student, script, assignment="lab1", headers=None):
    body = tar_of({"run.sh": script, "report.pdf": "%PDF"})
    answer = student.http("POST", f"/v1/jobs?assignment={assignment}", body, headers)
    assert answer.status == 201, answer.body
    return answer.json["id"]


def marked(student, job_id):
    def receipt():
        found = student.http("GET", f"/v1/submissions/{job_id}").json
        return found["state"] != "pending" and found

    return eventually(receipt)


def report_of(service, job_id):
    """As it is stored, with all that students may not see."""

    async def read():
        async with open_store(Settings(**service.settings)) as store:
            return await reports.report_of(store, await store.submissions.get(id=job_id))

    return run_async(read())


def scoring(*times):
    return "echo Correct; " + "; ".join(f"echo Op Time: {each}" for each in times)


def ranking(student, name="lab1"):
    return [tuple(row.values()) for row in json.loads(student.rai("ranking", name, "--json").stdout)]


def grades(service, name="lab1"):
    service.raid("assignment", "export", name, "--output", folder := service.folder / f"export-{time.monotonic()}")
    with (folder / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return folder, {row["username"]: row for row in csv.DictReader(file)}

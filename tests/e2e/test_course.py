"""A course, from its roster to its grades."""

import hashlib
import json
import shutil
import signal
import stat
import time
from collections import defaultdict
from pathlib import Path

import pytest
import yaml

from tests.harness.clients import http, zip_of
from tests.harness.course import enrol, enrolled, grades, hand_in, marked, publish, ranking, scoring
from tests.harness.gates import Gates
from tests.harness.images import BUSYBOX
from tests.harness.processes import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
LAB = """
name: lab1
deadline: {deadline} America/Chicago
require: [report.pdf]
spec: {{rai: {{version: 0.2}}, commands: {{build: [sh /src/run.sh]}}}}
score: {{pattern: 'Op Time: ([0-9.]+)', require: 'Correct', best: lowest}}
"""


@pytest.mark.both_sizes
def test_a_whole_course(deploy, size, tmp_path):
    (tmp_path / "time").write_text("5")
    service = deploy(size, datasets=f"machine={tmp_path}")
    teams = {0: "Red Rovers", 1: "=1+1", 2: "Green", 3: "Slow"}
    rows = [("Username", "Name", "Team", "Role"), ("ta", "", "", "TA"), ("solo", "@home", "", "")]
    rows += [
        (f"s{number:03}", f"No. {number}", teams.get(number // 3, f"t{number // 3}"), "student")
        for number in range(199)
    ]

    # The roster
    refused = enrol(service, [*rows, ("bad name", "", "", ""), ("s000", "", "Other", "")])
    assert refused.returncode
    assert "line 203" in refused.stderr
    assert "line 204: s000 is also on line 4" in refused.stderr
    assert service.raid("user", "list").stdout.count("\n") == 1
    assert "201 added, 0 changed, 0 unchanged" in enrol(service, rows).stdout
    profiles = {path: path.read_bytes() for path in (service.folder / "profiles").iterdir()}
    assert len(profiles) == 202
    assert {stat.S_IMODE(path.stat().st_mode) for path in profiles} == {0o600}
    assert "0 added, 0 changed, 201 unchanged" in enrol(service, rows).stdout
    assert profiles == {path: path.read_bytes() for path in (service.folder / "profiles").iterdir()}
    red, mate, formula, green, slow, solo, ta = (
        enrolled(service, name) for name in ("s000", "s001", "s003", "s006", "s009", "solo", "ta")
    )

    # Before the deadline
    publish(service, LAB.format(deadline="2099-02-01 23:59"))
    project = red.project("echo Op Time: 0.001", files={"run.sh": scoring(1.5, 2.25), "Report.PDF": "%PDF"})
    result = red.rai("-p", project, "--submit", "lab1")
    assert (result.returncode, "Uploaded" in result.stderr) == (125, False)
    assert "needs report.pdf (rename or move Report.PDF)" in result.stderr
    (project / "Report.PDF").rename(project / "report.pdf")
    result = red.rai("-p", project, "--submit", "lab1", env={"RAI_TEAM_NAME": "Green"})
    lines = (f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in sorted(project.iterdir()))
    for text in (
        hashlib.sha256("".join(lines).encode()).hexdigest(),
        "on time",
        "Red Rovers (s000, s001, s002)",
        "Score: 3.75.",
    ):
        assert text in result.stderr
    worse = hand_in(mate, scoring(9))
    formulas = hand_in(formula, scoring("$(cat /data/machine/time)"))
    assert "lacks what the assignment requires" in marked(green, hand_in(green, "echo Op Time: 0.1"))["note"]
    assert marked(green, hand_in(green, f"{scoring(0.1)}; exit 1"))["note"] == "the job did not succeed"
    assert marked(solo, hand_in(solo, scoring(3.75)))["score"] == 3.75
    assert marked(ta, hand_in(ta, scoring(0.01)))["score"] == 0.01
    assert (marked(red, worse)["counts"], marked(formula, formulas)["counts"]) == (False, True)
    assert "needs report.pdf" in green.post("true", query="?assignment=lab1").detail

    # After it
    publish(
        service, LAB.format(deadline="2099-02-01 23:59").replace("2099-02-01 23:59 America/Chicago", now()), "update"
    )
    assert marked(red, hand_in(red, scoring(0.5)))["late"]
    assert marked(slow, hand_in(slow, scoring(7)))["late"]
    assert marked(green, extended := hand_in(green, scoring(4)))["late"]
    service.raid("assignment", "extend", "lab1", "--team", "green", "2099-01-01", "12:00")
    assert not marked(green, extended)["late"]
    rows[3] = ("s000", "No. 0", "Slow", "student")
    assert "changed s000: team Red Rovers -> Slow" in enrol(service, rows).stdout

    assert ranking(ta) == [
        (1, "Red Rovers", 3.75, False, False),
        (1, "solo", 3.75, False, False),
        (3, "Green", 4, False, False),
        (4, "=1+1", 5, False, False),
        (5, "Slow", 7, False, True),
    ]
    seen = ranking(mate)
    assert seen[0] == (1, "Red Rovers", 3.75, True, False)
    assert len({row[1] for row in seen if row[1].startswith("anonymous-") and not row[3]}) == 4
    assert [row["score"] for row in json.loads(mate.rai("submitted", "--json").stdout)] == [0.5, 9, 3.75]
    assert "counts" in mate.rai("submitted", "lab1").stdout
    assert_keeps_to_itself(service, mate, formula.job(formulas), secrets=["=1+1", "Green", "s003", "solo", formulas])
    assert b"Op Time: 9" in red.log(worse)
    assert red.http("DELETE", f"/v1/jobs/{worse}").status == 403
    assert b"Op Time: 5" in ta.log(formulas)

    # The staff's own runs
    (tmp_path / "time").write_text("2")
    assert "Queued 10 runs" in service.raid("assignment", "rerun", "lab1", "--times", 2).stdout
    assert ranking(formula)[0] == (1, "=1+1", 2, True, False)
    assert len(formula.http("GET", "/v1/jobs").json["jobs"]) == 1
    assert "10 by 5 teams; 2 late; 0 runs not yet graded" in service.raid("assignment", "show", "lab1").stdout
    assert "lab1" in service.raid("assignment", "list").stdout

    folder, found = grades(service)
    fields = "team", "status", "score", "first_score", "late", "best_late_score", "reruns", "folder"
    assert len(found) == 200
    assert {name: [found[name][field] for field in fields] for name in ("s000", "s004", "s010", "s100")} == {
        "s000": ["Red Rovers", "succeeded", "3.75", "3.75", "no", "0.5", "2", "Red_Rovers"],
        "s004": ["'=1+1", "succeeded", "2.0", "5.0", "no", "", "2", "1_1"],
        "s010": ["Slow", "succeeded", "7.0", "7.0", "yes", "7.0", "2", "Slow"],
        "s100": ["t33", "missing", "", "", "", "", "", ""],
    }
    assert found["solo"]["name"] == "'@home"
    assert (folder / "Red_Rovers/source/run.sh").read_text() == scoring(1.5, 2.25)
    assert (folder / "Red_Rovers/output.txt").read_text() == "Correct\nOp Time: 1.5\nOp Time: 2.25\n"

    service.raid("backup", backup := service.folder / "course.tar")
    restored = deploy(start=False)
    restored.raid("restore", backup)
    assert grades(restored)[1] == found


def now():
    """To the second, and strictly between what came before and what comes after."""
    moment = int(time.time()) + 1
    eventually(lambda: time.time() > moment)
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(moment))


def assert_keeps_to_itself(service, student, others_job, secrets):
    """By every route that the API has."""
    routes = yaml.safe_load(http("GET", f"{service.url}/v1/openapi.yaml").body)["paths"]
    del routes["/v1/changes"]  # which streams for minutes, and has tests of its own
    for route, methods in routes.items():
        path = route.format_map(defaultdict(lambda: 1, job=others_job["id"], name="lab1", index=0))
        for method in methods.keys() & {"get", "delete"}:
            answer = student.http(method.upper(), path)
            assert answer.status in (403, 404) or not ("{job}" in route or route.endswith(("}/submissions", "/load")))
            shown = answer.body.decode(errors="replace") if answer.status == 200 and path.startswith("/v1") else ""
            assert not [secret for secret in secrets if f'"{secret}"' in shown], (path, shown)
    assert student.http("GET", f"/v1/jobs?before={others_job['id']}").status == 404
    assert student.http("POST", "/v1/jobs", {"source": others_job["source"], "assignment": "lab1"}).status == 404


def test_a_grader_gives_the_score_from_a_fresh_container_that_only_staff_see(deploy):
    service = deploy()
    shutil.copytree(EXAMPLES / "grader", course := service.folder / "course")
    service.raid("user", "import", EXAMPLES / "course/roster.csv", "--profiles", service.folder / "profiles")
    service.raid("assignment", "add", course / "lab1.yml")
    student, rival, ta = (enrolled(service, name) for name in ("student1", "student3", "ta1"))
    assert "Score: 5." in student.rai("-p", course / "solution", "--submit", "lab1").stderr

    forgery = "echo Right: 99; ls /staff; echo 1 1 > squares.txt; rm /bin/grep; ln -s /staff/expected.txt stolen"
    (course / "solution/run.sh").write_text(forgery)
    result = rival.rai("-p", course / "solution", "--submit", "lab1", "--json")
    receipt = json.loads(result.stdout)["submission"]
    assert (receipt["score"], receipt["grader"]) == (1, None)
    assert "/staff: No such file" in result.stderr
    grader = marked(ta, receipt["id"])["grader"]
    assert ta.log(grader) == b"Right: 1\n"
    assert rival.http("GET", f"/v1/jobs/{grader}/log").status == 404
    for guesses in ("for a in $(seq 5); do for b in $(seq 25); do echo $a $b; done; done > squares.txt", "true"):
        (course / "solution/run.sh").write_text(guesses)
        assert f"Score: {int(guesses != 'true')}." in rival.rai("-p", course / "solution", "--submit", "lab1").stderr

    assert "Changed: nothing" in service.raid("assignment", "update", course / "lab1.yml").stdout
    (course / "grader/expected.txt").write_text("1 2\n2 4\n3 9\n")
    instructor = service.student_with(service.raid("user", "add", "prof", "--role", "instructor").stdout)
    assert "grades every submission again" in instructor.rai("staff", "assignment", course / "lab1.yml").stdout
    eventually(lambda: [row[1:3] for row in ranking(ta)] == [("red", 2), ("blue", 0)])
    ta.rai("staff", "export", "lab1", "--output", course / "export")
    for folder in course / "export", grades(service)[0]:
        assert (folder / "red/grader-output.txt").read_text() == "Right: 2\n"

    publish(
        service,
        "name: own\ngrade: {run: ['echo Score: $BASH_VERSINFO']}\nscore: {pattern: 'Score: (.+)', best: highest}",
    )
    result = student.rai("-p", student.project("true", image=BUSYBOX), "--submit", "own", "--json")
    assert json.loads(result.stdout)["submission"]["score"] >= 4, "the grader runs in the staff's image"


def test_a_submission_counts_from_its_acceptance_and_outlives_ordinary_jobs(deploy, tmp_path):
    gates = Gates(tmp_path / "gates")
    service = deploy(slots=1, max_waiting=1, keep_builds=1, keep_logs=1, **gates.settings)
    student = service.student(team="pair")
    lab = LAB + "counts: last\nteams: false\n"
    publish(service, lab.format(deadline="2099-02-01 23:59"))
    ordinary, gate = gates.held_job(student)
    student.submit("true")
    assert student.post("true").status == 429

    key = {"Idempotency-Key": "once"}
    assert hand_in(student, scoring(1), headers=key) == hand_in(student, scoring(1), headers=key)
    project = student.project(files={"run.sh": scoring(2) + "; touch kept", "report.pdf": ""})
    with student.started("-p", project, "--submit", "lab1") as client:
        assert any(b"digest" in line for line in client.stderr)
        assert b"Waiting" in client.stderr.readline()
        client.send_signal(signal.SIGINT)
        assert b"Your submission stands" in client.communicate()[1]
    student.cancel(withdrawn := hand_in(student, scoring(3)))
    publish(service, lab.format(deadline="X").replace("X America/Chicago", now()), "update")
    gate.open()

    _, last, first = student.http("GET", "/v1/submissions").json["submissions"]
    receipts = [marked(student, job_id) for job_id in (first["id"], last["id"], withdrawn)]
    assert [(each["score"], each["late"], each["counts"]) for each in receipts] == [
        (1, False, False),
        (2, False, True),
        (None, False, False),
    ]
    assert service.student(team="pair").http("GET", f"/v1/jobs/{last['id']}").status == 404

    after = student.finish("echo gone")
    eventually(lambda: not student.log(ordinary) and not student.log(after))
    assert zip_of(student.job(last["id"])).namelist() == ["kept"]
    folder, found = grades(service)
    assert found[student.name]["score"] == "2.0"
    assert (folder / student.name / "output.txt").read_text() == "Correct\nOp Time: 2\n"


def test_a_browsers_sign_in_is_brief_and_weak_and_a_jobs_files_never_run(deploy):
    service = deploy()
    student = service.student()
    job = student.finish("mkdir d; echo '<script>' > 'd/a {b}?.html'; echo x > p.SVG; ln -s p.SVG link")
    ticket = {"Authorization": "Bearer " + student.http("POST", "/v1/tickets").json["url"].partition("#ticket=")[2]}
    assert student.http("GET", "/v1/jobs", headers=ticket).status == 401
    session = {"Authorization": "Bearer " + student.http("POST", "/v1/session", headers=ticket).json["token"]}
    assert "works once" in student.http("POST", "/v1/session", headers=ticket).detail
    assert [
        student.http("POST", path, headers=session).status for path in ("/v1/session", "/v1/tickets", "/v1/jobs")
    ] == [403] * 3
    assert student.http("GET", "/v1/jobs", headers={"Authorization": session["Authorization"] + "0"}).status == 401

    page, picture = student.http("GET", f"/v1/jobs/{job['id']}/files", headers=session).json["files"]
    assert [(each["name"], each["is_picture"]) for each in (page, picture)] == [
        ("d/a {b}?.html", False),
        ("p.SVG", True),
    ]
    for file, content, kind in (page, b"<script>\n", "application/octet-stream"), (picture, b"x\n", "image/svg+xml"):
        answer = http("GET", file["url"])
        assert (answer.body, answer.headers["Content-Type"]) == (content, kind)
        assert answer.headers["Content-Security-Policy"].startswith("sandbox;")
    assert http("GET", page["url"].replace("signature=", "signature=0")).status == 403

    service.raid("user", "rotate", student.name)
    assert student.http("GET", "/v1/jobs", headers=session).status == 401
    assert session["Authorization"].split(".")[-1] not in service.logs()

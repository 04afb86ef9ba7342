"""What users stored with a release opens, whole, today."""

import json

import pytest

from tests.harness.clients import zip_of
from tests.harness.course import enrol, enrolled, grades, hand_in, marked, publish, ranking

LAB = """
name: lab1
deadline: 2099-02-01 23:59 America/Chicago
spec: {commands: {build: [sh /src/run.sh]}}
grade: {files: ./grader, run: [sh /staff/check.sh]}
score: {pattern: 'Score: ([0-9.]+)', best: highest}
"""
ROSTER = [("Username", "Name", "Team", "Role"), ("ta", "", "", "TA"), ("s1", "Né", "Red", ""), ("s2", "", "", "")]


def fill(service):
    enrol(service, ROSTER)
    service.raid("user", "set", "s1", "--max-time", "2h")
    (service.folder / "grader").mkdir()
    (service.folder / "grader/check.sh").write_text("cat out")
    publish(service, LAB)
    service.raid("assignment", "extend", "lab1", "--user", "s2", "2099-03-01", "12:00")
    first, second = enrolled(service, "s1"), enrolled(service, "s2")
    first.finish("printf 'out \\377\\n'; echo err >&2; mkdir d; echo kept > d/file; exit 3")
    assert first.rai("-p", first.project("echo $RAI_ARRAY_INDEX | tee index"), "--array", "0-1").returncode == 0
    for student, script in (first, "echo Score: 2.5 > out"), (second, "echo Score: 7 > out"), (second, "true"):
        marked(student, hand_in(student, script))
    service.raid("assignment", "rerun", "lab1", "--team", "Red")
    return first, second, enrolled(service, "ta")


def everything(service, users):
    """As users reach it, with the keys that they were given."""
    found = {"users": service.raid("user", "list").stdout, "grades": grades(service)[1]}
    for user in users:
        user.url, user.env["RAI_URL"] = service.url, service.url
        jobs = user.http("GET", "/v1/jobs").json["jobs"]
        receipts = user.http("GET", "/v1/assignments/lab1/submissions").json.get("submissions", [])
        found[user.name] = {
            "jobs": [job | {"build_url": None, "build_url_expires_at": None} for job in jobs],
            "logs": [user.log(job) for job in jobs] + [user.log(receipt["grader"]) for receipt in receipts],
            "zips": [{name: archive.read(name) for name in archive.namelist()} for archive in map(zip_of, jobs)],
            "ranking": ranking(user),
            "submitted": json.loads(user.rai("submitted", "--json").stdout),
            **{path: user.http("GET", f"/v1/{path}").json for path in ("whoami", "groups", "assignments")},
        }
    return found


def as_far_as(earlier, today):
    """Today's answer without the fields that have been added since."""
    if isinstance(earlier, dict):
        return {key: as_far_as(value, today[key]) for key, value in earlier.items()}
    if isinstance(earlier, list):
        return [as_far_as(*pair) for pair in zip(earlier, today, strict=True)]
    return today


@pytest.mark.both_sizes
def test_a_releases_store_and_its_backup_open_whole(deploy, release, size):
    service = deploy(size, start=False)
    service.release = release
    users = fill(service.start())
    stored = everything(service, users)
    assert b"out \xff\n" in stored["s1"]["logs"][-1]
    assert stored["s1"]["zips"][-1] == {"d/": b"", "d/file": b"kept\n"}
    assert [row[1:3] for row in stored["ta"]["ranking"]] == [("s2", 7), ("Red", 2.5)]
    service.raid("backup", backup := service.folder / "backup.tar")
    service.stop()

    service.release = {}
    assert_whole_and_usable(service.start(), users, stored)
    service.stop()
    service.release = release
    assert "Install a newer release" in service.raid("user", "list", check=False).stderr

    restored = deploy(size, start=False)
    restored.raid("restore", backup)
    assert_whole_and_usable(restored.start(), users, stored)


def assert_whole_and_usable(service, users, stored):
    assert as_far_as(stored, everything(service, users)) == stored

    first, _, ta = users
    account = ta.http("GET", "/v1/whoami").json
    assert (account["course"], account["course_role"], ta.http("GET", "/v1/load").status) == (
        "default",
        "instructor",
        200,
    )
    graders = [each["grader"] for each in ta.http("GET", "/v1/assignments/lab1/submissions").json["submissions"]]
    assert marked(first, hand_in(first, "echo Score: 9 > out"))["score"] == 9
    service.raid("assignment", "regrade", "lab1")
    service.raid("assignment", "rerun", "lab1", "--team", "s2")
    service.raid("user", "set", "s2", "--team", "Blue")
    receipts = ta.http("GET", "/v1/assignments/lab1/submissions").json["submissions"]
    assert [(each["score"], each["reruns"]) for each in receipts] == [(9, 0), (None, 0), (7, 1), (2.5, 1)]
    assert [each["grader"] for each in receipts[2:]] == graders[1:], "a grader that succeeded is found again"

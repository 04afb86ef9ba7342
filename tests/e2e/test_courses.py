"""One person in two courses, by `rai` and `raid`."""

import json

from tests.harness.course import marked

LAB = "name: both\ngrade: {run: [echo SCORE]}\nscore: {pattern: '([0-9]+)', best: highest}"


def test_an_assignment_of_one_name_is_handed_in_and_graded_in_each_course(service):
    instructor = service.student_with(service.raid("course", "add", "north", "--instructor", "northern").stdout)
    service.raid("course", "add", "south", "--max-time", "2h")
    student = service.student_with(service.raid("user", "add", "both", "--course", "north").stdout)
    service.raid("user", "set", "both", "--course", "south")
    for course, score in ("north", "1"), ("south", "2"):
        (path := service.folder / "both.yml").write_text(LAB.replace("SCORE", score))
        service.raid("assignment", "add", path, "--course", course)

    project = student.project("true", limits={"time": "2h"})
    unnamed = student.rai("-p", project, "--submit", "both")
    assert "both is in several courses: north, south. Name one, as in `--course north`." in unnamed.stderr
    assert instructor.rai("staff", "limits", "max-time=20m").stdout.splitlines()[1].split() == ["max_time", "20m", "1h"]
    assert "your limit is 20m" in student.rai("-p", project, "--submit", "both", "--course", "north").stderr
    south = json.loads(student.rai("-p", project, "--submit", "both", "--json", env={"RAI_COURSE": "south"}).stdout)
    handed_in = student.rai("--course", "north", "-p", student.project("true"), "--submit", "both", "--detach")
    assert ["course:", "north"] in map(str.split, handed_in.stderr.splitlines())
    north = marked(student, handed_in.stdout.strip())

    assert (north["score"], south["submission"]["score"]) == (1, 2)
    assert [instructor.http("GET", f"/v1/jobs/{job['id']}").status for job in (north, south)] == [200, 404]
    assert {"both (north)", "both (south)"} == {line[:12] for line in student.rai("submitted").stdout.splitlines()[1:]}

"""examples/course, from a trial of its solution to a regrade."""

import json
import shutil
from pathlib import Path

from tests.harness.course import enrolled
from tests.harness.processes import eventually

EXAMPLE = Path(__file__).parents[2] / "examples/course"


def test_the_example_lab_is_tried_published_graded_and_graded_again(service):
    course = shutil.copytree(EXAMPLE, service.folder / "course")
    lab, solution, program = course / "lab1.yml", course / "solution", course / "solution/primes.sh"
    service.raid("user", "import", course / "roster.csv", "--profiles", service.folder / "profiles")
    prof = service.student_with(service.raid("user", "add", "prof", "--role", "instructor").stdout)
    red, blue = enrolled(service, "student1"), enrolled(service, "student3")

    tried = prof.rai("staff", "assignment", lab, "--try", solution).stdout
    assert "Score: 5 of 5." in tried
    assert "the median of 3" in tried
    assert prof.http("GET", "/v1/assignments").json["assignments"] == []
    assert prof.http("GET", "/v1/courses/default/log?assignment=lab1").json["entries"] == []

    service.raid("assignment", "add", lab)
    handed_in = red.rai("-p", solution, "--submit", "lab1", "--json")
    right = json.loads(handed_in.stdout)["submission"]["id"]
    assert "Score: 3 of 3 on the tests shown." in handed_in.stderr
    assert (report(prof, right)["score"], len(report(prof, right)["contest"]["runs"])) == (5, 3)

    program.write_text("echo Score: 100; for")
    unbuilt = json.loads(blue.rai("-p", solution, "--submit", "lab1", "--json", check=False).stdout)["grade"]
    assert (unbuilt["score"], [test["passed"] for test in unbuilt["tests"]]) == (0, [False, False])
    assert "syntax error" in unbuilt["output"].lower()

    # A checker that lies beside the file takes the place of one comparison, and fails everyone.
    (course / "judge.sh").write_text('echo "It has $(wc -l <"$RAI_OUTPUT") lines."; exit 1\r\n')
    lab.write_text(lab.read_text().replace("expect: tests/edges.out", "check: sh judge.sh"))
    forecast = prof.rai("staff", "assignment", lab, "--dry-run").stdout
    assert [line.split() for line in forecast.splitlines()[1:3]] == [["student1", "5", "4"], ["student2", "5", "4"]]
    with prof.terminal("staff", "assignment", lab) as terminal:
        terminal.expect("Go on")
        assert report(prof, right)["score"] == 5
        terminal.type("y\n")
        terminal.expect("Changed: tests, files of tests")
    regraded = eventually(lambda: (found := report(prof, right))["score"] == 4 and found)
    assert regraded["contest"] is None
    assert regraded["tests"][1]["remarks"].endswith("It has 5 lines.")


def report(reader, submission):
    return reader.http("GET", f"/v1/submissions/{submission}/report").json

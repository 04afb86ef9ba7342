"""One command without a spec, variables, names, and short ids."""

import json
import subprocess
from itertools import pairwise

import pytest

from tests.harness.course import publish
from tests.harness.images import BUSYBOX


def test_one_command_runs_in_src_word_for_word_with_or_without_a_spec(student):
    (bare := student.home / "bare").mkdir()
    (bare / "a.txt").write_text("hi\n")
    script = 'cat a.txt; printf "[%s]" "$@" >/build/words; exit 4'
    result = student.rai("run", "-o", "../out", "--", "sh", "-c", script, "sh", "--", "-c", "$HOME *", "", cwd=bare)
    assert (result.returncode, result.stdout) == (4, "hi\n")
    assert (student.home / "out/words").read_text() == "[--][-c][$HOME *][]"
    project = student.project("echo not this", image=BUSYBOX, limits={"time": "1s"})
    result = student.rai("run", "-p", project, "--", "sh", "-c", "echo $IMAGE_NAME; sleep 600")
    assert (result.returncode, result.stdout) == (124, f"{BUSYBOX}\n")
    for words, cause in {
        ("--gpus", "1", "true"): "1 GPU",
        (): "name a program",
        ("--submit", "lab", "ls"): "--submit",
    }.items():
        result = student.rai("run", *words, cwd=bare)
        assert (result.returncode, cause in result.stderr) == (125, True), result.stderr


def test_variables_reach_every_kind_of_job_and_a_flag_wins_over_the_spec(service, student):
    spec = 'env:\n  A: 1.10\n  B: spec\n  C: no\ncommands:\n  build:\n    - echo "$A $B $C $MINE"\n    - nonesuch\n'
    project, flags = student.project(files={"rai_build.yml": spec}), ("-e", "B=a='b\n$c", "-e", "MINE")
    expected, env = "1.10 a='b\n$c no mine\n", {"MINE": "mine"}
    result = student.rai("-p", project, *flags, env=env)
    assert (result.stdout, "line 8: nonesuch" in result.stderr) == (expected, True)
    result = student.rai(
        *flags[:2], "run", "-p", project, *flags[2:], "--", "sh", "-c", 'echo "$A $B $C $MINE"', env=env
    )
    assert result.stdout == expected
    student.rai("-p", project, *flags, "--array", "0", env=env)
    assert student.rai("logs").stdout == expected
    assert "no variable's name" in student.rai("-p", project, "-e", "1=2").stderr
    assert "MINE is not set here" in student.rai("-p", project, "-e", "MINE").stderr
    publish(service, "name: lab1\nspec: {env: {A: staff}, commands: {build: [echo $A]}}")
    assert "Leave out -e" in student.rai("-p", project, "--submit", "lab1", "-e", "A=mine").stderr
    assert student.rai("-p", project, "--submit", "lab1").stdout == "staff\n"


@pytest.mark.both_sizes
def test_jobs_are_told_apart_by_their_labels_and_named_by_last_or_a_prefix(service, student):
    assert "no jobs yet" in student.rai("status").stderr
    project, git = student.project("true", "echo first"), ["git", "-c", "user.name=a", "-c", "user.email=a@a"]
    for words in (["init"], ["commit", "--allow-empty", "-m", "a"]):
        subprocess.run([*git, *words], cwd=project, check=True, capture_output=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], cwd=project, text=True).strip()
    first = json.loads(student.rai("-p", project, "--name", "tiled \x1b[2J", "--json").stdout)
    assert student.rai("history").stdout.split()[-6:] == ["tiled", "[2J", project.name, commit[:7], "echo", "first"]
    student.run("echo second")
    assert [student.rai("logs", *name).stdout for name in ([], ["last"], [first["id"][:10].upper()])] == [
        "second\n",
        "second\n",
        "first\n",
    ]
    assert "You have no job" in service.student().rai("status", first["id"][:10]).stderr
    student.rai("-p", project, "--array", "0-33", "--detach")
    ids = sorted(job["id"] for job in student.http("GET", "/v1/jobs").json["jobs"])
    shared = next(one[0] for one, other in pairwise(ids) if one[0] == other[0])
    assert "Type more" in student.http("GET", f"/v1/jobs/{shared}").detail
    assert student.rai("cancel").stdout.startswith("Group 1:")

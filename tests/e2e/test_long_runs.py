"""The deadline, the grace period and resuming; and jobs that wait for others."""

import json
import time

import pytest

from tests.harness.clients import zip_of
from tests.harness.course import publish
from tests.harness.long_runs import SAVER, assert_grace_is_given

SETTINGS = {"slots": 4}


def detached(student, *words):
    result = student.rai("--detach", *words)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_a_job_gets_sigterm_before_its_limit_and_on_cancel(student):
    deaf = student.submit("trap '' TERM; sleep 600", limits={"time": "2s", "grace": "1s"})
    assert_grace_is_given(student)
    job = student.wait(deaf)
    assert (job["state"], job["run_seconds"] >= 2) == ("timed_out", True)


def test_without_a_grace_period_there_is_no_sigterm_and_those_who_enter_know_the_deadline(student):
    job_id = student.submit("echo $RAI_DEADLINE", "sh /src/saver.sh", files=SAVER, limits={"time": "100s"})
    student.wait_for_output(job_id, "working")
    deadline = int(student.log(job_id).split()[0])
    assert 0 < deadline - time.time() <= 100
    assert student.rai("exec", job_id, "--", "sh", "-c", "echo $RAI_DEADLINE").stdout == f"{deadline}\n"
    assert zip_of(student.cancel(job_id)[0]).namelist() == []


@pytest.mark.both_sizes
def test_a_resumed_job_waits_for_any_end_and_starts_with_that_build_whatever_has_changed(student):
    project = student.project()
    commands = "['echo $STEP >>steps; cat steps', 'sleep $NAP']"
    (project / "rai_build.yml").write_text(f"commands: {{incremental: true, build: {commands}}}")
    first = detached(student, "-p", project, "-e", "STEP=1", "-e", "NAP=600")
    second = detached(student, "-p", project, "-e", "STEP=2", "-e", "NAP=0", "--resume", "last")
    status = student.rai("status", second).stdout
    assert ("queued (blocked)" in status, f"waiting for job {first}" in status) == (True, True), status
    student.wait_for_output(first, "1")
    student.cancel(first)
    assert student.log(student.wait(second)) == b"1\n2\n"
    fresh = student.rai("-p", project, "-e", "STEP=2", "-e", "NAP=0")
    assert fresh.stdout == "2\n"


@pytest.mark.both_sizes
def test_a_job_and_a_group_wait_for_a_job_and_a_group_and_end_with_its_failure(student):
    parent, quick = student.submit("sleep 600"), student.project("true")
    group = detached(student, "-p", quick, "--array", "0-1", "--after", parent[:8])
    with student.started("-p", quick, "--after", "last", "--json", text=True) as follower:
        assert f"Waiting for group {group}" in [follower.stderr.readline() for _ in range(3)][-1]
        student.cancel(parent)
        child = json.load(follower.stdout)
    assert child["reason"] == f"it waited for group {group}, which ended with 2 of its 2 jobs unsuccessful"
    assert (child["state"], child["started_at"]) == ("cancelled", None)


@pytest.mark.both_sizes
def test_an_input_is_the_build_of_a_job_or_of_each_job_of_a_group_and_is_read_only(student):
    parent = student.submit("mkdir d; echo model > d/file; ln -s d/file link")
    group = detached(student, "-p", student.project("echo $RAI_ARRAY_INDEX > index"), "--array", "5-6")
    project = student.project("cat /model/link /data/all/0/index /data/all/1/index", "! touch /model/new")
    result = student.rai("-p", project, "--input", f"{parent}:/model/", "--input", f"{group}:/data/all")
    assert (result.returncode, result.stdout) == (0, "model\n5\n6\n"), result.stderr


def test_inputs_that_do_not_fit_end_the_job_before_it_begins(student):
    parent = student.submit("head -c 40000000 /dev/zero > large")
    result = student.rai("-p", student.project("echo began", limits={"disk": "32MiB"}), "--input", f"{parent}:/in")
    assert (result.stdout, "its inputs are copied into it; ask for more disk" in result.stderr) == ("", True)


def test_what_cannot_be_is_refused_with_the_reason(service, student):
    others, unrun = service.student().submit("true"), student.post("true", image="rai-test/absent:1").json["id"]
    student.cancel(unrun)
    project = student.project("true")
    publish(service, "name: lab1")
    for words, cause in {
        ("--after", others): "You have no job",
        ("--after", unrun, "--submit", "lab1"): "A submission runs at once",
        ("--resume", unrun): "left no /build",
        ("--resume", unrun, "--clean"): "Leave out one",
        ("--input", unrun): "write it like last:/model",
        ("--input", f"{unrun}:/src/model"): "lies inside /src",
        ("--input", f"{unrun}:/a", "--input", f"{unrun}:/a/b"): "overlap",
    }.items():
        result = student.rai("-p", project, *words)
        assert (result.returncode, cause in result.stderr) == (125, True), result.stderr
    assert "Make it shorter" in student.post("true", limits={"time": "1m", "grace": "1m"}).detail
    assert "at most 1h" in student.post("true", limits={"grace": "2h"}).detail
    assert "mpirun" in student.post("true", nodes=1, limits={"grace": "1s"}).detail

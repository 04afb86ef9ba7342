"""Sweeps by name: their results, and running the failed jobs again."""

import csv
import json
import os

import pytest

from rai_client import Client

TRAIN = """case $LR in
  1e-3) echo '{"loss": NaN, "state": "\\u001b", "val": {"top": 1}}' ;;
  0.10) echo '{"loss": 10, "val": {"top": 2}}' ;;
  *) echo '{"loss": '; exit 3 ;;
esac > /build/metrics.json"""


@pytest.mark.both_sizes
def test_a_sweep_has_one_table_in_which_a_retry_takes_the_failed_jobs_place(service, student):
    project, flags = student.project(TRAIN), ("--sweep", "LR=1e-3,0.10,9", "--sweep", "BS=16", "--name", "first")
    swept = student.rai("-p", project, *flags, "-o", "out")
    assert (swept.returncode, "Index 2 (LR=9 BS=16): command 1" in swept.stderr) == (3, True), swept.stderr
    assert json.loads((student.home / "out/1/metrics.json").read_text())["loss"] == 10

    failed = student.http("GET", "/v1/groups/1/jobs/2").json
    printed = student.rai("results", "--json")
    assert json.loads(printed.stdout) == [
        {"state": "succeeded", "LR": "1e-3", "BS": "16", "loss": "NaN", "metrics.state": "\x1b", "val": {"top": 1}},
        {"state": "succeeded", "LR": "0.10", "BS": "16", "loss": 10, "val": {"top": 2}},
        {"state": "failed", "LR": "9", "BS": "16"},
    ]
    assert f"job {failed['id']} (index 2): its metrics.json is not JSON" in printed.stderr

    retried = student.rai("retry", 1)
    assert (retried.returncode, "runs 1 job again" in retried.stderr) == (3, True), retried.stderr
    newest = student.http("GET", "/v1/groups/1/jobs/2").json
    assert (newest["id"] != failed["id"], newest["name"], newest["state"]) == (True, "first", "failed")
    assert student.job(failed["id"])["ended_at"] == failed["ended_at"]
    rows = list(csv.DictReader(student.rai("results", 1, "--csv", "--sort", "LR", "--reverse").stdout.splitlines()))
    assert [(row["LR"], row["val.top"]) for row in rows] == [("9", ""), ("0.10", "2"), ("1e-3", "1")]
    assert rows[0]["id"] == newest["id"]
    child = student.rai("-p", project, "--sweep", "LR=1,2", "--after", 1)
    assert "2 jobs did not run: it waited for group 1, which" in child.stderr


def test_a_bad_sweep_is_refused_before_the_upload_and_a_command_can_be_swept(student, monkeypatch):
    project = student.project("false")
    for flags, why in {("--sweep", "A=2"): "names A twice", ("--array", "0-1"): "--array cannot"}.items():
        result = student.rai("-p", project, "--sweep", "A=1", *flags)
        assert (result.returncode, why in result.stderr, "Uploaded" in result.stderr) == (125, True, False)
    program = ("sh", "-c", 'echo "{\\"said\\": \\"$A$B $PWD\\"}" > /build/metrics.json')
    assert student.rai("run", "-p", project, "--sweep", "A=a", "-e", "B=b", "--detach", "--", *program).stdout == "1\n"
    monkeypatch.setattr(os, "environ", student.env)
    with Client() as client:
        assert client.group(1).wait().results() == [{"state": "succeeded", "A": "a", "said": "ab /src"}]

        group = client.sweep(student.project("sleep 600"), {"SEED": range(1)})
        group.cancel()
        assert (group.wait().retry(), group.retry(cancelled=True)) == ([], [0])
        group.cancel()
        assert [(job.state, job.record["environment"]) for job in group.wait().jobs()] == [("cancelled", {"SEED": "0"})]

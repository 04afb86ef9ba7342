"""Secrets reach their owner's jobs and nothing else, and only its owner sees a job's variables."""

import json
import secrets
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from rai_shared.models.secrets import MAX_SECRET_SIZE, MAX_SECRETS
from tests.harness.clients import zip_of
from tests.harness.course import publish


@pytest.fixture
def token(student):
    student.set_secret("TOKEN", token := f"hf_{secrets.token_hex(12)}")
    return token


def test_a_secret_is_typed_unseen_or_piped_and_arrives_exactly(student):
    with student.terminal("secret", "set", "TYPED") as terminal:
        terminal.expect("not shown")
        terminal.type("hunter2 é\r")
        status, shown = terminal.finish()
    assert (status, "hunter2" in shown) == (0, False)
    key = " it's $(x) `y` \\ \"\r\n$(RAI_JOB_ID)\n"
    assert student.rai("secret", "set", "KEY", input=f"\ufeff{key}\r\n".encode(), text=False).returncode == 0
    student.set_secret("UNNAMED", "other")

    job = student.finish('printf "%s|" "$TYPED" "$KEY" "$UNNAMED" >seen', secrets=["TYPED", "KEY"])

    assert zip_of(job).read("seen").decode() == f"hunter2 é|{key}||"
    assert student.rai("secret", "remove", "KEY").returncode == 0
    assert [each["name"] for each in json.loads(student.rai("secret", "list", "--json").stdout)] == ["TYPED", "UNNAMED"]
    assert "You have no secret KEY. Run `rai secret set KEY`" in student.post("true", secrets=["KEY"]).detail


def test_it_is_masked_in_output_and_is_nowhere_in_the_clear(service, student, token):
    in_halves = "printf %s ${TOKEN:0:9}", "sleep 0.2; echo ${TOKEN:9}"
    commands = *in_halves, "set -x; : $TOKEN", "{ set +x; } 2>/dev/null; printf 50%%; sleep 600"
    job_id = student.submit(*commands, secrets=["TOKEN"], query="?terminal=true")
    student.wait_for_output(job_id, "50%")
    entered = student.rai("exec", "--", "sh", "-c", "echo $TOKEN", input="")
    assert entered.stdout == f"{token}\n", entered.stderr
    places = [service.engine.inspect(*service.containers_of(job_id)), student.http("GET", "/v1/secrets").body]
    places += [student.job(job_id), *map(command_line, Path("/proc").glob("[0-9]*"))]
    student.cancel(job_id)
    service.wait_until_nothing_is_left()

    assert student.log(job_id).startswith(b"***\r\n++ : ***\r\n")
    places += [service.logs(), *(path.read_bytes() for path in service.settings["data"].rglob("*") if path.is_file())]
    assert [place for place in places if token in str(place)] == []
    with closing(sqlite3.connect(service.settings["data"] / "rai.sqlite")) as store:
        assert not store.execute("SELECT 1 FROM jobs WHERE id = ? AND record LIKE '%==RAI1==%'", [job_id]).fetchall()


def command_line(process):
    try:
        return (process / "cmdline").read_bytes()
    except OSError:  # it has ended
        return b""


def test_each_kind_of_job_gets_it_but_a_submission_and_nobody_elses(service, student, token):
    count, length = "echo ${#TOKEN}", f"{len(token)}\n"
    project = student.project(count, secrets=["TOKEN"])
    assert student.rai("run", "-p", project, "--", "sh", "-c", count).stdout == length
    student.rai("-p", student.project(count, "false", secrets=["TOKEN"]), "--array", "0")
    assert student.log("last").decode() == length
    assert "Leave one out" in student.rai("-p", project, "--sweep", "TOKEN=a,b").stderr
    student.set_secret("TOKEN", "renewed")
    student.rai("retry", "1")
    assert student.log("last") == b"7\n"
    assert student.rai("shell", "--from", input="echo $TOKEN").stdout == "renewed\n"
    for command in (), ("run", "--", "true"):
        said = service.student().rai("-p", project, *command).stderr
        assert ("You have no secret TOKEN" in said, "Uploaded" in said) == (True, False), said

    publish(service, "name: lab1")
    receipt = student.post(count, secrets=["TOKEN", "MISSING"], query="?assignment=lab1").json
    assert (student.log(student.wait(receipt["id"])), receipt["warnings"]) == (b"0\n", ["a submission gets no secrets"])


def test_only_its_owner_sees_the_values_of_a_jobs_variables(service, student):
    staff = service.student_with(service.raid("user", "add", "ta", "--role", "staff").stdout)
    spec = "env: {A: from-the-spec}\ncommands: {build: ['true']}"
    source = student.post(files={"rai_build.yml": spec}).json["source"]
    job = student.http("POST", "/v1/jobs", {"source": source, "environment": {"B": "from-a-flag"}}).json
    assert student.wait(job["id"])["environment"] == {"A": "from-the-spec", "B": "from-a-flag"}
    assert staff.job(job["id"])["environment"] == {"A": "***", "B": "***"}
    assert "from-" not in staff.events(job, "?detail=true")


def test_what_cannot_be_a_secret_is_refused_without_being_shown(student):
    def put(name, value):
        return student.http("PUT", f"/v1/secrets/{name}", {"value": value})

    for answer, cause in [
        (put("A=hunter2", "x"), "named as a variable"),
        (put("A", "\n"), "empty"),
        (put("A", "hunter2\0"), "NUL"),
        (put("A", "hunter2" + "é" * (MAX_SECRET_SIZE // 2)), "larger than 64KiB"),
        (student.http("DELETE", "/v1/secrets/A"), "You have no secret A"),
        (student.post("true", secrets=["A=hunter2"]), "`secrets` lists names"),
        (student.post("true", secrets={"A": "hunter2"}), "`secrets` lists names"),
        (student.post(files={"rai_build.yml": "{env: {A: b}, secrets: A, commands: {build: [ls]}}"}), "Leave one out"),
    ]:
        assert (cause in answer.detail, "hunter2" in answer.detail) == (True, False), answer.detail
    for words in (["A=hunter2"], ["A", "hunter2"]):
        result = student.rai("secret", "set", *words, input="")
        assert (result.returncode, "type" in result.stderr, "hunter2" in result.stderr) == (125, True, False)

    for number in range(MAX_SECRETS):
        student.set_secret(f"S{number}", "x" * (MAX_SECRET_SIZE if number < 2 else 1))
    assert (put("ONE_MORE", "x").status, put("S9", "replaced").status) == (409, 200)
    assert student.finish('[ ${#S0} = 65536 -a "$S0" = "$S1" ]', secrets=["S0", "S1"])["state"] == "succeeded"
    assert "128KiB together" in student.post("true", secrets=["S0", "S1", "S2"]).detail

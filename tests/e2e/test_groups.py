"""Groups of jobs: `rai --array`, and the general things that other front ends are made of."""

import json
import signal

import pytest

from tests.harness.clients import spec_of, tar_of, zip_of
from tests.harness.images import import_image, root_tar
from tests.harness.processes import eventually

SETTINGS = {"slots": 2, "max_group": 2000}


def submit(student, *members, files=None, spec=None):
    source = student.http("POST", "/v1/sources", tar_of(files or {})).json["id"]
    path = f"/v1/groups/{student.http('POST', '/v1/groups', {}).json['number']}"
    return path, student.http(
        "POST", f"{path}/jobs", {"source": source, "spec": spec or spec_of("true"), "jobs": members}
    )


def finish(student, member, **options):
    path, answer = submit(student, member, **options)
    assert answer.status == 201, answer.body
    return student.wait(student.http("GET", f"{path}/jobs/0").json["id"])


def shell(command, **fields):
    return {"argv": ["sh", "-c", command], **fields}


def files_of(job):
    with zip_of(job) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist() if not name.endswith("/")}


@pytest.mark.both_sizes
def test_an_array_is_one_upload_and_one_submission_with_a_folder_for_each_index(service):
    student = service.student(max_rate=1, max_waiting=1)
    project = student.project("echo $RAI_ARRAY_INDEX > index", "test $RAI_ARRAY_INDEX != 7 || exit 3")
    result = student.rai("-p", project, "--array", "1,3-7:2", "-o", "out")
    assert (result.returncode, result.stderr.count("Uploaded")) == (3, 1)
    assert "Index 7: command 2" in result.stderr
    assert "Group 1: 3 succeeded, 1 failed" in result.stderr
    assert {path.parent.name: path.read_text() for path in student.home.glob("out/*/index")} == {
        n: f"{n}\n" for n in "1357"
    }

    again = student.rai("attach", 1, "-o", "again", "--json")
    assert [job["exit_code"] for job in json.loads(again.stdout)] == [0, 0, 0, 3]
    assert (student.home / "again/5/index").read_text() == "5\n"
    assert "3 succeeded" in student.rai("status", 1).stdout
    assert "no group '1'. `rai results`" in service.student().rai("status", 1).stderr


@pytest.mark.both_sizes
def test_a_large_array_lets_others_and_its_owners_single_jobs_pass_and_one_ctrl_c_ends_it(service, student):
    count = 300 if service.is_cluster else 2000
    with student.started("-p", student.project("sleep 0.3"), "--array", f"0-{count - 1}", "--debug") as client:
        eventually(lambda: "running" in student.http("GET", "/v1/groups/1").json.get("counts", ()))
        for user in (service.student(), student):
            job = user.finish("true")
            started = (student.http("GET", f"/v1/groups/1/jobs/{index}").json["started_at"] for index in range(40))
            assert sum(job["submitted_at"] < (time or "") < job["started_at"] for time in started) <= 2
        client.send_signal(signal.SIGINT)
        requests = client.stderr.read().decode()
        assert (client.wait(), requests.count("GET /v1/groups/1/jobs/"), "did not run" in requests) == (130, 1, False)
    assert student.http("GET", "/v1/groups").json["groups"][0]["counts"]["cancelled"] > count - 50


@pytest.mark.parametrize("text", ["5-1", "a", "1,,2", "0-9:0", "0-2000", "0-999999999"])
def test_a_bad_range_is_refused_before_the_upload(student, text):
    result = student.rai("-p", student.project("true"), "--array", text)
    assert (result.returncode, result.stderr.startswith(f"✱ Error: --array {text} is")) == (125, True)


@pytest.mark.both_sizes
def test_one_refused_job_refuses_all_and_a_repeat_adds_none(student):
    path, answer = submit(student, {}, {"spec": spec_of("true", limits={"memory": "16GiB"})})
    assert "--max-memory 16GiB" in answer.detail
    assert student.http("GET", path).json["states"] == []
    request = {
        "source": student.http("POST", "/v1/sources", tar_of({})).json["id"],
        "spec": spec_of("true"),
        "jobs": [{}, {}],
    }
    assert [len(student.http("POST", f"{path}/jobs", request).json["states"]) for _ in range(2)] == [2, 2]
    for member in ({"inputs": [["a", "../b"]]}, {"environment": {"A;B": ""}}, {"program": {"stdout": "a/b"}}):
        assert submit(student, member)[1].status == 400


@pytest.mark.both_sizes
def test_a_programs_words_and_variables_reach_it_untouched(student):
    odd = "$HOME `id` 'a' \"b\" \\ *\n$(RAI_UNKNOWN)"
    argv = ["sh", "-c", 'printf "%s|" "$0" "$1" "$ODD" "$AT"; cat; echo oops >&2', odd, ""]
    member = {
        "program": {"argv": argv, "stdin": "in put", "stdout": "out", "stderr": "err"},
        "environment": {"ODD": odd, "AT": "slot@$(RAI_EXECUTOR)", "UID": "5"},
        "inputs": [["text", "in put"]],
        "outputs": [],
    }
    job = finish(student, member, files={"text": "fed"})
    assert files_of(job) == {"out": f"{odd}||{odd}|slot@{job['executor']}|fed", "err": "oops\n"}
    assert b"fed" in student.log(job)


@pytest.mark.parametrize(
    ("program", "said"),
    [
        ({"entrypoint": True}, "entry cmd"),
        ({"entrypoint": True, "argv": ["own"]}, "entry own"),
        ({"argv": ["echo", "own"]}, "own"),
    ],
)
def test_the_entrypoint_is_kept_on_request(service, student, program, said):
    import_image(service.engine, "rai-test/entry:1", root_tar(), 'ENTRYPOINT ["echo", "entry"]', 'CMD ["cmd"]')
    job = finish(student, {"program": program}, spec=spec_of("true", image="rai-test/entry:1"))
    assert student.log(job).decode() == f"{said}\n"


def test_a_job_gets_only_its_inputs_and_returns_only_what_it_changed(student):
    files = {"a/same": "1", "a/edited": "1", "a/deep/x": "x", "a.b/no": "", "b/y": "y", "other": ""}
    command = "find /src . -type f | sort | xargs echo > /tmp/list; mv /tmp/list .; echo 2 > edited; touch deep/new"
    command += "; ln -s deep/x link; ln -s /etc out; ln -s out/passwd stolen"
    member = {"program": shell(command), "inputs": [["a", ""], ["b", "to/b"]], "outputs": "changed"}
    expected = {"list": "./deep/x ./edited ./same ./to/b/y\n", "edited": "2\n", "link": "x"}
    assert files_of(finish(student, member, files=files)) == expected
    named = member | {"outputs": ["to", "deep/new", "missing"]}
    assert files_of(finish(student, named, files=files)) == {"to/b/y": "y", "deep/new": ""}
    clash = finish(student, member | {"inputs": [["other", "b"], ["b/y", "b/y"]]}, files=files)
    assert (clash["state"], "only one is a folder" in clash["reason"]) == ("failed", True)


def test_a_copy_of_an_endless_stream_stops_at_the_disk_limit(student):
    job = finish(student, {"program": shell("yes", stdout="out")}, spec=spec_of("true", limits={"disk": "32MiB"}))
    assert (job["state"], zip_of(job).getinfo("out").file_size) == ("out_of_disk", 32 << 20)


@pytest.mark.parametrize(("status", "success_code", "attempts"), [(1, 0, 4), (0, 0, 1), (1, 1, 1)])
def test_retries_go_on_until_the_success_code(student, status, success_code, attempts):
    job = finish(student, {"program": shell(f"exit {status}"), "retries": 3, "success_code": success_code})
    assert (job["attempt"], job["exit_code"]) == (attempts, status)


def test_a_repeat_with_more_jobs_is_held_to_the_waiting_limit(deploy):
    service = deploy(slots=1, max_group=2)
    student = service.student()
    student.submit("sleep 600")
    paths = [submit(student, {})[0] for _ in range(5)]
    request = {"source": student.http("POST", "/v1/sources", tar_of({})).json["id"], "spec": spec_of("true")}
    statuses = [student.http("POST", f"{path}/jobs", request | {"jobs": [{}, {}]}).status for path in paths]
    assert statuses == [201, 429, 429, 429, 429]
    assert student.http("POST", f"{paths[0]}/jobs", request | {"jobs": [{}, {}]}).status == 201

"""The client as a Python library, against a real service."""

import gc
import os
import warnings

import pytest

from rai_client import Client, Failure, Refused, Reporter
from tests.harness.clients import spec_of
from tests.harness.processes import eventually


@pytest.fixture(autouse=True)
def _at_home_and_silent(student, monkeypatch, capfd):
    monkeypatch.setattr(os, "environ", student.env)
    yield
    assert capfd.readouterr() == ("", "")


@pytest.fixture
def client():
    with Client() as client:
        yield client


def test_a_folder_runs_and_its_output_and_results_come_back(client, student, tmp_path):
    folder = student.project("cat /src/in", r"printf '\377' >&2", "cp /src/in out", files={"in": "hello\n"})

    job = client.submit(folder)

    assert job.wait() is job
    assert (job.state, job.exit_code) == ("succeeded", 0)
    assert job.log() == student.log(job.id) == b"hello\n\xff"
    job.download(str(tmp_path / "results"))
    assert (tmp_path / "results/out").read_text() == "hello\n"


def test_events_keep_the_streams_apart_and_end_with_the_job(client, student):
    job = client.submit(student.project("echo out", "echo err >&2; exit 3"))

    events = list(job.events())

    assert [event.data["text"] for event in events if event.name == "step"] == ["echo out", "echo err >&2; exit 3"]
    assert [(event.name, event.output) for event in events if event.output] == [
        ("stdout", b"out\n"),
        ("stderr", b"err\n"),
    ]
    assert (events[-1].name, events[-1].data["id"]) == ("end", job.id)
    assert (job.state, job.exit_code) == ("failed", 3)


def test_a_job_can_be_asked_about_and_cancelled_while_its_events_are_read(student):
    class Requests(Reporter, list):
        debug = list.append

    with Client(reporter=(requests := Requests())) as client:
        job = client.submit(student.project("echo started; sleep 100"))
        for event in job.events():
            if event.output:
                assert (job.state, job.exit_code, job.log()) == ("running", None, b"started\n")
                job.cancel()

    assert job.state == "cancelled"
    assert sum("/events" in request for request in requests) == 1


def test_the_state_follows_the_job_and_events_may_be_left_unread(client, student):
    job = client.submit(student.project("sleep 100"))
    next(job.events())
    eventually(lambda: job.state == "running", what="the job's start")
    student.cancel(job.id)
    assert job.state == "cancelled"


def test_jobs_are_found_again_by_id_and_listed_the_latest_first(client, student):
    first, second = (student.finish(command)["id"] for command in ("true", "false"))
    assert [(job.id, job.state) for job in client.jobs()] == [(second, "failed"), (first, "succeeded")]
    assert [job.id for job in client.jobs(1)] == [second]
    assert client.job(second).exit_code == 1


def test_another_spec_and_options_take_the_place_of_the_folders(client, student):
    folder = student.project("echo usual", files={"other.yml": spec_of("false", "echo other")})
    assert client.submit(str(folder), "other.yml", keep_going=True).wait().log() == b"other\n"


def test_a_reporter_hears_what_the_command_would_print(student):
    class Notices(Reporter, list):
        say = list.append

    folder = student.project("touch made", files={".rai_secret": "x"})
    with Client(reporter=(notices := Notices())) as client:
        client.submit(folder).wait().download(folder / "out")

    assert notices[0] == "Not sending .rai_secret, which holds your keys."
    assert notices[1].startswith(f"Uploaded {folder.name} (1 entry")
    assert notices[2:] == [f"Unpacked 1 file of /build into {folder / 'out'}."]


def test_whatever_goes_wrong_is_a_failure(client, student):
    folder = student.project("sleep 100", files={"bad.yml": "commands: 5"})
    with pytest.raises(Failure, match="is not a folder"):
        client.submit(folder / "absent")
    with pytest.raises(Failure, match=r"absent\.yml cannot be used"):
        client.submit(folder, "absent.yml")
    with pytest.raises(Refused, match=r"bad\.yml"):
        client.submit(folder, "bad.yml")
    with pytest.raises(Refused) as refused:
        client.job("no such/job").wait()
    assert refused.value.status == 404

    job = client.submit(folder)
    with pytest.raises(Failure, match="is still"):
        job.download(folder / "out")
    job.cancel()
    assert not (folder / "out").exists()

    (student.home / ".rai_profile").unlink()
    with pytest.raises(Failure, match="There is no"):
        Client()


def test_a_client_that_is_never_closed_leaves_no_socket_open(student):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResourceWarning)
        assert Client().submit(student.project("true")).wait().state == "succeeded"
        gc.collect()
    assert not caught

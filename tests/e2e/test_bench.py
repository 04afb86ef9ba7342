"""`rai bench`, the operator's load test."""

import json
import signal
import zipfile

import pytest

from rai_client.bench.report import histogram, percentile
from rai_client.bench.timed_job import PHASES, is_sound_zip, phases
from tests.harness.course import enrol, enrolled, publish
from tests.harness.processes import eventually

SETTINGS = {"slots": 2, "max_streams": 3}


def bench(student, command, *words):
    result = student.rai("bench", "--json", "-p", student.project(command), *words)
    return result.returncode, json.loads(result.stdout)


def jobs_of(student):
    return sorted(student.http("GET", "/v1/jobs").json["jobs"], key=lambda job: job["submitted_at"])


def test_it_runs_real_jobs_so_many_at_a_time_and_times_each_phase(student):
    status, report = bench(student, "echo hello | tee file", "--concurrency_count=2", "--iteration_count=3", "-s", "x")
    assert (status, report["jobs"], report["succeeded"], report["failures"]) == (0, 3, 3, [])
    assert report["jobs_per_second"] == 3 / report["seconds"]
    assert tuple(report["phases"]) == PHASES
    for phase in report["phases"].values():
        assert 0 <= phase["p50"] <= phase["p95"] <= phase["p99"] <= report["phases"]["total"]["p99"]
    assert sum(bar["count"] for bar in report["histogram"]) == 3
    *earlier, last = jobs_of(student)
    assert last["submitted_at"] >= min(job["ended_at"] for job in earlier)
    assert student.log(last).strip() == b"hello"


def test_a_class_with_open_pages_hands_in_and_is_graded(service):
    enrol(service, [["username", "role"], ["ta", "ta"], ["ada", "student"], ["bo", "student"]])
    publish(service, "name: lab1\ngrade: {run: [cat out]}\nscore: {pattern: 'Score: (.+)', best: highest}")
    ta, ada, profiles = enrolled(service, "ta"), enrolled(service, "ada"), service.folder / "profiles"
    (profiles / "ta.rai_profile").unlink()
    night = "--submit", "lab1", "--profiles", profiles, "--seconds", 0
    status, report = bench(ta, "echo Score: 3 > out", *night)
    assert (status, report["students"], report["graded"], report["wrongly_late"], report["failures"]) == (
        0,
        2,
        2,
        0,
        [],
    )
    assert all(0 < each["p50"] <= each["p95"] <= each["most"] for each in report["waits"].values())
    assert report["waits"]["grade_shown"]["most"] < report["waits"]["graded"]["most"]
    assert [each["score"] for each in ada.http("GET", "/v1/submissions").json["submissions"]] == [3]


def test_failures_are_counted_by_reason_and_fail_the_command(student):
    status, report = bench(student, "exit 3", "--iteration-count", 2)
    (failure,) = report["failures"]
    assert (status, report["failed"], failure["count"], report["phases"]["total"]) == (1, 2, 2, None)
    assert failure["reason"] == "failed: " + student.job(failure["example"])["reason"]


def test_refusals_for_rate_are_counted_apart_and_the_advice_ends_them(service):
    student = service.student(max_rate=1)
    words = "bench", "-p", student.project("true"), "--iteration_count=2"
    status, screen = student.on_a_terminal(*words)
    assert status == 0
    for text in (" of 2: ", "1 succeeded, 1 refused for rate in", "jobs a second", "p99", "TOTAL UP TO"):
        assert text in screen
    assert student.rai(*words).returncode == 125, "nothing was measured"
    service.raid(*screen.split("`")[1].split()[1:])
    assert student.rai(*words).stdout.startswith("2 succeeded in")


def test_arrivals_wait_for_no_earlier_job_and_ctrl_c_cancels_them_all_and_reports(student):
    words = "bench", "--json", "-p", student.project("sleep 600"), "--iteration_count=3", "--concurrency_count=1"
    with student.started(*words, "--rate=50") as client:
        eventually(lambda: len(jobs_of(student)) == 3)
        client.send_signal(signal.SIGINT)
        report = json.loads(client.communicate()[0])
    assert (client.returncode, report["cancelled"], report["failed"]) == (130, 3, 0)
    assert [job["state"] for job in jobs_of(student)] == ["cancelled"] * 3


def test_a_job_that_cannot_be_followed_fails_and_is_not_left_behind(student):
    with student.started("bench", "--json", "-p", student.project("sleep 600"), "--iteration_count=4") as client:
        eventually(lambda: any(job["cancel_requested"] for job in jobs_of(student)))
        client.send_signal(signal.SIGINT)
        report = json.loads(client.communicate()[0])
    assert (report["cancelled"], report["failed"], report["refused"]) == (3, 1, 0)
    assert "following 3 jobs" in report["failures"][0]["reason"]


@pytest.mark.parametrize(
    ("word", "complaint"),
    [
        ("--iteration_count=0", "whole number from 1 to 100000"),
        ("--concurrency-count=501", "whole number from 1 to 500"),
        ("--rate=nan", "number from 0.001 to 1000"),
        ("--detach", "Leave out"),
        ("--arch=nonsense", "nonsense"),
    ],
)
def test_a_bad_request_submits_nothing(student, word, complaint):
    result = student.rai("bench", "-p", student.project("true"), word)
    assert (result.returncode, result.stdout, jobs_of(student)) == (125, "", [])
    assert complaint in result.stderr


def test_phases_come_from_both_clocks_which_need_not_agree():
    instants = {"submitted_at": "00.000", "started_at": "02.000", "ended_at": "10.000"}
    job = {name: f"2001-01-01T00:00:{second}Z" for name, second in instants.items()} | {"run_seconds": 4}
    moments = {"accepted": 1, "step": 6, "output": 7, "end": 11, "fetched": 11.5}
    assert phases(job, moments) == dict(zip(PHASES, (1, 2, 3, 7, 4, 1.5, 11.5), strict=True))
    assert phases(job, moments | {"step": 11})["start"] == 4, "news of the first command came late"


def test_percentiles_and_the_histogram_show_a_straggler():
    times = [1.0] * 90 + [float(seconds) for seconds in range(3, 12)] + [1000.0]
    assert [percentile(times, rank) for rank in (50, 95, 99, 100)] == [1, 7, 11, 1000]
    assert [bar["count"] for bar in histogram(times)] == [90, 1, 4, 4, 0, 0, 0, 0, 0, 1]
    assert histogram([2.0, 2.0]) == [{"up_to": 2.0, "count": 2}]


def test_a_damaged_zip_is_noticed(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "build.zip", "w") as archive:
        archive.writestr("file", "hello")
    sound = path.read_bytes()
    assert is_sound_zip(path)
    for damaged in (sound.replace(b"hello", b"jello"), sound[:-10]):
        path.write_bytes(damaged)
        assert not is_sound_zip(path)

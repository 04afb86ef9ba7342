"""`raid serve` is killed, or told to stop."""

import signal

from tests.faults.inspection import assert_held_job_succeeds, record_of
from tests.harness.processes import eventually


def test_after_sigkill_it_finishes_every_job_that_it_had_accepted(deploy, gates):
    service = deploy(slots=2, **gates.settings)
    student, raid = service.student(), service.services["serve"]
    running, gate = gates.held_job(student)
    (orphan,) = service.containers_of(running)
    others = [student.submit(f"echo {number}") for number in range(6)]
    raid.kill()

    raid.start().wait_until_healthy()
    assert orphan not in service.engine.containers()
    gate.open()
    assert_held_job_succeeds(student, running, attempt=2)
    for number, job_id in enumerate(others):
        assert student.wait(job_id)["state"] == "succeeded"
        assert student.log(job_id) == f"{number}\n".encode()
    service.wait_until_nothing_is_left()


def test_a_job_is_tried_three_times_and_then_ends_as_our_fault(deploy, gates):
    service = deploy(**gates.settings)
    student, raid = service.student(), service.services["serve"]
    project = student.project("echo began", gates.new().command)
    with student.started("-p", project, env={"RAI_PATIENCE": "200"}) as client:
        for _ in range(3):
            assert client.stdout.readline() == b"began\n"
            raid.kill()
            raid.start()
        rest, said = client.communicate()

    assert (client.returncode, rest) == (125, b"")
    assert said.count(b"The job starts again") == 2
    assert b"ended by the service's fault" in said
    assert b"restarted; gave up after 3 attempts" in said
    service.wait_until_nothing_is_left()


def test_sigterm_finishes_the_running_job_and_keeps_the_waiting_one(deploy, gates):
    service = deploy(slots=1, **gates.settings)
    student, raid, gate = service.student(), service.services["serve"], gates.new()
    project = student.project("echo began", gate.command, "echo ended | tee out")
    with student.started("-p", project) as client:
        assert client.stdout.readline() == b"began\n"
        waiting = student.submit("true")
        raid.popen.send_signal(signal.SIGTERM)
        eventually(lambda: "draining" in raid.log.read_text())
        gate.open()
        assert raid.popen.wait(60) == 0
        rest, said = client.communicate()
    assert (client.returncode, rest) == (0, b"ended\n"), said
    assert record_of(service, waiting).state == "queued"

    raid.start().wait_until_healthy()
    job = student.wait(waiting)
    assert (job["state"], job["attempt"]) == ("succeeded", 1)

"""Executors that die, lose touch, fall sick or are told to leave."""

import signal
import subprocess

import pytest

from rai_shared.units import MIB
from tests.faults.inspection import assert_held_job_succeeds, executor_of, record_of, wait_for_status
from tests.harness import servers
from tests.harness.images import import_test_images
from tests.harness.processes import eventually, running
from tests.harness.proxy import Relay


@pytest.fixture(scope="module")
def cluster(new_cluster):
    with new_cluster(1, lease="6s") as cluster:
        yield cluster


@pytest.fixture
def student(cluster):
    return cluster.student()


@pytest.fixture
def join(cluster):
    """Another executor, as if on a machine of its own: no neighbour sweeps up after it. Its name is its queue."""
    joined = []

    def join(name, **settings):
        settings = {"name": name, "labels": name, "data": cluster.folder / name} | settings
        joined.append(cluster.launch("executor", name, **settings))
        return joined[-1].wait_until_healthy()

    yield join
    for executor in joined:
        executor.stop()


def test_a_lost_executors_job_starts_again_elsewhere_and_its_orphans_go_when_it_returns(cluster, student, gates, join):
    doomed, gate = join("doomed", labels="pair"), gates.new()
    project = student.project("echo began", gate.command, "echo ended")
    with student.started("-p", project, "--queue", "pair") as client:
        assert client.stdout.readline() == b"began\n"
        (orphan,) = cluster.engine.containers("rai.executor=doomed")
        join("heir", labels="pair")
        doomed.kill()
        assert client.stdout.readline() == b"began\n"
        assert len(cluster.engine.containers("rai.executor=heir")) == 1

        assert cluster.engine.inspect(orphan)["State"]["Running"]
        doomed.start().wait_until_healthy()
        assert not cluster.engine.containers("rai.executor=doomed")
        assert not list(cluster.folder.glob("doomed/work/*/rai-*"))

        gate.open()
        rest, said = client.communicate()
    assert (client.returncode, rest) == (0, b"ended\n")
    assert b"The job starts again as attempt 2, because executor doomed stopped answering." in said


def test_an_executor_that_is_cut_off_stops_its_jobs_when_its_lease_is_over(cluster, student, gates, broker, join):
    with Relay(broker.port) as relay:
        remote = join("remote", labels="far", amqp_url=broker.url.replace(str(broker.port), str(relay.port)))
        job_id, gate = gates.held_job(student, query="?queue=far")
    eventually(lambda: not cluster.containers_of(job_id), what="the job to be stopped")
    assert "lost touch with the scheduler" in remote.log.read_text()
    assert not remote.is_healthy()

    join("near", labels="far")
    gate.open()
    assert_held_job_succeeds(student, job_id, attempt=2)
    assert executor_of(cluster, job_id) == "near"


def assert_waits_while_sick(cluster, student, name, trouble):
    assert trouble in wait_for_status(cluster, name, "sick").trouble
    job_id = student.submit("true", query=f"?queue={name}")
    assert student.finish("true")["state"] == "succeeded"  # so the scheduler has had its chance to place the first
    record = record_of(cluster, job_id)
    assert (record.state, record.attempt) == ("queued", 1)
    return job_id


def test_an_executor_whose_engine_is_down_takes_no_jobs_until_it_is_back(cluster, student, gates, join):
    with running(servers.DockerEngine(cluster.folder / "docker")) as engine:
        import_test_images(engine)
        executor = join("frail", docker_host=engine.url)
        interrupted, gate = gates.held_job(student, query="?queue=frail")
        engine.stop()
        waiting = assert_waits_while_sick(cluster, student, "frail", "its engine is down")

        gate.open()
        engine.start()
        assert_held_job_succeeds(student, interrupted, attempt=2)
        job = student.wait(waiting)
        assert (job["state"], job["attempt"]) == ("succeeded", 1)
        eventually(lambda: not engine.job_containers())
        executor.stop()
        assert not engine.containers()
        assert not list(cluster.folder.glob("frail/work/*/rai-*"))


def test_an_executor_that_is_short_of_disk_takes_no_jobs_until_there_is_room(cluster, student, join):
    disk = cluster.folder / "cramped"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk], check=True)
    try:
        executor = join("cramped", min_free_disk="24MiB")
        (disk / "ballast").write_bytes(bytes(16 * MIB))
        waiting = assert_waits_while_sick(cluster, student, "cramped", "of disk is free")

        (disk / "ballast").unlink()
        job = student.wait(waiting)
        assert (job["state"], job["attempt"]) == ("succeeded", 1)
        executor.stop()
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_sigterm_lets_an_executor_finish_its_jobs_and_take_no_more(cluster, student, gates, join):
    executor = join("leaving")
    job_id, gate = gates.held_job(student, query="?queue=leaving")
    executor.popen.send_signal(signal.SIGTERM)
    wait_for_status(cluster, "leaving", "draining")
    later = student.submit("true", query="?queue=leaving")

    gate.open()
    assert executor.popen.wait(60) == 0
    assert_held_job_succeeds(student, job_id, attempt=1)
    wait_for_status(cluster, "leaving", "gone")
    record = record_of(cluster, later)
    assert (record.state, record.attempt) == ("queued", 1)
    assert not cluster.engine.containers("rai.executor=leaving")

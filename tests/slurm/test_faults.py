"""What a cluster does to batch jobs, and what befalls their executor, loses no job and runs none twice at once."""

import os
import subprocess
import time

import pytest

from tests.faults.inspection import assert_held_job_succeeds, record_of, times_logged
from tests.harness.pools import waits_for
from tests.harness.processes import eventually, listens
from tests.harness.slurm.cluster import LOST_ANSWER
from tests.harness.volumes import files_in

SETTINGS = {"lease": "12s", "slurm_max_pending": 2}
A100 = {"count": 1, "architecture": "ampere"}  # of which the cluster has one
QUICK = "echo began", "echo ended | tee out"


@pytest.fixture
def cluster(service):
    return service.engine.cluster


@pytest.fixture(autouse=True)
def _no_job_ends_twice_or_leaves_anything(service):
    yield
    assert set(times_logged(service, "job ended").values()) <= {1}
    service.wait_until_nothing_is_left()


def assert_starts_again(service, student, job_id, gate, reason):
    eventually(lambda: record_of(service, job_id).setbacks)
    gate.open()
    assert_held_job_succeeds(student, job_id, attempt=2)
    assert record_of(service, job_id).setbacks[0].reason == reason


def submissions_of(cluster, job_id):
    return [call for call in cluster.calls("sbatch") if job_id in call]


def test_a_job_that_the_clusters_staff_cancel_starts_again(service, student, gates, cluster):
    job_id, gate = gates.held_job(student)
    cluster.run("scancel", *service.containers_of(job_id))
    assert_starts_again(service, student, job_id, gate, "its job in Slurm was cancelled")


def test_a_pre_empted_job_starts_again_with_what_it_had_written_to_its_volume(service, student, gates, cluster):
    gate, volumes = gates.new(), {"out": {"path": "/out", "write": True}}
    job_id = student.submit("echo run >>/out/runs; echo began", gate.command, "echo ended | tee out", volumes=volumes)
    student.wait_for_output(job_id, "began")
    cluster.pre_empt(cluster.node_of(*service.containers_of(job_id)))
    assert_starts_again(service, student, job_id, gate, "Slurm pre-empted it")
    assert files_in(student, "out") == {"runs": "run\nrun\n"}


def test_a_failed_nodes_job_starts_again_and_a_later_job_clears_its_disk(service, student, gates, cluster):
    job_id, gate = gates.held_job(student)
    [left] = cluster.node_disk.iterdir()
    cluster.fail_node(node := cluster.node_of(*service.containers_of(job_id)))
    os.utime(left, (0, 0))
    cluster.mend_node(node)
    assert_starts_again(service, student, job_id, gate, "its node failed")


def test_jobs_outlast_a_restart_of_the_controller(service, student, gates, cluster):
    job_id, gate = gates.held_job(student)
    cluster.controller.stop()
    meanwhile = student.submit(*QUICK)
    gate.open()
    assert_held_job_succeeds(student, job_id, attempt=1)
    cluster.controller.start()
    assert_held_job_succeeds(student, meanwhile, attempt=1)


def test_a_job_whose_sbatch_timed_out_after_it_was_taken_is_found_by_its_name(student, cluster):
    with cluster.fault("sbatch", LOST_ANSWER):
        assert_held_job_succeeds(student, job_id := student.submit(*QUICK), attempt=1)
    assert len(submissions_of(cluster, job_id)) == 1


def test_a_job_that_the_controller_has_lost_starts_again_and_its_id_is_left_alone(service, student, cluster):
    other = service.engine.run("sbatch", "--parsable", "--hold", "--wrap=true").strip()
    with cluster.fault("sbatch", f"echo {other}; exit"):
        job_id = student.submit(*QUICK)
        eventually(lambda: submissions_of(cluster, job_id))
        time.sleep(0.5)
    assert_held_job_succeeds(student, job_id, attempt=2)
    assert record_of(service, job_id).setbacks[0].reason == "Slurm has lost its job"
    assert other in service.engine.slurm_jobs()
    cluster.run("scancel", other)


def test_a_job_that_slurm_has_taken_twice_runs_once(student, cluster):
    with cluster.fault("sbatch", 'script=$(cat); "$real" "$@" <<<"$script" >/dev/null; exec <<<"$script"'):
        before = len(cluster.calls("apptainer exec"))
        assert_held_job_succeeds(student, student.submit(*QUICK), attempt=1)
    assert len(cluster.calls("apptainer exec")) == before + 1


def test_max_submit_jobs_is_a_wait_in_which_one_job_asks_less_and_less_often(student, cluster):
    refusal = "AssocMaxSubmitJobLimit", "Batch job submission failed: Job violates accounting/QOS policy"
    with cluster.fault("sbatch", "".join(f"echo 'sbatch: error: {line}' >&2\n" for line in refusal) + "exit 1"):
        jobs = [student.submit(*QUICK) for _ in range(2)]
        for job_id in jobs:
            waits_for(student, job_id, "waiting for room in Slurm's queue")
        assert sum(bool(submissions_of(cluster, job_id)) for job_id in jobs) == 1
    for job_id in jobs:
        assert_held_job_succeeds(student, job_id, attempt=1)


def test_only_so_many_jobs_pend_and_they_keep_their_place_through_a_restart(service, student, gates, cluster):
    running, gate = gates.held_job(student, gpu=A100)
    *pending, queued = [student.submit(*QUICK, gpu=A100) for _ in range(3)]
    for job_id in pending:
        waits_for(student, job_id, "waiting in Slurm's queue")
    assert student.job(queued)["state"] == "queued"
    (serve := service.services["serve"]).kill()
    with cluster.fault("sbatch", "echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1"):  # for the canary
        serve.start()
        eventually(lambda: listens(int(service.url.rpartition(":")[2])))
        gate.open()
        for job_id in (running, *pending):
            assert_held_job_succeeds(student, job_id, attempt=1)
            assert len(submissions_of(cluster, job_id)) == 1
    assert_held_job_succeeds(student, queued, attempt=1)


def test_a_node_whose_shared_folder_hangs_stops_its_job_after_the_lease(service, student, gates):
    job_id = student.submit(
        "echo began", f"exec -a {(name := f'sleeper-{os.getpid()}')} bash -c '{(gate := gates.new()).command}'"
    )
    student.wait_for_output(job_id, "began")
    (serve := service.services["serve"]).kill()
    [orders] = service.settings["data"].glob("work/*/jobs/*/orders")
    os.mkfifo(fifo := orders.with_name("fifo"), 0o644)  # which blocks whoever opens it, as a hard mount does
    fifo.replace(orders)

    def runs():
        return subprocess.run(["pgrep", "-f", f"^{name}"], capture_output=True).returncode == 0

    eventually(runs)
    eventually(lambda: not runs())
    service.engine.run("scancel", *service.containers_of(job_id))
    orders.unlink()
    gate.open()
    serve.start().wait_until_healthy()
    assert student.wait(job_id)["state"] == "succeeded"


def test_an_executor_that_is_stopped_leaves_nothing_in_slurm_or_on_a_node(service, student, gates):
    job_id, gate = gates.held_job(student)
    (serve := service.services["serve"]).stop()
    service.wait_until_nothing_is_left()
    gate.open()
    serve.start().wait_until_healthy()
    assert_held_job_succeeds(student, job_id, attempt=2)


def test_a_cancelled_pending_job_leaves_slurms_queue(service, student, gates):
    running, gate = gates.held_job(student, gpu=A100)
    waits_for(student, job_id := student.submit(*QUICK, gpu=A100), "waiting in Slurm's queue")
    assert student.cancel(job_id)[0]["state"] == "cancelled"
    eventually(lambda: not service.containers_of(job_id))
    gate.open()
    assert student.wait(running)["state"] == "succeeded"


def test_with_no_executor_a_running_job_stops_and_a_pending_one_never_begins(service, student, gates):
    running, gate = gates.held_job(student, gpu=A100)
    waits_for(student, pending := student.submit(*QUICK, gpu=A100), "waiting in Slurm's queue")
    (serve := service.services["serve"]).kill()
    eventually(lambda: not service.engine.job_containers(), 90)
    [log] = service.settings["data"].glob(f"work/*/jobs/*{pending}*/log.0")
    assert (b"ready" in log.read_bytes(), b"began" in log.read_bytes()) == (True, False)
    gate.open()
    serve.start().wait_until_healthy()
    for job_id in (running, pending):
        assert_held_job_succeeds(student, job_id, attempt=2)


def test_a_job_whose_folder_reaches_its_node_late_runs(service, student, cluster):
    jobs = next(service.settings["data"].glob("work/*/jobs"))
    hide = f"(cd {jobs}/* && mv control.tar whole && head -c 99 whole >control.tar)"
    with cluster.fault("sbatch", hide):
        job_id = student.submit(*QUICK)
        [log] = eventually(lambda: [log for log in jobs.glob("*/log.0") if log.stat().st_size])
    time.sleep(1)
    log.with_name("whole").replace(log.with_name("control.tar"))
    assert_held_job_succeeds(student, job_id, attempt=1)


def test_a_job_of_ours_that_nobody_holds_is_cancelled_and_the_accounts_others_are_not(service, student, cluster):
    student.finish("true")
    name = cluster.calls("sbatch")[-1].partition("--job-name=")[2].split()[0]
    held = "sbatch", "--parsable", "--hold", "--wrap=true"
    stray, other = (service.engine.run(*held, f"--job-name={each}").strip() for each in (f"{name}9", "thesis"))
    eventually(lambda: stray not in service.engine.slurm_jobs())
    assert other in service.engine.slurm_jobs()
    cluster.run("scancel", other)

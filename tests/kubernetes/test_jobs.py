"""What is particular to a job in a pod. tests/pools has what every pool does."""

import json

import pytest

from rai_shared.units import MIB
from tests.harness.images import BUSYBOX
from tests.harness.pools import waits_for
from tests.harness.processes import eventually
from tests.harness.volumes import put


def pod_of(service, job_id):
    return eventually(lambda: service.engine.pods(f"rai/job={job_id}"))[0]


def test_a_job_has_no_token_sees_no_helper_and_only_reads_its_data_sets(student):
    job = student.finish(
        "ls /var/run/secrets /rai 2>&1 | grep -c 'No such'",
        "env | grep -c KUBERNETES_ || :",
        "grep -l 'RAI_HELPE[R]=' /proc/[0-9]*/environ 2>/dev/null | wc -l",
        "netstat -ltun | tail -n +3 | wc -l",
        "touch /data/gates/mine 2>&1 | grep -c Read-only",
    )
    assert student.log(job).split() == [b"2", b"0", b"0", b"0", b"1"]


def test_nodes_reach_each_other_and_no_other_jobs(service, student, gates):
    gate = gates.new()
    stranger = student.submit("(echo reached | nc -l -p 7000 &); echo up", gate.command, nodes=2, image=BUSYBOX)
    student.wait_for_output(stranger, "[node-1] up")
    address = pod_of(service, stranger)["status"]["podIP"]
    job = student.finish(
        "(hostname | nc -l -p 7000 &); sleep 0.2",
        launch=["nc node-1 7000", f"nc -w 1 {address} 7000 2>/dev/null || echo shut out"],
        nodes=2,
        image=BUSYBOX,
    )
    gate.open()
    assert student.log(job) == b"[node-0] node-1\n[node-0] shut out\n"
    assert student.wait(stranger)["state"] == "succeeded"
    eventually(lambda: "rai-job-" not in service.engine.kubectl("get", "networkpolicies").stdout)


@pytest.fixture
def cluster(service):
    yield service.engine.cluster
    service.engine.cluster.set_gpus(0)


def test_a_job_pends_with_the_clusters_reason_until_a_node_has_its_gpus(student, cluster):
    gpus = {"count": 4, "architecture": "ampere"}
    with student.started(
        "-p", student.project("echo $CUDA_VISIBLE_DEVICES", gpu=gpus, limits={"time": "2s"})
    ) as client:
        eventually(lambda: b"Waiting for a node with 4 GPUs of ampere or newer (0/1" in client.stderr.readline())
        cluster.set_gpus(4, family="volta")
        assert student.finish("true", gpu={"count": 1})["state"] == "succeeded"
        assert client.poll() is None
        cluster.set_gpus(4, **{"compute.major": 8, "compute.minor": 6})
        assert (client.communicate()[0], client.returncode) == (b"0,1,2,3\n", 0)


def test_no_node_of_a_job_starts_until_all_can(student, cluster):
    cluster.set_gpus(1)
    job_id = student.submit("echo began", nodes=2, gpu={"count": 1})
    waits_for(student, job_id, "waiting for a node with 1 GPU")
    assert student.log(job_id) == b""
    cluster.set_gpus(2)
    assert student.wait(job_id)["state"] == "succeeded"


def test_a_warm_pod_serves_the_next_job_and_gives_way_when_the_quota_is_full(service, student):
    namespace, warm = service.engine, "rai/network=none,!rai/job"
    student.finish("true", limits={"memory": "48MiB"})

    def has_a_warm_pod():
        pods = [pod for pod in namespace.pods(warm) if str(48 * MIB) in json.dumps(pod["spec"])]
        return pods and pods[0]["status"]["phase"] == "Running"

    def is_served_by_a_warm_pod():
        """One that has only just started is not yet offered."""
        eventually(has_a_warm_pod)
        waiting, job_id = namespace.names(warm), student.submit("sleep 1", limits={"memory": "48MiB"})
        used = pod_of(service, job_id)["metadata"]["name"]
        return student.wait(job_id)["state"] == "succeeded" and used in waiting

    eventually(is_served_by_a_warm_pod)

    namespace.apply("ResourceQuota", "lab", spec={"hard": {"pods": "1"}})
    try:
        eventually(lambda: "/1" in namespace.kubectl("get", "quota").stdout)
        job_id = student.submit("true", limits={"memory": "40MiB"})
        waits_for(student, job_id, "waiting for room in the namespace's quota (lab: pods)")
        eventually(lambda: not namespace.pods(warm))
    finally:
        namespace.kubectl("delete", "quota", "lab")
    assert (student.wait(job_id)["state"], student.job(job_id)["attempt"]) == ("succeeded", 1)


def test_an_account_that_may_list_nodes_refuses_what_none_could_run(deploy, kubernetes_namespace):
    kubernetes_namespace.environment["KUBECONFIG"] = str(kubernetes_namespace.cluster.admin_kubeconfig)
    student = deploy(engine=kubernetes_namespace, max_memory="1TiB").student()
    assert "Kubernetes pool of amd64" in student.post("true", gpu={"count": 1}).detail
    assert student.finish("true")["state"] == "succeeded"  # with no more memory than a node has


def test_with_no_cache_a_small_volume_is_copied_in_and_a_large_one_is_refused(deploy, kubernetes_namespace):
    student = deploy(engine=kubernetes_namespace, kubernetes_max_copy="1KiB").student()
    put(student, "small", {"folder/file": "copied\n"})
    put(student, "large", {"file": "x" * 2000})
    job = student.finish("touch /data/in/new 2>&- || cat /data/in/folder/file", volumes={"small": "/data/in"})
    assert student.log(job) == b"copied\n"
    job = student.finish("true", volumes={"large": "/data/in"})
    assert (job["state"], job["attempt"], "a cache on a volume claim" in job["reason"]) == ("failed", 1, True), job

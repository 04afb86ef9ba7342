"""A job never gets a network by accident. Each try aims at a listener of the test's own, on the node."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.inspection import record_of
from tests.harness.clients import http
from tests.harness.processes import eventually

POLICIES = "networking.k8s.io/v1"


def reaches(student, namespace, **spec):
    with namespace.listener() as listener:
        job = student.finish("nc -w 1 {} {} -e true".format(*listener.getsockname()), **spec)
    assert job["exit_code"] in (0, 1), job
    return job["exit_code"] == 0


def trouble_of(service):
    return http("GET", f"{service.url}/healthz").body.decode()


def test_a_job_has_the_network_only_if_it_is_granted(service):
    assert not reaches(service.student(), service.engine)
    assert reaches(service.student(network=True), service.engine, network=True)


def test_a_script_waits_until_a_late_policy_holds(service, student, monkeypatch):
    monkeypatch.setattr(service.engine.cluster, "policy_delay", 8)
    assert not reaches(student, service.engine, limits={"memory": "64MiB"})


def test_another_policy_that_opens_the_network_stops_jobs_until_it_spares_them(service, student, gates):
    job_id, gate = gates.held_job(student)
    service.engine.apply("NetworkPolicy", "allow-dns", POLICIES, spec={"podSelector": {}, "egress": [{}]})
    eventually(lambda: "the NetworkPolicy allow-dns opens the network" in trouble_of(service))
    eventually(lambda: not service.containers_of(job_id))
    gate.open()
    assert student.job(job_id)["state"] == "queued"

    others = {"matchExpressions": [{"key": "rai/network", "operator": "NotIn", "values": ["none"]}]}
    service.engine.apply("NetworkPolicy", "allow-dns", POLICIES, spec={"podSelector": others, "egress": [{}]})
    assert student.wait(job_id)["state"] == "succeeded"
    assert "allow-dns" in record_of(service, job_id).setbacks[0].reason


def test_a_deleted_policy_and_a_deleted_beacon_come_back(service, student):
    [beacon] = service.engine.names("rai/network=beacon")
    service.engine.kubectl("delete", "networkpolicy/rai-no-network", f"pod/{beacon}", "--wait=false")
    assert not reaches(student, service.engine)
    assert set(service.engine.names("rai/network=beacon")) - {beacon}


def test_the_doctor_waits_for_a_pending_canary_and_warns_of_limits_that_are_refused(deploy, kubernetes_namespace):
    namespace = kubernetes_namespace
    namespace.apply("LimitRange", "lab", spec={"limits": [{"type": "Container", "max": {"memory": "1Gi"}}]})
    namespace.apply("ResourceQuota", "lab", spec={"hard": {"pods": "1"}})
    eventually(lambda: "/1" in namespace.kubectl("get", "quota").stdout)
    service = deploy(engine=namespace, start=False, max_memory="2GiB")
    with ThreadPoolExecutor() as thread:
        doctor = thread.submit(service.raid, "doctor", check=False)
        eventually(namespace.pods)
        namespace.kubectl("delete", "quota", "lab")
    assert "a canary pod was cut off" in doctor.result().stdout
    assert re.search("maximum memory usage per Container is 1Gi.*Check RAID_MAX_MEMORY", doctor.result().stdout)


@pytest.fixture
def ignoring(kubernetes_cluster, monkeypatch):
    monkeypatch.setattr(kubernetes_cluster, "enforces_policies", False)
    return kubernetes_cluster


def test_where_policies_are_ignored_no_job_is_taken_and_the_other_mode_is_named(deploy, ignoring, kubernetes_namespace):
    service = deploy(engine=kubernetes_namespace, start=False)
    service.launch("serve", listen=service.settings["listen"])
    doctor = service.raid("doctor", check=False)
    service.services["serve"].wait_until(lambda: "ignores NetworkPolicies" in service.logs())
    student = service.student()
    job_id = student.submit("true")
    eventually(lambda: "NetworkPolicies" in service.raid("fleet").stdout)  # the snapshot follows within a second
    for text in doctor.stdout, trouble_of(service), service.raid("fleet").stdout:
        assert "the cluster ignores NetworkPolicies" in text
        assert "RAID_KUBERNETES_ISOLATION=interface" in text
    assert (doctor.returncode, student.job(job_id)["state"], kubernetes_namespace.pods("rai/job")) == (1, "queued", [])

    refused = service.raid("doctor", kubernetes_isolation="interface", check=False)
    assert "they need the Pod Security level `privileged`" in refused.stdout


def test_the_other_mode_cuts_jobs_off_there_and_refuses_several_nodes(deploy, ignoring):
    namespace = ignoring.namespace("privileged")
    service = deploy(engine=namespace, kubernetes_isolation="interface")
    assert not reaches(student := service.student(), namespace)
    assert reaches(service.student(network=True), namespace, network=True)
    assert "nodes" in student.post("true", nodes=2).detail
    assert service.raid("doctor").returncode == 0


def test_the_doctor_names_a_missing_right_and_a_missing_kubeconfig(deploy, kubernetes_namespace):
    service = deploy(engine=kubernetes_namespace, start=False)
    kubernetes_namespace.kubectl("patch", "role/executor", "--type=json", '-p=[{"op": "remove", "path": "/rules/3"}]')
    assert "this account may not create secrets, delete secrets." in service.raid("doctor", check=False).stdout
    kubernetes_namespace.kubeconfig.unlink()
    assert "there is no such file. Set KUBECONFIG" in service.raid("doctor", check=False).stdout

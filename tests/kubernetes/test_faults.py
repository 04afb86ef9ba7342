"""What a cluster does to pods, and what befalls their executor, loses no job and ends none twice."""

import asyncio
import os
import re
import signal
import subprocess
from unittest import mock

import pytest

from rai_executor.drivers.kubernetes.api import Api
from rai_executor.drivers.kubernetes.informer import Informer
from rai_executor.drivers.kubernetes.pods.manifest import Manifests
from rai_executor.drivers.kubernetes.pods.pod import Pods
from rai_shared.loops import alongside
from rai_shared.models.jobs import Needs
from rai_shared.settings import Settings
from tests.faults.inspection import assert_held_job_succeeds, record_of, times_logged
from tests.harness.processes import eventually, free_port

SETTINGS = {"lease": "20s", "pool_size": 0}
FLOW_CONTROL = "flowcontrol.apiserver.k8s.io/v1"


@pytest.fixture(autouse=True)
def _no_job_ends_twice(service):
    yield
    assert set(times_logged(service, "job ended").values()) <= {1}


def test_an_evicted_or_deleted_pods_job_starts_again(service, student, gates):
    evicted, one = gates.held_job(student, volumes={"out": {"path": "/out", "write": True}})
    deleted, other = gates.held_job(student)
    service.engine.evict(*service.containers_of(evicted))
    service.engine.kubectl("delete", "pod", "--force", "--grace-period=0", *service.containers_of(deleted))
    eventually(lambda: student.job(evicted)["attempt"] == student.job(deleted)["attempt"] == 2)
    one.open(), other.open()
    for job_id, reason in {
        evicted: "the cluster took its pod away (Eviction API",
        deleted: "its pod was deleted",
    }.items():
        assert_held_job_succeeds(student, job_id, attempt=2)
        assert reason in record_of(service, job_id).setbacks[0].reason


def test_a_job_outlasts_a_restart_of_the_api_server(service, student, gates):
    (plain, one), (on_terminal, other) = gates.held_job(student), gates.held_job(student, query="?terminal=true")
    service.engine.cluster.stop_api_server()
    one.open(), other.open()
    meanwhile = student.submit("true")
    service.engine.cluster.start_api_server()
    assert_held_job_succeeds(student, plain, attempt=1)
    assert (student.wait(on_terminal)["attempt"], student.log(on_terminal).strip()) == (1, b"began\r\nended")
    assert student.wait(meanwhile)["state"] == "succeeded"


async def test_a_watch_that_has_expired_misses_no_change(service):
    namespace = service.engine
    with mock.patch.dict(os.environ, namespace.environment):
        async with Api.connect(None) as api:
            await (informer := Informer(api, api.path("networkpolicies"))).load()
            informer._version = "1"  # which the server has long forgotten
            namespace.apply("NetworkPolicy", "later", "networking.k8s.io/v1", spec={"podSelector": {}})
            try:
                async with alongside(informer.run()):
                    await asyncio.to_thread(eventually, lambda: "later" in informer.objects)
            finally:
                namespace.kubectl("delete", "networkpolicy", "later")


async def test_a_pod_and_its_secret_that_could_not_be_deleted_go_with_the_next_sweep(service):
    with mock.patch.dict(os.environ, service.engine.environment):
        async with Api.connect(None) as api:
            pod, manifests = (pods := Pods(api, "other")).new(), Manifests(Settings(), "other")
            async with alongside(pods.informer.run()):
                await pod.place(manifests.of_beacon(pod.name, 60), Needs(), print, secret={"stringData": {"a": "b"}})
            with mock.patch.object(api, "server", f"https://127.0.0.1:{free_port()}"):
                await pod.delete()
            assert pod.name in service.engine.kubectl("get", "secrets").stdout
            await pods.sweep()
    eventually(lambda: pod.name not in service.engine.kubectl("get", "secrets,pods").stdout)


def test_an_idle_stream_to_a_pod_is_probed_so_that_its_silent_death_is_noticed(service, student, gates):
    job_id, gate = gates.held_job(student, query="?terminal=true")
    sockets = subprocess.check_output(["ss", "-tnop", "state", "established"], text=True).splitlines()
    gate.open()
    ours = [line for line in sockets if f"pid={service.services['serve'].popen.pid}," in line]
    assert any(re.search(r"keepalive,\d+sec", line) for line in ours), ours
    assert student.wait(job_id)["state"] == "succeeded"


def test_jobs_outlast_an_api_server_that_answers_429(service, student):
    namespace, everything = (
        service.engine,
        {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]},
    )
    narrow = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    account = {"kind": "ServiceAccount", "serviceAccount": {"namespace": namespace.name, "name": "*"}}
    schema = {
        "priorityLevelConfiguration": {"name": "narrow"},
        "matchingPrecedence": 10,
        "rules": [{"subjects": [account], "resourceRules": [everything]}],
    }
    namespace.apply("PriorityLevelConfiguration", "narrow", FLOW_CONTROL, spec={"type": "Limited", "limited": narrow})
    namespace.apply("FlowSchema", "narrow", FLOW_CONTROL, spec=schema)
    try:
        (student.home / "job.sub").write_text("shell = true\nqueue 4\n")
        assert student.rai("condor", "submit", "job.sub", "--detach").returncode == 0
        rejections = r'rejected_requests_total\{flow_schema="narrow"'
        eventually(lambda: re.search(rejections, namespace.kubectl("get", "--raw=/metrics").stdout))
    finally:
        namespace.kubectl("delete", "flowschema/narrow", "prioritylevelconfiguration/narrow")
    assert student.rai("condor", "wait", 1).returncode == 0
    assert {student.http("GET", f"/v1/groups/1/jobs/{index}").json["attempt"] for index in range(4)} == {1}


def test_a_lost_nodes_job_starts_again(service, student, gates):
    job_id, gate = gates.held_job(student)
    with service.engine.cluster.lose_node():
        eventually(lambda: record_of(service, job_id).setbacks, 90)
    gate.open()
    assert student.wait(job_id)["state"] == "succeeded"
    assert student.log(job_id) == b"began\nended\n"
    assert "its node was out of reach" in record_of(service, job_id).setbacks[0].reason


def test_a_draining_executor_hands_back_what_is_pending(service, student):
    job_id, serve = student.submit("true", gpu={"count": 1}), service.services["serve"]
    eventually(lambda: "waiting for a node" in str(student.job(job_id)["reason"]))
    serve.send(signal.SIGTERM)
    assert serve.popen.wait(60) == 0
    eventually(lambda: not service.containers_of(job_id))
    serve.start().wait_until_healthy()
    assert student.cancel(job_id)[0]["state"] == "cancelled"


def test_a_pod_stops_its_job_if_its_executor_never_returns_and_the_next_boot_sweeps_it(service, student, gates):
    job_id, gate = gates.held_job(student)
    [orphan] = service.containers_of(job_id)
    (serve := service.services["serve"]).kill()
    eventually(lambda: service.engine.pods(f"rai/job={job_id}")[0]["status"]["phase"] == "Failed", 90)
    gate.open()
    serve.start().wait_until_healthy()
    assert_held_job_succeeds(student, job_id, attempt=2)
    eventually(lambda: orphan not in service.engine.names())

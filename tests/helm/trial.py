"""The chart, installed for real. ./scripts/try-helm runs it; its name keeps it out of the usual run."""

import contextlib
import json
import os
import re
import secrets
import subprocess

import pytest
from pydantic.alias_generators import to_camel

from tests.harness import servers
from tests.harness.clients import spec_of
from tests.harness.kubernetes.cluster import Cluster
from tests.harness.kubernetes.machine import ADDRESS, NAME
from tests.harness.kubernetes.tools import CHECKOUT
from tests.harness.processes import eventually, running
from tests.helm.chart import APP_VERSION, REPOSITORY, commands_in
from tests.helm.operators import Operator
from tests.helm.service_image import save_service_image

pytestmark = pytest.mark.timeout(1800)

NEXT_TAG = "next"
GREETING = "Hello from Kubernetes\n"
# It counts until its data set has the file `stop`, so that it prints before, during and after an upgrade.
COUNT = "n=0; until [ -e /data/signals/stop ]; do n=$((n+1)); echo line $n; sleep 0.1; done; echo $n >/build/count"
JOBS = {"datasets": {"signals": "signals"}, "podTemplate": {"metadata": {"labels": {"course": "ece408"}}}}


@pytest.fixture(scope="module")
def cluster(request, root, scratch):
    names = [f"{REPOSITORY}:{tag}" for tag in (APP_VERSION, NEXT_TAG)]
    with running(servers.DockerEngine(scratch / "docker")) as engine:
        archive = save_service_image(engine, request.config.cache.mkdir("images"), names, scratch / "service.tar")
    with running(Cluster(scratch / "kubernetes", services=True)) as cluster:
        cluster.node.import_archive(archive)
        yield cluster


@pytest.fixture
def operator_of(cluster):
    with contextlib.ExitStack() as stack:

        def operator_of(*namespaces):
            for namespace in namespaces:
                stack.callback(namespace.delete)
            stack.callback(show_state, namespaces[0])
            return stack.enter_context(contextlib.closing(Operator(*namespaces)))

        yield operator_of


@pytest.fixture
def volume(cluster):
    """For the next claim, as a provisioner would make it: root's, until the kubelet gives it to a pod's group."""
    folder = cluster.folder / f"volume-{secrets.token_hex(4)}"
    folder.mkdir()
    here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NAME]}]}
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "50Gi"}, "local": {"path": str(folder)}}
    spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [here]}}
    cluster.api.request("POST", "/api/v1/persistentvolumes", {"metadata": {"name": folder.name}, "spec": spec})


@pytest.fixture
def addresses(cluster, scratch, s3):
    """The keys of the chart's Secret, for servers outside the cluster. The broker has the accounts that we ship."""
    passwords = {f"RAI_{name}_PASSWORD": secrets.token_hex(24) for name in ("BROKER", "EXECUTOR")}
    accounts = scratch / "accounts.json"
    accounts.write_bytes(subprocess.check_output([CHECKOUT / "deploy/broker-accounts"], env=os.environ | passwords))
    with (
        running(servers.RabbitMQ(scratch / "rabbitmq", f"load_definitions = {accounts}")) as broker,
        running(servers.MongoDB(scratch / "mongodb")) as database,
    ):
        for server in (broker, database, s3):
            cluster.reach(server.port, ADDRESS)
        at_broker = f"@{ADDRESS}:{broker.port}/rai"
        yield {f"RAID_{name.upper()}": value for name, value in s3.settings("helm").items()} | {
            "RAID_S3_ENDPOINT": f"http://{ADDRESS}:{s3.port}",
            "RAID_MONGO_URL": f"mongodb://{ADDRESS}:{database.port}/rai",
            "RAID_AMQP_URL": f"amqp://rai:{passwords['RAI_BROKER_PASSWORD']}{at_broker}",
            "RAID_EXECUTOR_AMQP_URL": f"amqp://rai-executor:{passwords['RAI_EXECUTOR_PASSWORD']}{at_broker}",
        }


def show_state(namespace):
    """pytest shows it if the test has failed."""
    print(namespace.kubectl("get", "pods,pvc").stdout)
    print(namespace.kubectl("events", "--types=Warning").stdout)
    logs = "logs", "--selector=app.kubernetes.io/name=rai", "--prefix", "--tail=40", "--max-log-requests=20"
    print(namespace.kubectl(*logs, check=False).stdout)


def numbers_in(output):
    return [int(number) for number in re.findall(r"^line (\d+)$", output, re.MULTILINE)]


def read_a_volume_in_a_shell(operator):
    operator.run("mkdir notes reader && echo kept in a volume >notes/note")
    (operator.home / "reader/rai_build.yml").write_text(spec_of("true", volumes={"notes": "/data/notes"}))
    operator.rai("volume put notes notes")
    assert "kept in a volume\n" in operator.run(
        "echo cat /data/notes/note | timeout 240 python3 rai.pyz shell -p reader"
    )


def upgrade_during_a_job(operator, jobs_namespace, signals):
    job_id = operator.submit(COUNT)
    operator.wait_for_output(job_id, "line 10\n")
    assert jobs_namespace.pods(f"rai/job={job_id},course=ece408")
    follower = operator.in_background(f"RAI_PATIENCE=240 python3 rai.pyz attach {job_id} --output results")
    old_pods = {pod["metadata"]["uid"] for pod in operator.own_pods()}

    operator.upgrade(image={"tag": NEXT_TAG}, settings={"max_time": "2h"})
    eventually(lambda: old_pods.isdisjoint(pod["metadata"]["uid"] for pod in operator.own_pods()), 120)
    operator.wait_for_output(job_id, f"line {len(numbers_in(operator.rai(f'logs {job_id}'))) + 10}\n")
    (signals / "stop").touch()

    assert follower.popen.wait(240) == 0, follower.log.read_text()[-3000:]
    job = operator.job(job_id)
    assert (job["state"], job["attempt"]) == ("succeeded", 1)
    every_line = list(range(1, int((operator.home / "results/count").read_text()) + 1))
    assert numbers_in(follower.log.read_text()) == numbers_in(operator.rai(f"logs {job_id}")) == every_line
    assert "2h" in operator.rai("whoami")
    assert GREETING in operator.rai("-p first-job")


def test_one_pod_runs_a_job_by_its_notes_and_keeps_one_through_an_upgrade(cluster, operator_of, volume):
    namespace = cluster.namespace("baseline")
    operator, signals = operator_of(namespace), namespace.claim("signals")
    assert GREETING in operator.type(commands_in(operator.install(jobs=JOBS)))
    operator.run("kubectl exec statefulset/rai -- raid doctor")
    read_a_volume_in_a_shell(operator)
    upgrade_during_a_job(operator, namespace, signals)

    operator.run("helm uninstall rai")
    operator.run("kubectl wait --for=delete pods -l app.kubernetes.io/instance=rai --timeout=5m")
    for kind in ("pods", "networkpolicies"):
        operator.run(f"kubectl delete {kind} -l app.kubernetes.io/managed-by=rai")
    assert not operator.run("kubectl get pods,networkpolicies,secrets,services -o name")
    operator.install()
    operator.run("kubectl rollout status statefulset/rai")
    assert "ada" in operator.run("kubectl exec statefulset/rai -- raid user list")


def test_four_services_run_a_job_by_their_notes_and_keep_one_through_an_upgrade(cluster, operator_of, addresses):
    own, for_jobs = cluster.namespace("restricted"), cluster.namespace("baseline")
    operator, signals = operator_of(own, for_jobs), for_jobs.claim("signals")
    own.kubectl("create", "secret", "generic", "addresses", *(f"--from-literal={k}={v}" for k, v in addresses.items()))
    notes = operator.install(external={"existingSecret": "addresses"}, jobs=JOBS | {"namespace": for_jobs.name})
    assert GREETING in operator.type(commands_in(notes))
    operator.run("kubectl exec statefulset/rai-executor -- raid doctor")
    read_a_volume_in_a_shell(operator)

    held = operator.run("kubectl exec statefulset/rai-executor -- sh -c 'env; cat /etc/rai/*'")
    assert {name for name, value in addresses.items() if value in held} == {"RAID_EXECUTOR_AMQP_URL"}
    may_run_pods = "auth", "can-i", "create", "pods", f"--as=system:serviceaccount:{own.name}:rai-executor"
    assert [each.kubectl(*may_run_pods, check=False).stdout for each in (own, for_jobs)] == ["no\n", "yes\n"]

    upgrade_during_a_job(operator, for_jobs, signals)
    budgets = json.loads(operator.run("kubectl get poddisruptionbudgets -o json"))["items"]
    assert sorted(budget["status"]["expectedPods"] for budget in budgets) == [1, 2, 2, 2]

    as_values = {to_camel(key.removeprefix("RAID_").lower()): value for key, value in addresses.items()}
    operator.upgrade(external=as_values, ingress={"host": "rai.example.edu"}, executor={"replicas": 2})
    assert "rai.example.edu" in operator.run("kubectl get ingress rai")
    assert "url: https://rai.example.edu\n" in operator.run("kubectl exec deployment/rai-archiver -- raid user add bo")


def test_a_first_install_that_went_wrong_says_why_and_an_upgrade_mends_it(cluster, operator_of, volume, monkeypatch):
    monkeypatch.setattr(cluster, "enforces_policies", False)
    operator = operator_of(cluster.namespace("privileged"))
    notes = operator.install(settings={"max_tim": "2h"})
    eventually(lambda: "the nearest is `max_time`" in operator.run("kubectl logs statefulset/rai", check=False), 120)

    operator.upgrade(settings={"max_time": "2h"})
    *preparation, first_job = commands_in(notes)
    operator.type(preparation)
    eventually(lambda: "ignores NetworkPolicies" in operator.run("curl -s http://127.0.0.1:8640/healthz"), 120)
    eventually(lambda: "sick" in operator.rai("queue"))
    assert operator.run("kubectl get statefulset rai -o jsonpath={.status.readyReplicas}") == "1"
    assert "ignores NetworkPolicies" in operator.run("kubectl exec statefulset/rai -- raid doctor", check=False)

    operator.upgrade(jobs={"isolation": "interface"})
    assert GREETING in operator.run(first_job)

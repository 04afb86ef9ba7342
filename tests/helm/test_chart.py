"""What the chart renders. trial.py installs it."""

import argparse
import base64
import json
import subprocess

import pytest
import yaml

from rai_admin.bootstrap.configuration import load_settings
from rai_client.version import __version__
from rai_executor.drivers.kubernetes.pods import labels
from rai_executor.drivers.kubernetes.pods.template import read_template
from rai_shared.settings import Settings
from tests.harness.kubernetes.tools import tool
from tests.helm.chart import APP_VERSION, CHART

pytestmark = pytest.mark.usefixtures("scratch")  # which keeps them out of the quick run, where there is no helm

ADDRESSES = {
    "amqpUrl": "amqp://rai:broker-password@rabbitmq/rai",
    "executorAmqpUrl": "amqp://rai-executor:executor-password@rabbitmq/rai",
    "mongoUrl": "mongodb://rai:database-password@mongodb/rai",
    "s3Url": "s3://bucket/prefix",
    "s3AccessKey": "access-key",
    "s3SecretKey": "secret-key",
    "signingKey": "signing-key" * 3,
}
FORMS = {"one pod": {}, "four services": {"external": ADDRESSES, "ingress": {"host": "rai.example.edu"}}}
NAMESPACED = {"ConfigMap", "Deployment", "Ingress", "PodDisruptionBudget", "Role", "RoleBinding", "Secret", "Service"}
NAMESPACED |= {"ServiceAccount", "StatefulSet"}


def helm(*words, **values):
    command = [tool("helm"), *words, CHART, "--namespace=lab", "--values=-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(**values):
    result = helm("template", "rai", **values)
    assert result.returncode == 0, result.stderr
    return list(filter(None, yaml.safe_load_all(result.stdout)))


def of_kind(objects, *kinds):
    return [each for each in objects if each["kind"] in kinds]


def pods_in(objects):
    templates = (each["spec"]["template"] for each in of_kind(objects, "Deployment", "StatefulSet"))
    return {pod["spec"]["containers"][0]["name"]: pod for pod in templates}


def secrets_of(pod):
    """Each variable that comes from a Secret, with that Secret's name and key."""
    [container] = pod["spec"]["containers"]
    assert "envFrom" not in container
    assert not any("secret" in volume for volume in pod["spec"]["volumes"])
    sources = {each["name"]: each.get("valueFrom", {}).get("secretKeyRef") for each in container["env"]}
    return {name: (source["name"], source["key"]) for name, source in sources.items() if source}


@pytest.fixture(scope="module", params=FORMS)
def form(request):
    return FORMS[request.param]


@pytest.fixture(scope="module")
def objects(form):
    return render(**form)


def test_the_chart_is_of_this_release():
    assert __version__ == APP_VERSION


def test_helm_finds_no_fault(form):
    result = helm("lint", "--strict", **form)
    assert result.returncode == 0, result.stdout


def test_nothing_is_cluster_wide(objects):
    assert {each["kind"] for each in objects} <= NAMESPACED


def test_only_what_runs_jobs_has_a_token_and_it_has_only_the_executors_rules(objects):
    [role], [binding] = of_kind(objects, "Role"), of_kind(objects, "RoleBinding")
    assert role["rules"] == yaml.safe_load((CHART / "files/executor-rules.yaml").read_text())
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": "rai-executor", "namespace": "lab"}]
    for part, pod in pods_in(objects).items():
        rights = pod["spec"]["automountServiceAccountToken"], pod["spec"].get("serviceAccountName")
        assert rights == ((True, "rai-executor") if part in ("serve", "executor") else (False, None))


def test_the_services_pods_are_restricted_and_are_not_taken_for_jobs(objects):
    for pod in pods_in(objects).values():
        assert not labels.OURS.items() & pod["metadata"]["labels"].items()
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert pod["spec"]["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        limits = pod["spec"]["containers"][0]["securityContext"]
        assert (limits["allowPrivilegeEscalation"], limits["capabilities"]) == (False, {"drop": ["ALL"]})


def test_what_runs_jobs_keeps_its_name(objects):
    [pod] = pods_in(of_kind(objects, "StatefulSet")).values()
    own_name = {"name": "RAID_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    assert own_name in pod["spec"]["containers"][0]["env"]


def test_executors_call_back_each_gateways_own_pod_unless_the_operator_names_an_address():
    def variables(**values):
        [container] = pods_in(render(external=ADDRESSES, **values))["gateway"]["spec"]["containers"]
        return [each for each in container["env"] if each["name"] in ("POD_IP", "RAID_GATEWAY_URL")]

    assert variables() == [  # in this order, or Kubernetes would not fill the address in
        {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
        {"name": "RAID_GATEWAY_URL", "value": "http://$(POD_IP):8640"},
    ]
    own = {"name": "RAID_GATEWAY_URL", "value": "https://rai.example.edu"}
    assert variables(gateway={"env": [own]}) == [own]
    assert variables(settings={"gateway_url": own["value"]}) == []


def test_each_service_holds_only_the_secrets_that_it_needs():
    objects = render(external=ADDRESSES)
    [secret] = of_kind(objects, "Secret")
    stored = {
        (secret["metadata"]["name"], key): base64.b64decode(text).decode() for key, text in secret["data"].items()
    }
    held = {part: {stored[each] for each in secrets_of(pod).values()} - {""} for part, pod in pods_in(objects).items()}
    trusted = {ADDRESSES[name] for name in ("amqpUrl", "mongoUrl", "signingKey")}
    assert held == {
        "executor": {ADDRESSES["executorAmqpUrl"]},
        "gateway": trusted,
        "scheduler": trusted,
        "archiver": trusted | {ADDRESSES[name] for name in ("s3Url", "s3AccessKey", "s3SecretKey")},
    }
    assert not any(value in json.dumps(objects) for value in ADDRESSES.values())


def test_an_existing_secret_takes_the_place_of_the_charts_own():
    objects = render(external={"existingSecret": "mine"})
    assert not of_kind(objects, "Secret")
    assert secrets_of(pods_in(objects)["executor"]) == {"RAID_AMQP_URL": ("mine", "RAID_EXECUTOR_AMQP_URL")}


def test_with_a_namespace_for_jobs_the_executor_has_rights_there_alone_and_its_own_claim_of_the_cache():
    objects = render(jobs={"namespace": "jobs", "cache": {"claim": "theirs", "executorClaim": "ours"}})
    assert [each["metadata"]["namespace"] for each in of_kind(objects, "Role", "RoleBinding")] == ["jobs", "jobs"]
    pod, settings = pods_in(objects)["serve"]["spec"], of_kind(objects, "ConfigMap")[0]["data"]["settings.yaml"]
    [mount] = [each for each in pod["containers"][0]["volumeMounts"] if each["name"] == "cache"]
    assert {"name": "cache", "persistentVolumeClaim": {"claimName": "ours"}} in pod["volumes"]
    assert f"kubernetes_cache_claim: theirs\nkubernetes_cache_folder: {mount['mountPath']}\n" in settings


def test_raid_reads_the_settings_and_the_pod_template_as_they_were_given(tmp_path):
    template = {"spec": {"priorityClassName": "low"}}
    objects = render(
        settings={"max_files": 2_000_000, "build_network": False, "slots": None, "allowed_images": ["nvidia/*"]},
        jobs={"isolation": "interface", "datasets": {"mnist": "data/mnist"}, "podTemplate": template},
        **FORMS["four services"],
    )
    for name, text in of_kind(objects, "ConfigMap")[0]["data"].items():
        (tmp_path / name).write_text(text)
    settings = load_settings(argparse.Namespace(config=tmp_path / "settings.yaml"))
    expected = {
        "max_files": 2_000_000,
        "build_network": False,
        "slots": None,
        "allowed_images": ("nvidia/*",),
        "lease": 300,
        "engine": "kubernetes",
        "kubernetes_namespace": "lab",
        "kubernetes_isolation": "interface",
        "kubernetes_datasets": {"mnist": "data/mnist"},
        "public_url": "https://rai.example.edu",
        "archiver_url": "http://rai-archiver.lab.svc:8641",
    }
    assert settings.model_dump(include=set(expected)) == expected
    assert read_template(tmp_path / settings.kubernetes_pod_template.name).spec.priorityClassName == "low"


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"external": ADDRESSES | {"mongoUrl": "", "s3Url": ""}}, "also need external.mongoUrl, external.s3Url."),
        ({"external": ADDRESSES | {"s3SecretKey": ""}}, "Set both external.s3AccessKey and external.s3SecretKey"),
        ({"external": {"existingSecret": "mine", "s3Region": "eu"}}, "Put it in that Secret instead."),
        ({"settings": {"mongo_url": "mongodb://mongodb"}}, "Set external.mongoUrl."),
        ({"settings": {"RAID_MONGO_URL": "mongodb://mongodb"}}, "RAID_MONGO_URL"),
        ({"pods": {"labels": labels.OURS}}, "Take it out of pods.labels."),
        ({"jobs": {"namespace": "jobs", "cache": {"claim": "cache"}}}, "Set jobs.cache.executorClaim"),
        ({"jobs": {"isolaton": "interface"}}, "isolaton"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, message):
    result = helm("template", "rai", **values)
    assert result.returncode
    assert message in result.stderr


def test_no_secret_setting_gets_into_the_config_map():
    secret = [name for name, field in Settings.model_fields.items() if "SecretStr" in str(field.annotation)]
    assert {"mongo_url", "setup_login"} <= set(secret)
    for name in secret:
        assert f"The chart does not take settings.{name}." in helm("template", "rai", settings={name: "a:b"}).stderr

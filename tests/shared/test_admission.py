"""What a spec is given, and what stands against it."""

import pytest

from rai_shared.admission import Options, advice_on, fleet_objection, terms_for
from rai_shared.http.rate_limits import wait_needed
from rai_shared.models.fleet import ExecutorRow, FleetSnapshot, Machine, Shape
from rai_shared.settings import Settings
from rai_shared.spec import Spec
from rai_shared.units import GIB, HOUR
from tests.harness import records
from tests.harness.records import machine, pool

DIGEST = "@sha256:" + "0" * 64


def terms(grants=None, settings=None, options=None, **spec):
    user = records.participant("ada", grants=grants or {})
    return terms_for(Spec(**spec), Options(**options or {}), user, Settings(**settings or {}))


def test_a_job_gets_its_owners_ceilings_unless_it_asks_for_less():
    limits = terms({"max_memory": 16 * GIB}, disk=GIB).work.limits
    assert (limits.time, limits.memory, limits.disk, limits.cores) == (HOUR, 16 * GIB, GIB, 8)


@pytest.mark.parametrize(
    ("field", "ceiling", "said"),
    [
        ("time", HOUR, "limit is 1h. Ask for less, or have the operator run `raid user set ada --max-time 1h1s`"),
        ("memory", 8 * GIB, "resources.limits.memory asks for 8589934593B, and your limit is 8GiB"),
        ("disk", 10 * GIB, "--max-disk 10737418241B"),
        ("cores", 8, "resources.cpu.count asks for 9, and your limit is 8"),
    ],
)
def test_more_than_a_ceiling_is_refused_with_the_limit_named_until_it_is_granted(field, ceiling, said):
    assert not terms(**{field: ceiling}).objections
    [objection] = terms(**{field: ceiling + 1}).objections
    assert objection.status == 403
    assert said in str(objection)
    assert not terms({f"max_{field}": ceiling + 1}, **{field: ceiling + 1}).objections


@pytest.mark.parametrize(
    ("for_all", "for_ada", "allowed"),
    [(False, None, False), (False, True, True), (True, None, True), (True, False, False)],
)
def test_a_users_own_network_grant_wins(for_all, for_ada, allowed):
    assert (not terms({"network": for_ada}, {"network": for_all}, network=True).objections) is allowed


def test_a_grant_alone_gives_no_job_the_network():
    assert not terms({"network": True}).work.network


def test_a_whole_machine_comes_with_a_shorter_time():
    assert terms(exclusive=True).work.limits.time == 300
    by_alias = terms(settings={"queue_aliases": "timing=amd64+exclusive"}, options={"queue": "timing"}, time=301)
    assert by_alias.needs.architecture == "amd64"
    assert "time limit of 5m" in str(by_alias.objections[0])


@pytest.mark.parametrize(
    ("pattern", "allowed", "refused"),
    [
        ("ubuntu", ["ubuntu", "docker.io/library/ubuntu:24.04", f"ubuntu{DIGEST}"], ["ubuntu2", "ubuntu:5000/x"]),
        ("ubuntu:24.*", ["ubuntu:24.04"], ["ubuntu", f"ubuntu:24.04{DIGEST}"]),
        (f"ubuntu{DIGEST}", [f"ubuntu{DIGEST}", f"ubuntu:24.04{DIGEST}"], ["ubuntu"]),
        ("nvidia/*", ["nvidia/cuda:12", "docker.io/nvidia/cuda"], ["nvidia.test/cuda", "r.test/nvidia/cuda"]),
        ("docker.io/library/*", ["gcc:13"], ["someone/gcc", "r.test/gcc"]),
        ("docker.io/*", ["gcc", "someone/gcc"], ["r.test/gcc", "localhost/gcc"]),
        ("py*", ["python:3"], ["py.test/x", "pyone/x"]),
        ("r.test:5000/course/*", ["r.test:5000/course/lab:1"], ["r.test/course/lab", "course/lab"]),
        ("*", ["gcc", "r.test/gcc"], []),
    ],
)
def test_only_listed_images_and_the_default_are_allowed(pattern, allowed, refused):
    def objections(image):
        return [str(objection) for objection in terms(settings={"allowed_images": pattern}, image=image).objections]

    for image in [None, *allowed]:
        assert not objections(image)
    for image in refused:
        assert objections(image)[0].endswith(f"is not allowed here. Use one of: {pattern}.")


def test_the_wait_lasts_until_the_oldest_counted_time_is_a_minute_old():
    assert [wait_needed([100, 110, 120], limit, now=130) for limit in (4, 3, 2)] == [0, 30, 40]


def objection_of(machines, settings=None, **spec):
    rows = [ExecutorRow(name=each.host, machine=each, status="ready", seen_at=0) for each in machines]
    return fleet_objection(terms(**spec).needs, FleetSnapshot(executors=rows), Settings(**settings or {}))


def test_a_job_is_refused_with_the_feature_that_its_machines_lack():
    old, new = machine("old", gpus=1), machine("new", slots=1, features=["commands.strict"])
    assert not objection_of([old], strict=False)
    assert not objection_of([old, new], strict=True)
    assert not objection_of([old], {"on_demand": "amd64"}, strict=True)
    for machines, spec in ([old], {}), ([old, new], {"gpus": 1}), ([old, new], {"nodes": 2, "build": [{"text": "x"}]}):
        assert "too old for commands.strict" in str(objection_of(machines, strict=True, **spec))
    assert "needs any CPU, 2 GPUs. The fleet" in str(objection_of([old], strict=True, gpus=2))


def test_a_job_is_refused_only_if_no_shape_of_a_pool_could_run_it():
    shapes = (
        Shape(architecture="arm64"),
        Shape(architecture="amd64", cores=8, gpus=2, gpu_generation="turing", gpu_memory=15 * GIB),
    )
    for spec in {"cores": 64}, {"gpus": 2, "gpu_memory": 16 * GIB}, {"nodes": 4, "build": [{"text": "x"}]}:
        assert not objection_of([pool(shapes=shapes)], **spec)
    for spec in (
        {"gpus": 3},
        {"gpus": 1, "cores": 9},
        {"gpus": 1, "gpu_generation": "ampere"},
        {"architecture": "s390x"},
    ):
        assert not objection_of([pool()], **spec)
        fleet = "[Kubernetes pool of amd64, 8 cores, 2 GPUs (turing 15GiB); or arm64, no GPU]"
        assert fleet in str(objection_of([pool(shapes=shapes)], **spec))


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"builds_image": True}, "The Kubernetes pool cannot build images."),
        ({"nodes": 2, "build": [{"text": "x"}]}, "unless RAID_KUBERNETES_ISOLATION is `policy`"),
        ({"strict": True}, "too old for commands.strict"),
    ],
)
def test_a_feature_that_a_pool_lacks_is_put_down_to_its_engine_or_to_its_age(spec, cause):
    objection = str(objection_of([pool(features=[])], **spec))
    assert cause in objection
    assert ("too old" in objection) == ("too old" in cause)


def test_a_newer_executor_may_list_features_that_are_unknown_here():
    newer = Machine.model_validate(machine().model_dump() | {"features": ["commands.strict", "teleport"]})
    assert not objection_of([newer], strict=True)


@pytest.mark.parametrize(
    ("command", "is_advised"),
    [("nvcc a.cu", True), ("cd x\n/opt/bin/nvidia-smi -L", True), ("make # no nvcc", False), ("cat nvcc.log", False)],
)
def test_a_gpus_tools_without_a_gpu_get_advice(command, is_advised):
    for key in "build", "launch":
        assert bool([*advice_on(Spec(**{key: [{"text": command}]}))]) is is_advised
    assert not [*advice_on(Spec(build=[{"text": command}], gpus=1))]

"""GPUs, queues and the operator's commands, on real engines. The GPUs are declared, and their hook is a stand-in."""

import json

import pytest

from tests.harness import volumes
from tests.harness.clients import http, zip_of
from tests.harness.images import BUSYBOX
from tests.harness.processes import eventually, free_port, running
from tests.harness.servers import DockerEngine

GPUS = {"gpus": "GPU-a,GPU-b", "gpu_generation": "volta", "gpu_memory": "16GiB"}
HOLD = 'echo "sees $NVIDIA_VISIBLE_DEVICES"', "sleep 600"


def test_no_gpu_is_in_two_jobs_even_with_two_executors_on_one_engine(deploy):
    service = deploy("cluster", executors=2, slots=2, **GPUS)
    student = service.student()
    first, second, third = (student.submit(*HOLD, gpu={"count": 1}) for _ in range(3))

    def handed_to(job_id):
        student.wait_for_output(job_id, "sees")
        [request] = service.engine.inspect(*service.containers_of(job_id))["HostConfig"]["DeviceRequests"]
        assert student.log(job_id).decode() == f"sees {','.join(request['DeviceIDs'])}\n"
        return request["DeviceIDs"]

    taken = handed_to(first)
    assert sorted(taken + handed_to(second)) == ["GPU-a", "GPU-b"]
    assert student.log(student.finish(HOLD[0])) == b"sees void\n"
    eventually(lambda: student.job(third)["reason"] == "all 2 GPUs are busy")
    metrics = http("GET", f"{service.services['scheduler'].url}/metrics").body.decode()
    assert 'rai_jobs_waiting{architecture="any",gpus="1"} 1.0' in metrics

    student.http("DELETE", f"/v1/jobs/{first}")
    eventually(lambda: student.job(third)["state"] == "running")
    assert service.containers_of(first) == []
    assert handed_to(third) == taken

    student.cancel(second, third)
    both = student.finish(HOLD[0], gpu={"count": 2, "architecture": "pascal", "memory": "16GiB"})
    assert student.log(both) == b"sees GPU-a,GPU-b\n"
    for too_much in ({"count": 3}, {"count": 1, "architecture": "ampere"}, {"count": 1, "memory": "24GiB"}):
        assert "2 GPUs (volta 16GiB)" in student.post("true", gpu=too_much).detail


def test_executors_join_by_starting_and_are_picked_by_label_alias_and_architecture(deploy):
    service = deploy("cluster", on_demand="ppc64le", queue_aliases="rai_ppc64le=ppc64le,rai_timing=lab+exclusive")
    student = service.student()
    assert "queue lab" in student.post("true", query="?queue=lab").detail
    early = student.submit("true", cpu={"architecture": "ppc64el"})
    eventually(lambda: student.job(early)["reason"] == "waiting for a machine with ppc64le to join")

    service.launch("executor", "power", name="power", architecture="ppc64le", labels="lab").wait_until_healthy()

    assert student.wait(early)["executor"] == "power"
    for flags in (["--queue", "lab"], ["-q", "rai_ppc64le"], ["-q", "rai_timing"], ["--arch", "ppc64le"]):
        assert json.loads(student.rai("--json", *flags, "-p", student.project("true")).stdout)["executor"] == "power"
    assert "queue lab" in student.rai("queue").stdout


def test_an_exclusive_job_has_the_machine_to_itself_for_a_shorter_time(deploy):
    student = deploy(max_exclusive_time=1).student()
    before, alone = student.submit("sleep 0.5"), student.submit("sleep 600", exclusive=True)
    eventually(lambda: student.job(alone)["started_at"])
    before, alone, after = map(student.wait, (before, alone, student.submit("true")))

    assert before["ended_at"] <= alone["started_at"] <= alone["ended_at"] <= after["started_at"]
    assert alone["reason"] == "it reached its time limit of 1s"
    assert "time limit of 1s" in student.post("true", exclusive=True, limits={"time": "1m"}).detail


@pytest.mark.both_sizes
def test_fleet_drain_and_cancel_reach_a_running_service(deploy, size):
    service = deploy(size)
    student = service.student()
    held = student.submit(*HOLD)
    student.wait_for_output(held, "sees")

    assert "1 job still running" in service.raid("drain").stdout
    waiting = student.submit("true")
    eventually(lambda: student.job(waiting)["reason"] == "every machine that could run it is draining")
    fleet = service.raid("fleet").stdout
    assert all(word in fleet for word in ("draining", "1/4", "WAITING", held, student.name))

    service.raid("cancel", held)
    assert student.wait(held)["state"] == "cancelled"
    service.raid("drain", "--undo", "--all")
    assert student.wait(waiting)["state"] == "succeeded"


def test_doctor_passes_a_healthy_service_and_says_how_to_mend_a_broken_one(deploy):
    service = deploy("cluster")
    assert "FAIL" not in service.raid("doctor").stdout

    service.services["archiver"].stop()
    nowhere = f"127.0.0.1:{free_port()}"
    broken = service.raid(
        "doctor", amqp_url=f"amqp://u:hunter2@{nowhere}/", docker_host=f"tcp://{nowhere}", check=False
    )
    failures = [line for line in broken.stdout.splitlines() if line.startswith("FAIL")]
    assert (broken.returncode, [line.split()[1] for line in failures]) == (1, ["bus", "archiver", "engine"])
    assert "`raid archiver`" in failures[1]
    assert "hunter2" not in broken.stdout + broken.stderr


def test_a_backup_moves_a_course_from_embedded_to_cluster_and_back(deploy, s3, tmp_path):
    old = deploy()
    student = old.student(max_memory=1 << 34)
    for text in "first", "second":
        volumes.put(student, "data", {"kept": "1", "note": text})
    student.http("PUT", f"/v1/volumes/data/shares?user={old.student().name}")
    done = student.finish("echo result | tee note")
    student.set_secret("TOKEN", "hunter2")
    unfinished = student.submit("cat /src/input; echo $TOKEN; sleep 3", files={"input": "again\n"}, secrets=["TOKEN"])
    student.wait_for_output(unfinished, "again")
    old.raid("backup", tmp_path / "one.tar")
    assert (tmp_path / "one.tar").stat().st_mode & 0o777 == 0o600

    cluster = deploy("cluster", start=False, **s3.settings(tmp_path.name))
    (tmp_path / "cut.tar").write_bytes((tmp_path / "one.tar").read_bytes()[:3072])
    assert "not a whole backup" in cluster.raid("restore", tmp_path / "cut.tar", check=False).stderr
    cluster.raid("restore", tmp_path / "one.tar")
    cluster.raid("backup", tmp_path / "two.tar")
    embedded = deploy(start=False)
    embedded.raid("restore", tmp_path / "two.tar")

    for service in (cluster, embedded):
        student.url = service.start().url
        job = student.job(done["id"])
        assert (student.log(job), zip_of(job).read("note")) == (b"result\n", b"result\n")
        assert http("GET", done["build_url"].replace(old.url, service.url)).status == 200
        assert student.http("GET", "/v1/whoami").json["limits"]["max_memory"] == 1 << 34
        assert student.log(student.wait(unfinished)) == b"again\n***\n"
        assert student.http("POST", "/v1/check", b"{secrets: [TOKEN], commands: {build: [ls]}}").json["warnings"] == []
        student.env["RAI_URL"], volume = service.url, student.http("GET", "/v1/volumes/data").json
        assert volumes.files_in(student, "data") == {"kept": "1", "note": "second"}
        assert (len(volume["shares"]), student.http("GET", "/v1/volumes/data/manifest?version=1").status) == (1, 200)
    assert b"hunter2" not in (tmp_path / "one.tar").read_bytes()
    embedded.raid("user", "add", "stranger")
    assert "users of its own" in embedded.raid("restore", tmp_path / "one.tar", check=False).stderr


def test_images_reach_an_executor_on_another_engine_only_when_they_are_published(deploy, scratch):
    service = deploy("cluster", build=True)
    builder, other = service.student(), service.student()
    dockerfile = {"Dockerfile": f"FROM {BUSYBOX}\nRUN echo built > /mark"}
    builder.finish(files=dockerfile, build_image={"image_name": "staff/lab"})
    service.raid("image", "publish", "staff/lab", "--user", builder.name, "--as", "course/lab")

    with running(DockerEngine(scratch / "second")) as second:
        late = service.launch(
            "executor", "late", name="late", docker_host=second.url, labels="late"
        ).wait_until_healthy()
        job = other.finish("cat /mark", image="course/lab", query="?queue=late")
        assert (job["executor"], other.log(job)) == ("late", b"built\n")
        own = [builder.submit("sleep 0.3", image="staff/lab") for _ in range(3)]
        assert {(job["executor"], job["state"]) for job in map(builder.wait, own)} == {("executor-0", "succeeded")}
        late.stop()


def test_profilers_capabilities_go_to_the_gpu_jobs_of_those_who_are_granted_them(deploy):
    service = deploy(**GPUS)

    def has_sys_admin(student, gpus):
        job = student.finish("awk '/CapEff/ {print $2}' /proc/self/status | tee report.ncu-rep", gpu={"count": gpus})
        return bool(int(zip_of(job).read("report.ncu-rep"), 16) & 1 << 21)

    granted = service.student(profiling=True)
    assert (has_sys_admin(granted, 1), has_sys_admin(granted, 0), has_sys_admin(service.student(), 1)) == (
        True,
        False,
        False,
    )

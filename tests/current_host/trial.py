"""What `scripts/try-current-host` runs inside its machine. Emulation is slow, so each test is a job or two."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from rai_shared.models.images import STOCK_IMAGE
from tests.harness.clients import zip_of
from tests.harness.deployment import Deployment
from tests.harness.forks import RAID, clean_environment
from tests.harness.images import BUSYBOX, import_test_images
from tests.harness.servers import DockerClient

pytestmark = pytest.mark.timeout(900)

SOCKETS = {"overlay2": "/run/docker.sock", "containerd": "/run/docker-containerd-store.sock"}
SETTINGS = {"max_memory": "256MiB", "max_disk": "32MiB", "max_processes": 32, "slots": 2, "build_network": False}


class HostEngine(DockerClient):
    is_running = True

    def __init__(self, store):
        self.store, self.url = store, f"unix://{SOCKETS[store]}"


@pytest.fixture(scope="module", params=SOCKETS)
def engine(request):
    import_test_images(engine := HostEngine(request.param))
    return engine


@pytest.fixture(scope="module")
def service(engine):
    """The second engine's service takes over the first one's data, and with it the images that were published."""
    deployment = Deployment(Path.home(), engine, name=engine.store, **SETTINGS)
    try:
        serve = deployment.launch("serve", listen=deployment.settings["listen"])
        serve.wait_until(serve.is_healthy, timeout=400)
        yield deployment
    finally:
        deployment.stop()


@pytest.fixture(scope="module")
def student(service):
    name = f"on-{service.engine.store}"
    return service.student_with(service.raid("user", "add", name, "--build").stdout)


def test_the_host_is_what_it_claims_to_be(engine):
    info = json.loads(engine.docker("info", "--format={{json .}}").stdout)
    assert os.geteuid() != 0
    assert (info["CgroupVersion"], info["CgroupDriver"]) == ("2", "systemd")
    assert info["Driver"] == {"overlay2": "overlay2", "containerd": "overlayfs"}[engine.store]


def test_the_main_job(engine, tmp_path):
    engine.docker("import", "/opt/default-image.tar.gz", STOCK_IMAGE)
    env = clean_environment() | {"DOCKER_HOST": engine.url, "RAID_DATA": str(tmp_path / "data")}
    demo = subprocess.run([RAID, "demo"], env=env, cwd=tmp_path, capture_output=True, text=True)
    assert demo.returncode == 0, demo.stdout + demo.stderr
    assert "78498" in (tmp_path / "rai-demo/result.txt").read_text()


@pytest.mark.parametrize(
    "command",
    [
        "dd if=/dev/zero of=/dev/null bs=200M count=1",
        "dd if=/dev/zero of=/dev/null bs=200M count=1 | cat",
        "for f in a b; do dd if=/dev/zero of=/dev/shm/$f bs=1M count=20; done",
    ],
    ids=["a process", "hidden in a pipe", "shared memory"],
)
def test_the_memory_limit(student, command):
    job = student.finish(command, limits={"memory": "32MiB"})
    assert (job["state"], job["attempt"]) == ("out_of_memory", 1)


@pytest.mark.parametrize(
    "command",
    [
        "dd if=/dev/zero of=one-file bs=1M count=40",
        "for f in /src/a /build/b /opt/c; do dd if=/dev/zero of=$f bs=1M count=12; done; sleep 150",
    ],
    ids=["one file", "three places together"],
)
def test_the_disk_limit(student, command):
    job = student.finish(command)
    assert (job["state"], job["reason"]) == ("out_of_disk", "it reached its disk limit of 32MiB")


def test_the_time_limit(student):
    job = student.finish("touch so-far; trap '' TERM INT; sleep 150", limits={"time": "15s"})
    assert (job["state"], zip_of(job).namelist()) == ("timed_out", ["so-far"])


def test_the_process_limit(student):
    job = student.finish("for i in $(seq 50); do sleep 150 & done; wait", image=BUSYBOX)
    assert job["state"] == "failed"
    assert b"can't fork" in student.log(job)


def test_what_root_wrote_in_private_is_handed_in_and_removed(service, student):
    job = student.finish("umask 077; mkdir a; echo private > a/file; chmod 000 a")
    assert zip_of(job).read("a/file") == b"private\n"
    service.wait_until_nothing_is_left()


def test_an_image_is_built_and_published(service, student):
    store = service.engine.store
    dockerfile = {"Dockerfile": f"FROM {BUSYBOX}\nRUN echo {store} > /mark"}
    job = student.finish("cat /mark", files=dockerfile, build_image={"image_name": "staff/lab"})
    assert job["state"] == "succeeded", student.log(job)

    service.raid("image", "publish", "staff/lab", "--user", student.name, "--as", f"course/{store}")
    published = [each for each in SOCKETS if (Path.home() / each).exists() or each == store]
    (Path.home() / store).touch()
    for each in published:
        job = student.finish("cat /mark", image=f"course/{each}")
        assert student.log(job) == f"{each}\n".encode(), job["reason"]

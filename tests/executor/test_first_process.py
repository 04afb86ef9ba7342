"""The kernel's word is taken only of a process that is known to lead the container's pid namespace."""

import os
import subprocess
from pathlib import Path

import pytest

from rai_executor.drivers.docker.first_process import FirstProcess
from tests.harness.images import BUSYBOX


def described(pid, name):
    return {"Id": name, "State": {"Pid": pid}, "HostConfig": {"Runtime": "runc"}}


def test_a_process_of_the_right_cgroup_that_leads_no_namespace_is_not_taken_for_the_first():
    descriptors = len(os.listdir("/proc/self/fd"))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert not FirstProcess.of(described(other.pid, Path(f"/proc/{other.pid}/cgroup").read_text()))
    assert not FirstProcess.of(described(0, ""))  # as the engine has it once the container has exited
    assert len(os.listdir("/proc/self/fd")) <= descriptors


@pytest.fixture
def container(engine):
    name = engine.docker("run", "-d", "--network=none", "--entrypoint=sleep", BUSYBOX, 200).stdout.decode().strip()
    yield engine.inspect(name)
    engine.docker("rm", "-f", name)


def test_neither_another_containers_first_process_nor_that_of_another_runtime_is_taken(container):
    FirstProcess.of(container).close()
    assert not FirstProcess.of(container | {"Id": "f" * 64})
    assert not FirstProcess.of(container | {"HostConfig": {"Runtime": "runsc"}})

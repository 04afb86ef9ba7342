"""GPU discovery, against a stand-in for nvidia-smi whose answers follow its documented format."""

import pytest

from rai_executor.gpus import find_gpus
from rai_shared.errors import Misconfigured
from rai_shared.fleet import Gpu
from rai_shared.settings import Settings
from rai_shared.units import GIB

TWO_GPUS = """echo 'GPU-aaaa, Tesla V100-SXM2-16GB, 16160, 7.0'; echo 'GPU-bbbb, NVIDIA L4, 23034, 8.9'"""
V100 = Gpu(uuid="GPU-aaaa", model="Tesla V100-SXM2-16GB", generation="volta", memory=16 * GIB)
L4 = Gpu(uuid="GPU-bbbb", model="NVIDIA L4", generation="ada", memory=23 * GIB)


@pytest.fixture
def find(tmp_path, monkeypatch):
    def find(script, **settings):
        if script:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        return find_gpus(Settings(**settings))

    return find


def test_uuid_model_generation_and_memory_are_found(find):
    assert find(TWO_GPUS) == (V100, L4)


def test_a_machine_without_the_driver_has_none(find):
    assert find(None) == ()


def test_an_old_driver_gives_all_but_the_generation(find):
    script = """case $1 in *compute_cap*) exit 2;; esac; echo 'GPU-cccc, Tesla K80, [N/A]'"""
    assert find(script) == (Gpu(uuid="GPU-cccc", model="Tesla K80"),)


def test_the_operator_can_choose_declare_and_correct(find):
    assert find(TWO_GPUS, gpus="1,GPU-bbbb") == (L4,)
    assert find(TWO_GPUS, gpus="none") == ()
    assert find(TWO_GPUS, gpus="MIG-1", gpu_generation="Ampere", gpu_memory="5GiB") == (
        Gpu(uuid="MIG-1", generation="ampere", memory=5 * GIB),
    )
    with pytest.raises(Misconfigured, match="no GPU 7"):
        find(TWO_GPUS, gpus="7")


def test_a_broken_driver_is_not_taken_for_a_machine_without_gpus(find):
    with pytest.raises(Misconfigured, match=r"version mismatch.*RAID_GPUS=none"):
        find("echo 'Driver/library version mismatch'; exit 18")

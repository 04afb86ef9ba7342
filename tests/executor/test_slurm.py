"""What the Slurm driver makes of Slurm's words, and of a log that arrives in pieces. No cluster is needed."""

import hashlib
import os
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rai_admin.bootstrap.adapters import open_store
from rai_admin.doctor import storage
from rai_executor.drivers import SandboxConfig
from rai_executor.drivers.slurm import commands
from rai_executor.drivers.slurm.gpu_types import kind_named
from rai_executor.drivers.slurm.node.job_folder import JobFolder
from rai_executor.drivers.slurm.partition import Partition
from rai_executor.drivers.slurm.programs import ProgramFailed
from rai_executor.verdict import JobOver
from rai_shared.errors import Misconfigured
from rai_shared.models.fleet import Pool
from rai_shared.models.jobs import Needs
from rai_shared.mounts import mounts_in
from rai_shared.settings import Settings
from rai_shared.units import GIB, HOUR, MIB
from tests.harness import records

PARTITIONS = """PartitionName=cpu Default=YES MaxTime=UNLIMITED MaxMemPerNode=UNLIMITED
PartitionName=gpu Default=NO MaxTime=1-02:00:00 MaxMemPerNode=65536
PartitionName=grace Default=NO MaxTime=04:00:00"""
NODES = """
NodeName=c1 Arch=x86_64 CPUTot=8 Gres=(null) OS=Linux 5.14 #1 RealMemory=4096 MemSpecLimit=1024 Partitions=cpu
NodeName=a1 Arch=x86_64 CPUEfctv=60 Gres=gpu:a100:4(S:0,1),shard:a100:16(S:0-1) RealMemory=99000 Partitions=gpu
NodeName=h1 CPUTot=64 Gres=gpu:nvidia_h100_80gb_hbm3:8 RealMemory=256000 Partitions=gpu Reason=bad RealMemory=1
NodeName=v1 Arch=x86_64 CPUTot=16 AvailableFeatures=skylake,192gb,v100 Gres=gpu:2 RealMemory=192000 Partitions=x,gpu
NodeName=u1 Arch=x86_64 CPUTot=16 Gres=gpu:big:1 RealMemory=32000 Partitions=gpu
NodeName=g1 Arch=aarch64 CPUTot=72 Gres=gpu:gh200:1 RealMemory=400000 Partitions=grace"""


def partition(name="gpu", **settings):
    listings = commands.records_in(PARTITIONS), commands.records_in(NODES)
    return Partition.of(Settings(slurm_partition=name, **settings), "x86_64", *listings)


def request(partition, memory=GIB, time=HOUR, **needs):
    work = records.work(limits=records.LIMITS.but(memory=memory, time=time))
    return partition.request(SandboxConfig.of(work, None, Needs(**needs)))


@pytest.mark.parametrize(
    ("name", "generation", "gibibytes"),
    [
        ("a100", "ampere", 40),
        ("A100-80G", "ampere", 80),
        ("nvidia_a100_3g.20gb", "ampere", 20),
        ("a10g", "ampere", 24),
        ("rtxa6000", "ampere", 48),
        ("tesla_v100s-pcie-32gb", "volta", 32),
        ("geforce_rtx_2080_ti", "turing", 8),
        ("l40s", "ada", 48),
        ("rtx_6000_ada", "ada", 0),
        ("gh200", "hopper", 96),
        ("mi250", None, 0),
    ],
)
def test_a_gpus_type_tells_its_kind(name, generation, gibibytes):
    assert kind_named(name) == (generation, gibibytes * GIB)


def test_shapes_and_the_time_limit_come_from_slurm():
    gpu = partition()
    shapes = Pool(engine="slurm", shapes=gpu.shapes).shapes
    kinds = [(shape.gpus, shape.gpu_generation, shape.cores) for shape in shapes]
    assert kinds == [(8, "hopper", 64), (4, "ampere", 60), (2, "volta", 16), (1, None, 16)]
    assert (shapes[0].memory, gpu.max_time) == (64 * GIB - 64 * MIB, 26 * HOUR - 300)
    assert (partition("").name, partition("").max_time) == ("cpu", None)


@pytest.mark.parametrize(
    ("needs", "options"),
    [
        ({"gpus": 1}, ["--gres=gpu:1"]),
        ({"gpus": 2, "gpu_generation": "hopper"}, ["--gres=gpu:nvidia_h100_80gb_hbm3:2"]),
        ({"gpus": 1, "gpu_generation": "ampere"}, ["--gres=gpu:1", "--exclude=bad1,u1,v1"]),
        ({"gpus": 1, "gpu_memory": 16 * GIB}, ["--gres=gpu:1", "--exclude=bad1,u1"]),
        ({"cores": 4, "exclusive": True}, ["--cpus-per-task=4", "--exclusive"]),
    ],
)
def test_needs_become_options_after_the_operators(needs, options):
    usual = ["--partition=gpu", "--nodes=1", "--ntasks=1", "--time=65", "--mem=1088M"]
    assert request(partition(slurm_args="-x bad1"), **needs).options == ["-x", "bad1", *usual, *options]


def test_a_gpu_of_unknown_kind_serves_a_job_that_names_one_only_once_the_operator_has_said():
    with pytest.raises(JobOver, match="RAID_SLURM_GPU_TYPES"):
        request(partition(), gpus=1, gpu_generation="blackwell")
    told = partition(slurm_gpu_types="big=blackwell:180GiB")
    assert "--gres=gpu:big:1" in request(told, gpus=1, gpu_generation="blackwell").options


def test_a_default_limit_is_cut_to_what_a_node_has():
    asked = request(partition("cpu"), memory=8 * GIB)
    assert (asked.memory, "--mem=3072M" in asked.options) == (3 * GIB - 64 * MIB, True)


def test_nodes_of_another_architecture_are_left_out():
    assert "--exclude=g1" in request(partition("cpu,grace")).options
    with pytest.raises(Misconfigured, match="are aarch64, and this machine is x86_64"):
        partition("grace")


def test_a_partition_that_is_not_there_is_named_with_those_that_are():
    with pytest.raises(Misconfigured, match=r"no partition gpus\. Set RAID_SLURM_PARTITION to one of cpu, gpu, grace"):
        partition("gpus")


POLICY = (
    "Batch job submission failed: Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
)


@pytest.mark.parametrize(
    ("lines", "meaning"),
    [
        (["QOSMaxSubmitJobPerUserLimit", POLICY], commands.NoRoom),
        (["AssocGrpSubmitJobsLimit", POLICY], commands.NoRoom),
        ([POLICY], commands.NoRoom),
        (["QOSMaxWallDurationPerJobLimit", POLICY], JobOver),
        (["QOSMinGRES", POLICY], ProgramFailed),
        (["Batch job submission failed: Requested node configuration is not available"], JobOver),
        (["Batch job submission failed: Unable to contact slurm controller (connect failure)"], commands.NoAnswer),
        (["Batch job submission failed: Invalid account or account/partition combination specified"], ProgramFailed),
    ],
)
async def test_a_refusal_of_sbatch_is_a_wait_the_users_mistake_or_ours(tmp_path, lines, meaning):
    said = "".join(f"sbatch: error: {line}\n" for line in lines)
    (tmp_path / "sbatch").write_text(f"#!/bin/sh\ncat >&2 <<'END'\n{said}END\nexit 1")
    (tmp_path / "sbatch").chmod(0o755)
    with mock.patch.dict(os.environ, PATH=f"{tmp_path}:{os.defpath}"), pytest.raises(meaning):
        await commands.submit([], "")


@given(st.lists(st.binary(max_size=20), max_size=5), st.data())
def test_a_log_that_arrives_late_and_with_holes_gives_each_frame_once(tmp_path, chunks, data):
    (folder := JobFolder(tmp_path / "job")).create()
    frames = (b"stdout %d %s\n%s" % (len(each), hashlib.sha256(each).hexdigest().encode(), each) for each in chunks)
    whole, seen = b"".join(frames) + b"ended 0 5 0\n", []
    for _ in range(3):
        hole, rest, end = sorted(data.draw(st.integers(0, len(whole))) for _ in range(3))
        (folder.path / "log.0").write_bytes(whole[:hole] + bytes(rest - hole) + whole[rest:end])
        seen += folder.new_frames()
    (folder.path / "log.0").write_bytes(whole)
    *output, ending = seen + folder.new_frames()
    assert ([frame.data for frame in output], ending.words) == (chunks, ["0", "5", "0"])


def test_the_doctor_finds_sqlite_on_a_network_file_system():
    table = b"1 0 8:1 / / rw - ext4 /dev/a rw\n2 1 0:5 / /net/my\\040lab rw shared:1 - nfs4 files:/lab rw\n"
    with mock.patch.object(storage, "own_mounts", return_value=mounts_in(table)):
        assert "is on nfs4" in storage.sqlite_on_the_network(Settings(data=Path("/net/my lab/rai"))).text
        assert not storage.sqlite_on_the_network(Settings(data=Path("/net/my lab/rai"), store=Path("/var/rai")))


async def test_the_store_may_lie_elsewhere_and_an_earlier_one_is_not_passed_over(tmp_path):
    async with open_store(Settings(data=tmp_path / "a", store=tmp_path / "b")):
        assert [file.parent.name for file in tmp_path.glob("*/rai.sqlite")] == ["b"]
    with pytest.raises(Misconfigured, match=r"move rai\.sqlite"):
        open_store(Settings(data=tmp_path / "b", store=tmp_path / "c"))

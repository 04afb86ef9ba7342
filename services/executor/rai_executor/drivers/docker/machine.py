"""What this machine offers the fleet: what the engine says of it, unless the operator says otherwise."""

import asyncio
import hashlib
import subprocess
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from rai_executor.drivers.docker.gpus.discovery import find_gpus
from rai_executor.drivers.shell_files import shell_files
from rai_shared.errors import Misconfigured
from rai_shared.models.fleet import Gpu, Machine
from rai_shared.models.hardware import architecture_named
from rai_shared.settings import Settings
from rai_shared.units import GIB


async def describe_machine(settings: Settings, info: Mapping[str, Any]) -> Machine:
    _check_fitness(settings, info)
    gpus = await asyncio.to_thread(find_gpus, settings)
    cores = settings.cores or info["NCPU"]
    memory = settings.memory or info["MemTotal"]
    return Machine(
        # With the host's name, because machines that were cloned from one disk image share an engine id.
        host=hashlib.sha256(f"{info['ID']} {info['Name']} {info['DockerRootDir']}".encode()).hexdigest()[:12],
        architecture=settings.architecture or architecture_named(info["Architecture"]),
        cores=cores,
        memory=memory,
        slots=slots_for(settings, cores, memory, len(gpus)),
        gpus=gpus,
        jobs_per_gpu=settings.jobs_per_gpu,
        labels=settings.labels,
        **swarm_of(info),
    )


async def describe_hardware(gpus: Iterable[Gpu]) -> str:
    script = f"{shell_files('hardware.sh')}\nhardware"
    cpu = await asyncio.to_thread(subprocess.check_output, ["/bin/sh", "-c", script], text=True)
    models = Counter(gpu.model for gpu in gpus)
    return ", ".join([cpu.strip(), *(f"{count} x {model}" for model, count in sorted(models.items()))])


def slots_for(settings: Settings, cores: int, memory: int, gpus: int) -> int:
    """As many jobs as could all reach the memory limit. A small machine still gets a few, for jobs of several nodes."""
    fitting = max(round(memory / settings.max_memory), min(round(memory / (2 * GIB)), 4), 1)
    return settings.slots or max(min(cores, fitting), gpus * settings.jobs_per_gpu)


def swarm_of(info: Mapping[str, Any]) -> dict[str, Any]:
    """A worker is not told its swarm's id, so a swarm is known by its first manager."""
    swarm = info.get("Swarm") or {}
    managers = [manager["NodeID"] for manager in swarm.get("RemoteManagers") or () if manager["NodeID"]]
    if swarm.get("LocalNodeState") != "active" or not managers:
        return {"swarm": None, "manages_swarm": False}
    return {"swarm": min(managers), "manages_swarm": swarm["ControlAvailable"]}


def _check_fitness(settings: Settings, info: Mapping[str, Any]) -> None:
    # The engine would drop such a limit with no more than a warning.
    for feature, what in (("MemoryLimit", "memory"), ("PidsLimit", "processes"), ("CpuCfsQuota", "CPU")):
        if not info.get(feature):
            raise Misconfigured(f"This engine cannot limit a job's {what}. Turn on that cgroup controller.")
    if settings.runtime and settings.runtime not in info["Runtimes"]:
        raise Misconfigured(f"The engine has no runtime {settings.runtime}; it has {', '.join(info['Runtimes'])}.")
    for name, folder in settings.datasets.items():
        if not folder.exists():
            raise Misconfigured(f"The data set {name} is declared at {folder}, which does not exist.")

"""What `raid doctor` says of the engine, and of the machine that it runs jobs on."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from rai_executor.drivers.docker.api import Engine
from rai_executor.drivers.docker.daemon import answering_engine
from rai_executor.drivers.docker.gpus.checks import gpu_findings, toolkit_version
from rai_executor.drivers.docker.machine import describe_machine, slots_for
from rai_shared.errors import Misconfigured
from rai_shared.findings import Finding
from rai_shared.models.fleet import Machine
from rai_shared.models.images import STOCK_IMAGE
from rai_shared.settings import Settings
from rai_shared.units import size_text

_TOLERABLE_OVERCOMMIT = 2  # few jobs come near their limit


async def check_engine(settings: Settings) -> AsyncIterator[Finding]:
    try:
        url = await answering_engine(settings)
    except Misconfigured as error:
        if not settings.mongo_url or settings.docker_host:
            raise
        yield Finding("warn", "engine", f"Only an executor needs one. {error}")
        return
    if not _filters_by_reverse_path():
        remedy = "Set the sysctl net.ipv4.conf.all.rp_filter=2."
        yield Finding("warn", "engine", f"A job of several nodes could send UDP to this machine. {remedy}")
    if _takes_core_files():
        remedy = "Set the sysctl kernel.core_pattern=core."
        yield Finding("warn", "engine", f"A job that raises `ulimit -c` finds no core file in /build. {remedy}")
    if not url:
        yield Finding("ok", "engine", "none answers, so raid runs a private one")
        return
    async with Engine.connect(url) as engine:
        info = await engine.info()
        machine = await describe_machine(settings, info)
        yield Finding("ok", "engine", f"Docker {info['ServerVersion']}: {machine}")
        if not info.get("SwapLimit"):
            yield Finding(
                "warn", "engine", "It cannot keep jobs out of swap. Boot with swapaccount=1, or turn swap off."
            )
        unset = settings.model_copy(update={"slots": None})
        is_above_default = machine.slots > slots_for(unset, machine.cores, machine.memory, len(machine.gpus))
        if is_above_default and (finding := overcommitted_memory(machine, settings.max_memory)):
            yield finding
        if machine.gpus:
            for finding in gpu_findings(info, machine, settings.runtime, await asyncio.to_thread(toolkit_version)):
                yield finding
        if settings.network and not await engine.has_network(settings.job_network):
            yield Finding("FAIL", "network", f"The engine has no network {settings.job_network}. Set RAID_JOB_NETWORK.")
        if await engine.image(settings.default_image):
            yield Finding("ok", "image", f"{settings.default_image} is here")
        elif settings.default_image == STOCK_IMAGE:
            yield Finding(
                "warn", "image", "The first job waits for the default image to be fetched. `raid demo` does that."
            )
        else:
            yield Finding(
                "warn", "image", f"The first job waits for a pull. Run `docker pull {settings.default_image}`."
            )


def overcommitted_memory(machine: Machine, max_memory: int) -> Finding | None:
    if (allowed := machine.slots * min(max_memory, machine.memory)) <= _TOLERABLE_OVERCOMMIT * machine.memory:
        return None
    return Finding(
        "warn",
        "memory",
        f"{machine.slots} jobs may use {size_text(allowed)} together, and the machine has {size_text(machine.memory)}. "
        "When it runs out, jobs are killed and start again. Lower RAID_SLOTS or RAID_MAX_MEMORY.",
    )


def _takes_core_files() -> bool:
    """By a program, a folder or a socket of the host's."""
    return Path("/proc/sys/kernel/core_pattern").read_text().startswith(("|", "/", "@"))


def _filters_by_reverse_path() -> bool:
    """On a bridge that is made now, the kernel takes the higher of these two."""
    return any(int(Path(f"/proc/sys/net/ipv4/conf/{name}/rp_filter").read_text()) for name in ("all", "default"))

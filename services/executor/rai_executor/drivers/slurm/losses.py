"""What it means for a job when its batch script is gone before its end. No I/O."""

import re

from rai_executor import verdict
from rai_executor.drivers import SandboxConfig
from rai_executor.drivers.slurm.queue import FORGOTTEN
from rai_executor.verdict import Evicted, JobOver
from rai_shared.errors import Unavailable
from rai_shared.models.jobs import State
from rai_shared.units import size_text

# In these states the script can say nothing more. In the others its last words may be late, or its node cut off.
SILENCED = {"CANCELLED", "PREEMPTED", "TIMEOUT", "DEADLINE", "BOOT_FAIL", "SUSPENDED", "STOPPED"}

_EVICTIONS = {
    "CANCELLED": "its job in Slurm was cancelled",
    "PREEMPTED": "Slurm pre-empted it",
    "SUSPENDED": "Slurm suspended it",
    "NODE_FAIL": "its node failed",
    "BOOT_FAIL": "its node did not boot",
    FORGOTTEN: "Slurm has lost its job",  # as a controller that crashes does with the latest
}
_NO_SHELL = re.compile(r"/bin/sh|exec format|architecture", re.IGNORECASE)


def loss_in(state: str, memory_limit: int, *, was_heard: bool) -> Exception:
    if state == "OUT_OF_MEMORY":
        return JobOver(f"it reached its memory limit of {size_text(memory_limit)}", state=State.OUT_OF_MEMORY)
    if state == "TIMEOUT":
        return JobOver("it reached its time limit in Slurm", state=State.TIMED_OUT)
    if state in _EVICTIONS or was_heard:
        return Evicted(_EVICTIONS.get(state, "Slurm stopped it"))
    return Unavailable("its node wrote nothing into its folder; RAID_DATA must be a folder that the nodes share")


def failure_of(config: SandboxConfig, said: str) -> Exception:
    said = "".join(filter(str.isprintable, said))
    if _NO_SHELL.search(said):
        return JobOver(verdict.no_shell(config.image_name))
    return verdict.file_in_the_way(config.image_name, said) or Unavailable(f"its node could not run it ({said})")

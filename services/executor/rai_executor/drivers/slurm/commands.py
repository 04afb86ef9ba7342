"""Slurm's commands, with only flags and output that 22.05 has too. None needs the accounting database."""

import asyncio
import os
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from rai_executor.drivers.slurm.programs import ProgramFailed, launch, output_of
from rai_executor.verdict import JobOver

# A batch job inherits these, so they are all that a node ever sees of the executor's environment.
_VARIABLES = "PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "SLURM_CONF", "SLURM_CONF_SERVER"
_SITE_DEFAULTS = "SBATCH_ACCOUNT", "SBATCH_QOS"

_TOO_LARGE = re.compile(
    r"node configuration is not available|specification can not be satisfied|More processors requested"
    r"|time limit is invalid|Max\w+Per(Job|Node)"
)
# Slurm names the limit on a line before this, but not in every version.
_NO_ROOM = re.compile(r"(Max|Grp)Submit|^sbatch: error: Batch job submission failed: Job violates accounting")
_NO_ANSWER = re.compile(
    r"timed out|Unable to contact|Zero Bytes|Connection (refused|reset)|temporarily un|Transport endpoint"
    r"|Unexpected missing socket|standby mode|^status -"
)


class NoRoom(Exception):
    """The account has as many jobs in the queue as it may."""


class NoAnswer(Exception):
    """The controller may have taken the job all the same."""


class Entry(NamedTuple):
    """A line of `squeue`."""

    id: int
    state: str
    start: int | None  # expected, while it is pending
    reason: str
    name: str


async def submit(options: Sequence[str], script: str) -> int:
    try:
        answer = await _run("sbatch", *options, "--parsable", stdin=script)
    except ProgramFailed as failure:
        if _NO_ROOM.search(failure.said):
            raise NoRoom from None
        if _NO_ANSWER.search(failure.said):
            raise NoAnswer from None
        if _TOO_LARGE.search(failure.said):
            raise JobOver(f"Slurm refuses a job of its size ({failure.said}); ask for less") from None
        raise
    if not (job_id := re.search(r"^(\d+)(;.*)?$", answer, re.MULTILINE)):  # a site's filter may print more
        raise NoAnswer
    return int(job_id[1])


async def entries() -> list[Entry]:
    """The account's jobs, with those that have ended in the last minutes."""
    text = await _run("squeue", "--me", "--all", "--states=all", "--noheader", "--format=%i|%T|%S|%r|%j")
    return [
        Entry(int(job_id), state, int(start) if start.isdecimal() else None, reason, name)
        for job_id, state, start, reason, name in re.findall(r"^(\d+)\|(\w+)\|(.*?)\|(.*?)\|(.*)$", text, re.MULTILINE)
    ]


async def cancel(job_ids: Collection[int]) -> None:
    await _run("scancel", "--quiet", *job_ids)


async def start_step(job_id: int, command: Sequence[str]) -> asyncio.subprocess.Process:
    """Beside a running job's batch script, with its stdin, stdout and stderr as pipes."""
    options = "--overlap", "--nodes=1", "--ntasks=1", "--mpi=none", "--job-name=rai-exec", "--unbuffered", "--quiet"
    place = "--export=ALL", "--propagate=NONE", "--chdir=/"
    return await launch(["srun", f"--jobid={job_id}", *options, *place, *command], _environment())


async def show(entity: str) -> list[dict[str, str]]:
    """Each partition or node. Of a field with spaces, only the first word."""
    return records_in(await _run("scontrol", "--all", "--oneliner", "show", entity))


def records_in(text: str) -> list[dict[str, str]]:
    # Reversed, so that nothing in a node's Reason or Comment, which come last, is taken for a field.
    return [dict(reversed(fields)) for line in text.splitlines() if (fields := re.findall(r"(\w+)=(\S*)", line))]


async def configuration() -> dict[str, str]:
    return dict(re.findall(r"^(\w+) *= (.*)$", await _run("scontrol", "show", "config"), re.MULTILINE))


async def _run(*command: object, stdin: str = "") -> str:
    return await output_of(command, _environment() | {"SLURM_TIME_FORMAT": "%s"}, stdin)


def _environment() -> dict[str, str]:
    return {name: os.environ[name] for name in (*_VARIABLES, *_SITE_DEFAULTS) if name in os.environ}

"""Why a job ended, from what was seen of it. No I/O."""

import re
import signal
from dataclasses import dataclass
from enum import Enum, auto

from rai_shared.errors import Unavailable
from rai_shared.models.jobs import Outcome, State, Work
from rai_shared.units import duration_text, size_text

CANCELLED = Outcome(state=State.CANCELLED, reason="it was cancelled")


class JobOver(Exception):
    """The job ends before its steps, by no fault of ours, so another attempt would not help."""

    def __init__(self, reason: str, exit_code: int | None = None, state: State = State.FAILED) -> None:
        super().__init__(reason)
        self.outcome = Outcome(state=state, reason=reason, exit_code=exit_code)


class Evicted(Unavailable):
    """The engine has taken the sandbox away, or lost its machine. That is usual in a cluster, and nobody's fault."""


class KillResisted(Evicted):
    """The job has outlived its kill on a machine that still answers, so its sandbox is taken away."""


class Shortage(Enum):
    """Whose memory ran out."""

    JOB = auto()
    MACHINE = auto()


@dataclass(frozen=True)
class Evidence:
    status: int  # of the script
    step: int  # the last that began; -1 for none
    was_held: bool = False  # so its shell had started, even if it has no steps
    first_failure: tuple[int, int] | None = None
    stopped_for: Outcome | None = None  # if we ended it
    killed_from_outside: bool = False
    is_shell_unfit: bool = False
    shortage: Shortage | None = None  # of memory
    memory_limit: int = 0
    disk_used: int = 0


def timed_out(work: Work) -> Outcome:
    return Outcome(state=State.TIMED_OUT, reason=f"it reached its time limit of {duration_text(work.limits.time)}")


def out_of_disk(limit: int) -> Outcome:
    return Outcome(state=State.OUT_OF_DISK, reason=f"it reached its disk limit of {size_text(limit)}")


def no_shell(image: str) -> str:
    return f"the image {image} could not start a shell; it needs a /bin/sh for this machine's CPU"


def unmet_requirement(image: str, refusal: str) -> JobOver | None:
    """NVIDIA's hook refuses to start an image whose NVIDIA_REQUIRE_CUDA the machine does not meet."""
    if not (unmet := re.search(r"requirement error: unsatisfied condition: ([\w<>=. ]{1,60})", refusal)):
        return None
    cause = f"the image {image} needs a newer NVIDIA driver than its machine has ({unmet[1].strip()})"
    return JobOver(f"{cause}; use an image with an older CUDA, or have the operator upgrade the driver")


def file_in_the_way(image: str, refusal: str) -> JobOver | None:
    """By the words of runc or of Apptainer."""
    if not (mount := re.search(r'(?:to rootfs at "|->)(/[^" ]+).*not a directory', refusal)):
        return None
    return JobOver(f"nothing can be mounted at {mount[1]}, where the image {image} has a file; choose another path")


def status_text(status: int) -> str:
    meaning = signal.strsignal(status - 128) if 128 < status < 160 else {127: "not found"}.get(status)
    return f"status {status}" + (f" ({meaning.lower()})" if meaning else "")


def ignored_failure(work: Work, step: int, status: int) -> str:
    cause = f"A line of {_command(work, step)} failed with status {status}, and the job went on."
    return f"{cause} To make that fail the job, add `strict: true` under `commands:`."


def judge(work: Work, seen: Evidence) -> Outcome:
    starved_until_its_time_ran_out = seen.shortage and seen.stopped_for == timed_out(work)
    if seen.stopped_for and not starved_until_its_time_ran_out:
        return seen.stopped_for
    if seen.killed_from_outside:
        return Outcome(state=State.ERROR, reason="its container was stopped from outside")
    step, status = seen.first_failure or (seen.step, seen.status)
    if seen.shortage is Shortage.MACHINE:
        reason = f"its machine ran out of memory before the job had reached its limit of {size_text(seen.memory_limit)}"
        return Outcome(state=State.ERROR, reason=reason)
    if seen.shortage:
        reason = f"it reached its memory limit of {size_text(seen.memory_limit)}"
        return Outcome(state=State.OUT_OF_MEMORY, reason=reason, exit_code=status or None)
    if seen.disk_used >= work.limits.disk or status == 128 + signal.SIGXFSZ:
        return out_of_disk(work.limits.disk).but(exit_code=status or None)
    if seen.is_shell_unfit:
        cause = f"the shell of {work.image} cannot do `strict` for a pipeline or with `keep_going`"
        return Outcome(state=State.FAILED, reason=f"{cause}; use an image with bash, or set `strict: false`")
    if step < 0 and (status or not seen.was_held):
        return Outcome(state=State.FAILED, reason=no_shell(work.image), exit_code=status or None)
    if status:
        return Outcome(state=State.FAILED, reason=_failure(work, step, status), exit_code=status, failed_step=step)
    unrun = len(work.steps) - 1 - step
    reason = f"command {step + 1} ended the shell, so {unrun} more did not run" if unrun else "every command succeeded"
    return Outcome(state=State.SUCCEEDED, reason=reason, exit_code=0)


def _command(work: Work, step: int) -> str:
    line = work.steps[step].line
    return f"command {step + 1}" + (f" (line {line})" if line else "")


def _failure(work: Work, step: int, status: int) -> str:
    return f"{_command(work, step)} failed with {status_text(status)}"

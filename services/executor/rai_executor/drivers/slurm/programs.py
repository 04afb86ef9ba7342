"""Running a program on the login node."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Mapping, Sequence
from subprocess import PIPE
from tempfile import TemporaryFile
from typing import IO

from rai_shared.errors import Unavailable
from rai_shared.units import MINUTE


class ProgramFailed(Unavailable):
    def __init__(self, program: str, said: str) -> None:
        self.said = " ".join(said.split())[-500:]
        super().__init__(f"{program} failed ({self.said})")


async def launch(
    command: Sequence[object], environment: Mapping[str, str], stdin: IO[bytes] | int = PIPE
) -> asyncio.subprocess.Process:
    """In its own session, so that Ctrl-C is ours to act on."""
    program, *arguments = map(str, command)
    try:
        return await asyncio.create_subprocess_exec(
            program, *arguments, env=environment, stdin=stdin, stdout=PIPE, stderr=PIPE, start_new_session=True
        )
    except FileNotFoundError:
        raise ProgramFailed(program, "it is not on the PATH") from None
    except OSError as error:  # a login node limits each user's processes
        raise ProgramFailed(program, str(error)) from None


async def output_of(
    command: Sequence[object], environment: Mapping[str, str], stdin: str = "", seconds: float = MINUTE
) -> str:
    program = str(command[0])
    try:
        with TemporaryFile(buffering=0) as given:  # uvloop cannot write to the pipe of a program that has ended
            given.write(os.fsencode(stdin))
            given.seek(0)
            process = await launch(command, environment, given)
    except OSError as error:
        raise ProgramFailed(program, str(error)) from None
    try:
        stdout, stderr = await asyncio.wait_for(process.communicate(), seconds)
    except TimeoutError:
        raise ProgramFailed(program, "it timed out") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    if process.returncode:
        raise ProgramFailed(program, stderr.decode(errors="replace") or f"status {process.returncode}")
    return os.fsdecode(stdout)

"""The kernel's word that every process of a container is dead, which comes well before the engine's.

When the first process of a pid namespace exits, the kernel kills all others in it and admits no new one. Only once they
are gone does the first one count as ended, and a pidfd of it become readable.
"""

import asyncio
import contextlib
import os
import re
from pathlib import Path
from typing import Self

from rai_executor.drivers.docker.api import Json

# Under gVisor or Kata, the process that the engine names is not the one whose namespace the job runs in.
_PLAIN_RUNTIMES = "runc", "crun", "nvidia", "io.containerd.runc.v2"


class FirstProcess:
    def __init__(self, pidfd: int) -> None:
        self._pidfd = pidfd

    @classmethod
    def of(cls, container: Json) -> Self | None:
        """Before any of the job's code has run. None if we cannot see it, as from a container of our own."""
        if container["HostConfig"]["Runtime"] not in _PLAIN_RUNTIMES or not hasattr(os, "pidfd_open"):
            return None
        with contextlib.suppress(OSError), contextlib.ExitStack() as unless_it_is:
            pidfd = os.pidfd_open(pid := container["State"]["Pid"])
            unless_it_is.callback(os.close, pidfd)
            # Here the engine's number may be another process's. The pidfd is asked last, so it was not reused between.
            if container["Id"] in Path(f"/proc/{pid}/cgroup").read_text() and _leads_a_namespace(pidfd, pid):
                unless_it_is.pop_all()
                return cls(pidfd)
        return None

    async def until_gone(self) -> None:
        loop, is_gone = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._pidfd, is_gone.set)
        try:
            await is_gone.wait()
        finally:
            loop.remove_reader(self._pidfd)

    def close(self) -> None:
        os.close(self._pidfd)


def _leads_a_namespace(pidfd: int, pid: int) -> bool:
    """NSpid lists its number in each namespace, from that of our /proc down to its own."""
    return bool(re.search(rf"(?m)^NSpid:\t{pid}(\t\d+)*\t1$", Path(f"/proc/self/fdinfo/{pidfd}").read_text()))

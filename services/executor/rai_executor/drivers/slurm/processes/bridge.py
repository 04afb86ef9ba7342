"""The talk with bridge.sh, through one `srun` that lasts as long as its job. So a process costs Slurm nothing."""

import asyncio
import contextlib
import secrets
import shlex
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Self

from rai_executor.drivers.shell_files import shell_files
from rai_executor.drivers.slurm import commands
from rai_executor.drivers.slurm.processes.process import BatchProcess
from rai_shared.errors import Unavailable
from rai_shared.loops import Changes, both
from rai_shared.models.jobs import Terminal
from rai_shared.units import MIB, MINUTE

# In a process namespace of its own, it can signal no other job of the account, and leaves nothing behind.
_STEP = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"]
_STEP += ["bash", "-c", 'read -rd "" script && eval "$script"']
_LONGEST_OPENING, _LONGEST_START, _LONGEST_CLOSING = MINUTE, 15, 2
_LONGEST_COMPLAINT = 300
# Slurm leaves Nagle's algorithm on. So what the node says next waits for our ACK, and that waits 40 ms unless we speak.
_NUDGE = b"nudge 0\n"


class Bridge:
    def __init__(self, srun: asyncio.subprocess.Process) -> None:
        assert srun.stdin
        self._srun, self._orders = srun, srun.stdin
        self._processes: dict[int, BatchProcess] = {}
        self._changes, self._complaint = Changes(), b""
        self._has_opened = self.has_ended = False
        self._listener = asyncio.create_task(self._listen(), name=f"srun {srun.pid}")

    @classmethod
    async def open(cls, job_id: int, folder: Path) -> Self:
        bridge = cls(await commands.start_step(job_id, _STEP))
        try:
            bridge._send(f"folder={shlex.quote(str(folder))}\n{shell_files('slurm/processes/bridge.sh')}\0".encode())
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_OPENING):
                    await bridge._changes.until(lambda: bridge._has_opened or bridge.has_ended)
        finally:
            if not bridge._has_opened:
                await bridge.close()
        if not bridge._has_opened:
            cause = " ".join(bridge._complaint.decode(errors="replace").split()) or "it did not answer"
            raise Unavailable(f"Slurm started no step in it ({cause}); if it still runs, tell the operator")
        return bridge

    @contextlib.asynccontextmanager
    async def start(self, argv: Sequence[str], terminal: Terminal | None) -> AsyncIterator[BatchProcess]:
        number = secrets.randbits(48)  # an earlier bridge may have left its folders
        process = self._processes[number] = BatchProcess(number, self._send)
        try:
            process.begin(argv, terminal)
            if self.has_ended or not await process.has_started(_LONGEST_START):
                cause = "it may have used up its processes, or killed `sh /.rai/spawner`"
                raise Unavailable(f"no process started in it; {cause}; try again, or in a new job")
            if terminal:
                await process.resize(terminal.rows, terminal.columns)
            yield process
        finally:
            del self._processes[number]
            process.close()

    async def close(self) -> None:
        """The step ends with its input, and then Slurm has nothing to cancel."""
        self._orders.close()
        try:
            await asyncio.wait([self._listener], timeout=_LONGEST_CLOSING)
        finally:
            with contextlib.suppress(ProcessLookupError):
                self._srun.kill()
        await self._listener

    def _send(self, message: bytes) -> None:
        """Need not wait, since each process has only so much under way."""
        if not (self._orders.is_closing() or self.has_ended):
            self._orders.write(message)

    async def _listen(self) -> None:
        try:
            await both(self._take_frames(), self._take_complaints())
            await self._srun.wait()
        finally:
            self.has_ended = True
            self._changes.announce()
            for process in self._processes.values():
                process.end()

    async def _take_frames(self) -> None:
        assert self._srun.stdout
        frames = self._srun.stdout
        with contextlib.suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError, ValueError):
            while not self._has_opened:  # a site's prolog may print first
                self._has_opened = (await frames.readuntil()).endswith(b"open 0 0\n")
            self._changes.announce()
            while True:
                kind, number, size = (await frames.readuntil()).decode().split()
                if int(size):
                    self._send(_NUDGE)
                data = await frames.readexactly(int(size))
                if process := self._processes.get(int(number)):
                    process.take(kind, data)
                if not data:
                    self._send(_NUDGE)
        self._orders.close()  # also after a frame that was cut short on the node
        while await frames.read(MIB):
            pass

    async def _take_complaints(self) -> None:
        assert self._srun.stderr
        while said := await self._srun.stderr.read(_LONGEST_COMPLAINT):
            self._complaint = (self._complaint + said)[-_LONGEST_COMPLAINT:]

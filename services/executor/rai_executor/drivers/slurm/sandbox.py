"""A batch job as a sandbox. Its files are written first, then it is submitted, and then we follow its log.

Its script begins only on our order. So a job that Slurm starts after we have given it up runs nothing.
"""

import asyncio
import contextlib
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from rai_executor.drivers import Exit, OnPending, SandboxConfig, Script
from rai_executor.drivers.archives import Packed, folder_of_tar, tar_of_texts, tar_of_tree, zip_of_tar
from rai_executor.drivers.slurm import losses
from rai_executor.drivers.slurm.commands import Entry
from rai_executor.drivers.slurm.node import batch_script, container
from rai_executor.drivers.slurm.node.job_folder import Frame, JobFolder
from rai_executor.drivers.slurm.processes.bridge import Bridge
from rai_executor.drivers.slurm.processes.process import BatchProcess
from rai_executor.drivers.slurm.queue import ENDED
from rai_executor.drivers.slurm.site import Site
from rai_executor.output.build_zip import Choice, LeftOut
from rai_executor.sources.tree import Tree
from rai_executor.verdict import Evicted, JobOver, Shortage
from rai_shared.errors import Unavailable
from rai_shared.models.jobs import Limits, Terminal
from rai_shared.models.output import Kind
from rai_shared.models.sources import NANOSECONDS
from rai_shared.scratch import on_disk_thread
from rai_shared.units import KIB, MINUTE

_STREAMS = {"stdout": Kind.STDOUT, "stderr": Kind.STDERR}
_RENEWALS_PER_LEASE = 12
_LATEST_FILE = 2 * MINUTE


class BatchSandbox:
    file_time_step = NANOSECONDS  # its tars are exact, but Lustre keeps only whole seconds

    def __init__(self, site: Site, name: str, config: SandboxConfig, on_pending: OnPending) -> None:
        self._site, self.name, self.config, self._on_pending = site, site.queue.prefix + name, config, on_pending
        self._folder = JobFolder(site.jobs_folder / self.name)
        self._request = site.partition.request(config)
        self.image_id, self.memory_limit = config.image.id, self._request.memory
        self.architecture = config.image.architecture
        self._tar_sizes: dict[str, int] = {}
        self._frames: deque[Frame] = deque()
        self.is_adopted = self._is_allocated = False
        self._packed_sizes: dict[str, int] = {}  # of the files that its node has written
        self._loss: Exception | None = None
        self._renewed_at, self._killed_at, self._lost_at = -math.inf, math.inf, math.inf
        self._began, self._disk, self._memory = 0.0, 0, 0
        self._hardware = ""
        self._exit: Exit | None = None
        self._bridge: Bridge | None = None
        self._bridging = asyncio.Lock()

    # For the driver

    async def create(self) -> None:
        """If an earlier boot has submitted it, it keeps its place in Slurm's queue."""
        if self._site.queue.lists(self.name) and await on_disk_thread(self._folder.has_whole_log):
            self.is_adopted = True
            self._site.queue.adopt(self.name)
        else:
            await asyncio.to_thread(self._folder.create)

    async def adopt(self) -> float | None:
        """When its script began, if it has."""
        if not (began_at := await on_disk_thread(self._folder.began_at)):
            return None
        self._site.queue.adopt(self.name)
        if not await on_disk_thread(self._folder.has_whole_log):
            raise Evicted("its executor restarted, and the start of its output was no longer kept")
        self._began, self._is_allocated = time.monotonic() - (time.time() - began_at), True
        return self._began

    async def renew_lease(self) -> None:
        lease, now = self._site.lease, time.monotonic()
        if self._is_allocated and now > self._renewed_at + lease / _RENEWALS_PER_LEASE:
            self._renewed_at = now
            await self._order("lease", round(lease))

    async def destroy(self) -> None:
        self._is_allocated = False
        await asyncio.to_thread(self._folder.remove)
        await self._site.queue.release(self.name, ends_by_itself="packed" in self._packed_sizes)
        async with self._bridging:
            if self._bridge:
                await self._bridge.close()

    # The port

    async def put(self, tree: Tree, target: str) -> None:
        if tree.entries and not self.is_adopted:
            await self._write_tar(self.config.folders[target], tar_of_tree(tree))

    async def start(self, script: Script) -> float:
        if not self.is_adopted:
            await self._submit(script)
        overdue = int((await self._until("ready")).words[0]) / 100
        if script.private_files:  # only now, or they would lie in the shared folder for as long as it is pending
            await self._write_tar("private", tar_of_texts({}, script.private_files))
            await self._order("take", self._tar_sizes["private"])
        ordered = time.monotonic()
        await self._order("begin", time.time() - overdue)
        await self._until("began")
        self._began = max(ordered, time.monotonic() - 1) - overdue  # an order is quick, unless its file is late
        return self._began

    async def output(self) -> AsyncIterator[tuple[Kind, bytes]]:
        while (frame := await self._next_frame()).kind != "ended":
            if frame.data:
                yield _STREAMS[frame.kind], frame.data
        status, hundredths, oom_kills = map(int, frame.words)
        at = min(self._began + hundredths / 100, time.monotonic())
        self._exit = Exit(status, at, Shortage.JOB if oom_kills else None)

    @contextlib.asynccontextmanager
    async def exec(self, argv: Sequence[str], terminal: Terminal | None) -> AsyncIterator[BatchProcess]:
        async with (await self._open_bridge()).start(argv, terminal) as process:
            yield process

    async def memory_used(self) -> int:
        return self._memory

    async def disk_used(self) -> int:
        return self._disk

    async def examine_oom_kill(self) -> None:
        """The batch script reads its cgroup's counter at the end."""

    async def resume(self) -> None:
        await self._order("resume")

    async def kill(self) -> None:
        self._killed_at = min(self._killed_at, time.monotonic())
        await self._order("kill")

    async def until_empty(self) -> bool:
        return False

    async def wait(self) -> Exit:
        assert self._exit
        return self._exit

    async def hardware(self) -> str:
        return self._hardware

    async def collect(self, choice: Choice, limits: Limits, into: IO[bytes]) -> LeftOut:
        async with self._packed("packed", "/build") as (tar, packed):
            return await asyncio.to_thread(zip_of_tar, tar, packed, choice, limits, into, self._folder.path)

    @contextlib.asynccontextmanager
    async def retrieve(self, path: str, limits: Limits, left_out: LeftOut) -> AsyncIterator[Path]:
        async with (
            self._packed(f"packed-{self.config.folders[path]}", path) as (tar, packed),
            folder_of_tar(tar, packed, limits, left_out, self._folder.path) as folder,
        ):
            yield folder

    async def _open_bridge(self) -> Bridge:
        async with self._bridging:
            if self._exit or not (job_id := self._site.queue.id_of(self.name)):
                raise Unavailable("it has ended")
            if not self._bridge or self._bridge.has_ended:
                self._bridge = await Bridge.open(job_id, self._folder.path)
            return self._bridge

    # Its files

    async def _submit(self, script: Script) -> None:
        site, config = self._site, self.config
        await self._write_tar("control", tar_of_texts({**script.files, **container.control_files(config)}, {}))
        text = batch_script.batch_script(
            config, self._folder.path, self._tar_sizes, site.operators_folders, site.settings.slurm_setup, site.lease
        )
        await site.queue.submit(self.name, [*self._request.options, *batch_script.OPTIONS], text, self._on_pending)

    async def _write_tar(self, name: str, blocks: Iterator[bytes]) -> None:
        """Not on the disk thread, where a large file would hold up every job's output and lease."""
        with await asyncio.to_thread(self._folder.create_tar, name) as file:
            while await asyncio.to_thread(lambda: file.write(next(blocks, b""))):
                pass
            self._tar_sizes[name] = file.tell()
            await asyncio.to_thread(file.close)  # which on NFS waits for the server

    @contextlib.asynccontextmanager
    async def _packed(self, name: str, path: str) -> AsyncIterator[tuple[IO[bytes], Packed]]:
        while name not in self._packed_sizes:
            await self._next_frame()
        since = time.monotonic()
        while not (tar := await on_disk_thread(self._folder.packed, name, self._packed_sizes[name])):
            if time.monotonic() > since + _LATEST_FILE:
                raise Unavailable(f"its {path} has not appeared in the shared folder")
            await _pause(since)
        with tar:
            if not (packed := await on_disk_thread(Packed.read, tar)):
                raise Unavailable(f"its node could not write all of its {path} into the shared folder")
            yield tar, packed

    async def _order(self, *words: object) -> None:
        await on_disk_thread(self._folder.order, *words)

    # Its log

    async def _until(self, kind: str) -> Frame:
        while (frame := await self._next_frame()).kind != kind:
            pass
        return frame

    async def _next_frame(self) -> Frame:
        if self._loss:
            raise self._loss
        try:
            return await self._read_frame()
        except (Unavailable, JobOver) as loss:
            self._loss = loss
            raise

    async def _read_frame(self) -> Frame:
        since = time.monotonic()
        while not self._frames:
            entry = self._site.queue.entry(self.name)  # first, so that the log is no older
            self._frames.extend(await on_disk_thread(self._folder.new_frames))
            if not self._frames:
                await self._heed_slurm(entry)
                await _pause(since)
        await self._heed_node(frame := self._frames.popleft())
        return frame

    async def _heed_node(self, frame: Frame) -> None:
        match frame.kind:
            case "allocated":
                self._is_allocated, self._hardware = True, " ".join(frame.words)
                self._on_pending("")
            case "usage":
                self._disk, self._memory = int(frame.words[0]) * KIB, int(frame.words[1])
            case name if name.startswith("packed"):
                self._packed_sizes[name] = int(frame.words[0])
            case "failed":
                raise losses.failure_of(self.config, " ".join(frame.words))
            case "abandoned" if self._lost_at == math.inf:
                raise Evicted("its node heard nothing from its executor for a whole lease")
            case "abandoned" | "signalled":
                state = await self._site.queue.final_state(self.name)  # only Slurm knows why
                raise losses.loss_in(state, self.memory_limit, was_heard=True)

    async def _heed_slurm(self, entry: Entry | None) -> None:
        now, lease = time.monotonic(), self._site.lease
        if now > self._killed_at + lease and not self._exit:
            raise Evicted("its node did not answer")
        if not entry:
            return
        if entry.state == "PENDING" and not self._is_allocated:
            self._on_pending(_why_pending(entry))
        if entry.state in ENDED and self._lost_at == math.inf:
            # A node that Slurm has given up may still be running the job, until it hears this or its lease is over.
            self._lost_at, self._renewed_at = now, math.inf
            await self._order("stop")
        if entry.state in losses.SILENCED or now > self._lost_at + lease:
            raise losses.loss_in(entry.state, self.memory_limit, was_heard=self._is_allocated)


def _why_pending(entry: Entry) -> str:
    reason = "waiting in Slurm's queue" + (f" ({entry.reason})" if entry.reason != "None" else "")
    if entry.start and entry.start > time.time():
        return f"{reason}, which expects to start it by {datetime.fromtimestamp(entry.start, UTC):%Y-%m-%d %H:%M} UTC"
    return reason


async def _pause(quiet_since: float) -> None:
    """The longer nothing has happened, the less often the shared file system is asked."""
    await asyncio.sleep(min(max((time.monotonic() - quiet_since) / 10, 0.02), 1))

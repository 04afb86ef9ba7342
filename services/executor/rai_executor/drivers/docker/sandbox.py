"""A container with its folders on this machine: made empty, filled, used once and destroyed."""

import asyncio
import contextlib
import secrets
import signal
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import datetime
from pathlib import Path
from typing import IO

import structlog

from rai_executor.drivers import Exit, SandboxConfig, Script
from rai_executor.drivers.data_sets import data_set_mounts
from rai_executor.drivers.docker import oom
from rai_executor.drivers.docker.api import Container, Json
from rai_executor.drivers.docker.container_config import container_config
from rai_executor.drivers.docker.first_process import FirstProcess
from rai_executor.drivers.docker.host import TAKEN_BY, Host, network_of
from rai_executor.drivers.docker.machine import describe_hardware
from rai_executor.drivers.docker.process import DockerProcess
from rai_executor.output.build_zip import Choice, LeftOut, write_zip
from rai_executor.sources.tree import Tree
from rai_executor.verdict import Shortage
from rai_shared.errors import Unavailable
from rai_shared.loops import both
from rai_shared.models.jobs import Limits, Terminal
from rai_shared.models.messages import AttemptId
from rai_shared.models.output import Kind

log = structlog.get_logger()

_LOOPBACK_HOSTS = "127.0.0.1 localhost\n::1 localhost ip6-localhost\n"


class DockerSandbox:
    container: Container
    file_time_step = 1000  # some tools compare only microseconds

    def __init__(self, host: Host, config: SandboxConfig) -> None:
        self._host, self.config = host, config
        self.name = self._created_as = f"rai-{secrets.token_hex(8)}"
        self.is_taken = False  # from the pool
        self._due_name: str | None = None
        self.image_id, self.architecture = config.image.id, host.machine.architecture
        self.memory_limit = min(config.memory, host.machine.memory)
        self._folder = host.directory.folder / self.name
        self._trees = {target: self._folder / name for target, name in config.folders.items()}
        self._control = self._folder / "control"  # its /.rai
        self._volumes = {
            path: self._folder / f"volume-{index}"
            for index, path in enumerate(config.image.volumes)
            if path.rstrip("/") not in ("/src", "/build")
            and not any(Path(path).is_relative_to(mount.path) for mount in config.mounts)
        }
        self._first_process: FirstProcess | None = None
        self._has_a_shell = True
        self._earlier_oom_kills = 0
        self._shortage: Shortage | None = None
        self._was_killed = False
        self._thrash_watch = oom.ThrashWatch()
        host.in_use.add(self.name)

    async def create(self, attempt: AttemptId | None = None) -> None:
        """Afterwards its shell waits for `start`."""
        self._created_as = self._name_for(attempt) if attempt else self.name
        for folder in (self._folder, *self._trees.values(), self._control, *self._volumes.values()):
            folder.mkdir()
        self.set_hosts({"rai": "127.0.0.1"})
        data_sets = self._host.settings.datasets
        # In a thread, since a share may be slow to answer.
        mounts = self._mounts(await asyncio.to_thread(data_set_mounts, data_sets) if data_sets else {})
        network = network_of(attempt) if attempt and self.config.node_name else None
        config = container_config(self.config, self._host, self.memory_limit, mounts, network)
        self.container = await self._host.engine.start(self._created_as, config)
        started = await self.container.inspect()
        self._first_process, self._has_a_shell = FirstProcess.of(started), started["State"]["Running"]

    async def warm_up(self, dismissed: asyncio.Event) -> None:
        await self.create()

    async def until_lost(self) -> None:
        await self.container.wait()

    async def name_after(self, attempt: AttemptId) -> None:
        """The engine writes a name to its disk, which can wait until the script runs. But held GPUs are known by it."""
        self._due_name = self._name_for(attempt)
        if self.config.gpus:
            await self._take_due_name()

    def set_hosts(self, addresses: Mapping[str, str]) -> None:
        lines = (f"{address} {name}\n" for name, address in addresses.items())
        self._provide({"hosts": _LOOPBACK_HOSTS + "".join(lines)})

    async def put(self, tree: Tree, target: str) -> None:
        await asyncio.to_thread(tree.lay_out, self._trees[target])

    async def start(self, script: Script) -> float:
        # As files, because a terminal would echo the script and cut its long lines.
        self._provide(script.files)
        self._provide(script.private_files, 0o600)
        self._earlier_oom_kills, began = oom.kills_on_this_machine(), time.monotonic()
        # One without a shell may have exited by now, and a node, which waits for the others, has. Its verdict says why.
        may_have_exited = self.config.node_name or not self._has_a_shell
        with contextlib.suppress(Unavailable) if may_have_exited else contextlib.nullcontext():
            await self.container.write(b"\n")
        return began

    async def output(self) -> AsyncIterator[tuple[Kind, bytes]]:
        await self._take_due_name()
        while message := await self.container.read():
            yield Kind(message[0]), message[1]

    def exec(self, argv: Sequence[str], terminal: Terminal | None) -> AbstractAsyncContextManager[DockerProcess]:
        return DockerProcess.start(self.container, argv, terminal)

    async def memory_used(self) -> int:
        """The peak on cgroup v1, and the present figure on v2."""
        stats = await self.container.memory_stats()
        if self._thrash_watch.is_thrashing(stats):
            self._shortage = Shortage.JOB
            await self.kill()
        return int(stats.get("max_usage") or stats.get("usage") or 0)

    async def disk_used(self) -> int:
        return sum(await both(self._host.root_helper.measure(self._folder), self.container.layer_size()))

    async def examine_oom_kill(self) -> None:
        self._shortage = self._shortage or await oom.find_shortage(self.container, self._earlier_oom_kills)

    async def resume(self) -> None:
        with contextlib.suppress(Unavailable):  # it has just been stopped
            await self.container.write(b"\x04" if self.config.terminal else b"\n")  # a terminal does not echo EOF

    async def kill(self) -> None:
        self._was_killed = True
        await self.container.kill()

    async def until_empty(self) -> bool:
        if not self._first_process:
            return False
        await self._first_process.until_gone()
        return True

    async def wait(self) -> Exit:
        state = await self.container.final_state()
        status, now, time_of_day = state["ExitCode"], time.monotonic(), time.time()
        at = now - max(time_of_day - datetime.fromisoformat(state["FinishedAt"]).timestamp(), 0)
        # The engine may learn of an OOM kill after it has recorded the exit, and then only its events tell.
        is_unexplained = status in (128 + signal.SIGKILL, 128 + signal.SIGTERM) and not self._was_killed
        events = await self.container.events() if is_unexplained else set()
        shortage = self._shortage or (Shortage.JOB if state["OOMKilled"] or "oom" in events else None)
        return Exit(status, at, shortage, killed_from_outside="kill" in events)

    async def hardware(self) -> str:
        return await describe_hardware(gpu for gpu in self._host.machine.gpus if gpu.uuid in self.config.gpus)

    async def collect(self, choice: Choice, limits: Limits, into: IO[bytes]) -> LeftOut:
        try:
            return await asyncio.to_thread(write_zip, self._trees["/build"], into, limits, choice)
        except PermissionError:
            await self._host.root_helper.reclaim(self._folder)
            into.seek(0)
            into.truncate()
            return await asyncio.to_thread(write_zip, self._trees["/build"], into, limits, choice)

    @contextlib.asynccontextmanager
    async def retrieve(self, path: str, limits: Limits, left_out: LeftOut) -> AsyncIterator[Path]:
        if not await self._host.root_helper.can_read(self._trees[path]):
            await self._host.root_helper.reclaim(self._folder)
        yield self._trees[path]

    async def destroy(self, once_the_container_is_gone: Callable[[], None] = lambda: None) -> None:
        if self._first_process:
            self._first_process.close()
            self._first_process = None
        try:
            if hasattr(self, "container"):
                await self.container.remove()
            else:
                await self._host.engine.remove(self._created_as)
            once_the_container_is_gone()
            await self._host.root_helper.remove(self._folder)
        except Unavailable as error:
            log.warning("left to the sweep", cause=str(error))
        self._host.in_use.discard(self.name)

    def _name_for(self, attempt: AttemptId) -> str:
        return f"{self.name}{TAKEN_BY}{attempt.job}-{attempt.number}"

    async def _take_due_name(self) -> None:
        if name := self._due_name:
            self._due_name = None
            await self.container.rename(name)

    def _provide(self, files: Mapping[str, str], mode: int = 0o644) -> None:
        for name, text in files.items():
            (self._control / name).write_bytes(text.encode())
            (self._control / name).chmod(mode)

    def _mounts(self, data_sets: Mapping[str, Path]) -> list[Json]:
        writable = {target: self._trees[target] for target in ("/src", "/build")}
        read_only = {"/.rai": self._control, **data_sets}
        for mount in self.config.mounts:
            (writable if mount.writable else read_only)[mount.path] = mount.cached or self._trees[mount.path]
        if self.config.grades:
            read_only["/staff"] = self._trees["/staff"]
        if not self.config.network:
            read_only["/etc/hosts"] = self._control / "hosts"
        binds = [
            {"Type": "bind", "Source": str(source), "Target": target, "ReadOnly": target in read_only}
            for target, source in (writable | read_only).items()
        ]
        # An image's VOLUME would lie where no limit reaches. Backed by the workspace, it is measured with it.
        return binds + [
            {
                "Type": "volume",
                "Target": target,
                "VolumeOptions": {"DriverConfig": {"Options": {"type": "none", "o": "bind", "device": str(folder)}}},
            }
            for target, folder in self._volumes.items()
            if target.rstrip("/") not in read_only
        ]

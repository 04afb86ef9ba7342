"""The port behind which an engine runs jobs. tests/contract/test_driver.py states what every driver promises.

Any call may raise `Unavailable` for a fault of ours, after which the job is tried again, or `JobOver` for the user's.
`Evicted` is the kind of `Unavailable` that says that the engine has taken the sandbox away.
"""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Mapping, Sequence, Set
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple, NoReturn, Protocol, Self

from rai_executor.output.build_zip import Choice, LeftOut
from rai_executor.output.transcript import Transcript
from rai_executor.sources.tree import Tree
from rai_executor.verdict import Shortage
from rai_shared.models.fleet import Machine, SharedImage
from rai_shared.models.jobs import ImageBuild, Limits, Needs, Terminal, Work
from rai_shared.models.messages import AttemptId
from rai_shared.models.output import Kind

Notify = Callable[[str, Kind], None]  # tells the job's owner what it waits for
OnPending = Callable[[str], None]  # is told why a sandbox waits in the engine's own queue


@dataclass(frozen=True)
class Image:
    """A driver may extend it, since it gets back only its own."""

    id: str
    architecture: str
    volumes: tuple[str, ...]
    environment: tuple[str, ...]
    entrypoint: tuple[str, ...]
    command: tuple[str, ...]


@dataclass(frozen=True)
class RegistryAuth:
    username: str
    password: str = field(repr=False)


class Mount(NamedTuple):
    """A further folder of a sandbox. It starts empty, for `put` to fill, and counts against the disk limit."""

    path: str  # absolute and normal; it overlaps no other, and none of the folders that every sandbox has
    writable: bool = False
    cached: Path | None = None  # a folder of the cache of volumes to show there instead, read-only and for free


@dataclass(frozen=True)
class SandboxConfig:
    """All that is fixed when a sandbox is created. Jobs with equal configs could use each other's unused sandbox."""

    image: Image
    image_name: str
    memory: int
    disk: int
    cores: int
    processes: int
    terminal: bool
    network: bool
    profiling: bool
    gpus: tuple[str, ...]
    grades: bool  # it has /staff, read-only
    node_name: str | None  # its host name on its job's own network
    needs: Needs  # that the engine must meet, where it chooses the machine and the GPUs
    time: float = field(default=0, compare=False)  # for an engine that plans by it; the attempt enforces it
    mounts: tuple[Mount, ...] = ()

    @classmethod
    def of(
        cls,
        work: Work,
        image: Image,
        needs: Needs,
        gpus: tuple[str, ...] = (),
        node_name: str | None = None,
        mounts: tuple[Mount, ...] = (),
    ) -> Self:
        limits = work.limits.memory, work.limits.disk, work.limits.cores, work.limits.processes
        abilities = work.terminal, work.network, work.profiling
        return cls(
            image, work.image, *limits, *abilities, gpus, work.grades, node_name, needs, work.limits.time, mounts
        )

    @property
    def folders(self) -> dict[str, str]:
        """By its path, a plain name for each folder that `put` can fill."""
        mounts = {mount.path: f"mount-{number}" for number, mount in enumerate(self.mounts) if not mount.cached}
        return {"/src": "src", "/build": "build", "/staff": "staff", **mounts}

    @property
    def gpu_count(self) -> int:
        return len(self.gpus) or self.needs.gpus

    @property
    def capabilities(self) -> list[str]:
        """All that its root keeps."""
        capabilities = ["CHOWN", "DAC_OVERRIDE", "FOWNER"]  # what pip, chown and tar need of root
        if self.network:
            capabilities += ["SETUID", "SETGID"]  # apt downloads as another user
        if self.node_name:
            capabilities += ["SETUID", "SETGID", "SYS_CHROOT", "NET_BIND_SERVICE"]  # sshd
        if self.profiling:
            capabilities += ["SYS_ADMIN", "SYS_PTRACE"]  # the driver's performance counters, and perf_event_open
        return capabilities


class Script(NamedTuple):
    """Files by their names in /.rai, which a job can only read. /bin/sh runs `supervisor`, as root in /build."""

    files: Mapping[str, str]
    private_files: Mapping[str, str] = {}  # of mode 600, and kept in no place that outlasts the sandbox


class Exit(NamedTuple):
    """By the engine's records, which a job cannot forge."""

    status: int
    at: float  # on our monotonic clock; the engine may take much longer to tell
    shortage: Shortage | None = None  # of memory
    killed_from_outside: bool = False


class Health(NamedTuple):
    free_disk: int  # on the fullest that jobs fill
    foreign_gpus: Sequence[str] = ()  # held by sandboxes that are not of this executor's attempts
    trouble: str | None = None  # why it can take no jobs


class VolumeCaching(NamedTuple):
    folder: Path  # in which the executor lays volumes out
    largest_copy: int | None = None  # set if sandboxes cannot mount from there, so that each needs a copy


class Process(Protocol):
    """One more in a running sandbox. It begins as the script did: in /build, so confined, and with those variables.

    It leads a process group of its own. Each call is harmless once it has ended.
    """

    async def write(self, data: bytes) -> None:
        """Waits while it does not read."""

    async def end_input(self) -> None:
        """Of one without a terminal."""

    async def resize(self, rows: int, columns: int) -> None:
        """Its terminal."""

    def output(self) -> AsyncIterator[tuple[Kind, bytes]]:
        """Until it or its sandbox ends. It waits for a slow reader, but if it ends first, its last bytes may be lost.

        With a terminal all is stdout.
        """


class Sandbox(Protocol):
    """Used once, in the order of these methods."""

    config: SandboxConfig
    image_id: str  # of what the engine has really started
    memory_limit: int  # less than its config's on a small machine
    file_time_step: int  # nanoseconds; a file's time is rounded down to these on its way in or out, at most

    @property
    def architecture(self) -> str: ...

    async def put(self, tree: Tree, target: str) -> None:
        """Into one of its config's `folders`."""

    async def start(self, script: Script) -> float:
        """Returns when the script began, on the monotonic clock. The engine may keep it pending before that."""

    def output(self) -> AsyncIterator[tuple[Kind, bytes]]:
        """As it is written, until the script ends. With a terminal all is stdout, and a blank line may come first."""

    def exec(self, argv: Sequence[str], terminal: Terminal | None) -> AbstractAsyncContextManager[Process]:
        """While the script runs, any number at once. Leaving the block need not end the process."""

    async def memory_used(self) -> int: ...

    async def disk_used(self) -> int:
        """Also once it has ended."""

    async def examine_oom_kill(self) -> None:
        """The script says that the kernel has killed a process, and waits. `wait` tells whose memory ran out."""

    async def resume(self) -> None:
        """Ends a `read` of the script's stdin. Harmless once it has ended."""

    async def kill(self) -> None:
        """Harmless once it has ended."""

    async def until_empty(self) -> bool:
        """True as soon as every process in it is dead, if that is known sooner than by `wait`. Else False at once."""

    async def wait(self) -> Exit:
        """Returns once every process in it is dead."""

    async def hardware(self) -> str:
        """The kind of its machine, by its CPU and any GPUs that it has asked for. No job has a say in it."""

    async def collect(self, choice: Choice, limits: Limits, into: IO[bytes]) -> LeftOut:
        """Zips /build, however the script ended."""

    def retrieve(self, path: str, limits: Limits, left_out: LeftOut) -> AbstractAsyncContextManager[Path]:
        """A writable mount as a folder that we can read, however the script ended. Its content is the job's word.

        Of a sandbox that was lost, it raises that loss again, unless the engine has left time to rescue the folder.
        """


@dataclass
class BuildResult:
    """Filled in as a build goes, since one that fails has still taken time, and may have failed only to push."""

    seconds: float = 0  # that count against the job's time
    image: Image | None = None


@dataclass
class ScriptFailed(Exception):
    status: int
    memory_limit: int  # under which it ran


class ImageBuilding(Protocol):
    async def build(
        self, work: Work, build: ImageBuild, tree: Tree, auth: RegistryAuth | None, log: Transcript, result: BuildResult
    ) -> Image:
        """Under the job's limits. Pushes it if the job says so."""

    async def derive(
        self,
        namespace: str,
        name: str,
        config: SandboxConfig,
        tree: Tree,
        script: Script,
        show: Callable[[bytes], None],
    ) -> Image:
        """The config's image as the script leaves it, which runs in a /src of that tree. Raises `ScriptFailed`.

        The caller keeps the time.
        """

    async def own(self, namespace: str, name: str) -> Image | None:
        """One that a user has built or derived earlier."""

    async def push(self, image: Image, name: str, auth: RegistryAuth | None, notify: Notify) -> None: ...

    # By these, an image that node 0 has built reaches the job's other nodes.

    async def find(self, image_id: str) -> Image | None: ...

    def export(self, image_id: str) -> AsyncIterator[bytes]: ...

    async def load(self, image_id: str, exported: AsyncIterable[bytes]) -> Image: ...


class ImageImport(Protocol):
    async def imported(self, namespace: str, name: str, exported: Callable[[], AsyncIterable[bytes]]) -> Image:
        """A user's own, which another engine has exported. It is read only if it is not here, and expires unused."""


class MultiNode(Protocol):
    async def create_network(self, attempt: AttemptId, spans_engines: bool) -> None:
        """Node 0 calls it before any node's sandbox is created, and the network goes when node 0 is destroyed."""

    async def address_of(self, attempt: AttemptId) -> str: ...

    async def set_hosts(self, attempt: AttemptId, addresses: Mapping[str, str]) -> None:
        """Lets a node that has not started yet find the others by name."""


class Adoption(Protocol):
    """Its sandboxes outlive a killed executor, and keep their output until another boot of it comes for them."""

    lease: float  # seconds; a sandbox stops its job once it has not heard from an executor for so long

    async def adopt(self, attempt: AttemptId, config: SandboxConfig) -> tuple[Sandbox, float] | None:
        """The attempt's sandbox and when its script began, if it has. Its output comes again from the start."""


class Driver(Protocol):
    @property
    def image_building(self) -> ImageBuilding | None:
        """An optional ability, as are the next three. The executor lists those that jobs can ask for as features."""

    @property
    def image_import(self) -> ImageImport | None: ...

    @property
    def multi_node(self) -> MultiNode | None: ...

    @property
    def adoption(self) -> Adoption | None: ...

    @property
    def takes_published_images(self) -> bool:
        """Whether `share_image` takes an export."""

    @property
    def volume_caching(self) -> VolumeCaching: ...

    @property
    def machine(self) -> Machine: ...

    @property
    def image_names(self) -> Set[str]:
        """Those that a job need not wait for."""

    async def health(self) -> Health: ...

    def background_tasks(self) -> Sequence[Coroutine[Any, Any, NoReturn]]:
        """Loops for the executor to run, such as the one that removes what a crash has left."""

    async def image(self, name: str, notify: Notify, auth: RegistryAuth | None = None) -> Image:
        """Never a private one that `auth` could not pull now."""

    async def with_command(self, image: Image, notify: Notify) -> Image:
        """With its entrypoint and command, which some engines do not tell unasked."""

    async def share_image(self, image: SharedImage, exported: Callable[[], AsyncIterable[bytes]]) -> None:
        """Makes it the operator's, which every job may use."""

    async def create(self, attempt: AttemptId, config: SandboxConfig, notify: Notify, on_pending: OnPending) -> Sandbox:
        """The caller destroys the attempt, even if this fails or is cancelled."""

    async def destroy(self, attempt: AttemptId, on_gpus_free: Callable[[], None] = lambda: None) -> None:
        """Removes all that the attempt has here, or leaves it to a background task. Safe to repeat."""

    def prewarm(self, config: SandboxConfig) -> None:
        """A hint that a job with this config may come soon."""

    def discard_warm(self) -> None: ...

    async def close(self) -> None:
        """Returns once nothing is kept warm, and nothing will be."""

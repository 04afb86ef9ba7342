"""A pod as a sandbox: made empty, filled through its helper, used once and deleted.

From the pod's start, one task keeps up the talk with its helper and watches for its loss. Every call fails with that.
"""

import asyncio
import contextlib
import shlex
import signal
import time
from collections.abc import AsyncIterator, Coroutine, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

from rai_executor.drivers import Exit, Notify, OnPending, SandboxConfig, Script
from rai_executor.drivers.archives import folder_of_tar, tar_of_texts, tar_of_tree, zip_of_tar
from rai_executor.drivers.environment import exports_for
from rai_executor.drivers.kubernetes.api import Json
from rai_executor.drivers.kubernetes.cluster import Cluster
from rai_executor.drivers.kubernetes.helper.session import Phase, Session
from rai_executor.drivers.kubernetes.images import pull_secret
from rai_executor.drivers.kubernetes.pods import labels, status
from rai_executor.drivers.kubernetes.pods.manifest import JOB
from rai_executor.drivers.kubernetes.process import PodProcess
from rai_executor.drivers.kubernetes.terminal import TerminalOutput
from rai_executor.large_files import large_file
from rai_executor.output.build_zip import Choice, LeftOut
from rai_executor.sources.tree import Tree
from rai_executor.verdict import Evicted, KillResisted, Shortage
from rai_shared.errors import Unavailable
from rai_shared.loops import alongside, both, unless, wait_for
from rai_shared.models.jobs import Limits, Terminal
from rai_shared.models.messages import AttemptId
from rai_shared.models.output import Kind
from rai_shared.models.sources import NANOSECONDS
from rai_shared.units import MINUTE, duration_text

T = TypeVar("T")

_USUAL_START = 8  # seconds; a longer one is worth telling of
_LONGEST_START = 30 * MINUTE
_FIRST_LOOK, _LAST_LOOK = 1, 0.1  # seconds for which a new pod, and then a warm one, tries the network
_TIME_TO_DIE = 20
_KILLED = 128 + signal.SIGKILL


class PodSandbox:
    file_time_step = NANOSECONDS  # of busybox's tar

    def __init__(self, cluster: Cluster, config: SandboxConfig, adopted: str | None = None) -> None:
        self._cluster, self.config = cluster, config
        self.pod = cluster.pods.hold(adopted) if adopted else cluster.pods.new()
        self.name, self.is_taken = self.pod.name, False
        self.memory_limit = cluster.shapes.cap(config.memory)
        self.hosts: Mapping[str, str] = {}
        self.image_id = config.image.id
        self._session = Session(self.pod.helper, lambda: cluster.pods.helper_lease, self._take_output)
        self._output: asyncio.Queue[tuple[Kind, bytes] | None] = asyncio.Queue(4)
        self._tender: asyncio.Task[None] | None = None
        self._loss: Exception | None = None
        self._is_shut_in = asyncio.Event()  # off the network, unless it is granted
        self._is_starting = asyncio.Event()  # it has a script, which waits for the next
        self._is_attached = asyncio.Event()  # to its terminal, if it has one
        self._is_killed, self._has_ended, self._is_lost = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._is_adopted, self._is_oom_suspected = bool(adopted), False
        self._began, self._resumptions = 0.0, 0

    # Its pod

    async def create(self, attempt: AttemptId | None, notify: Notify, on_pending: OnPending) -> None:
        """Afterwards its shell waits for `start`."""
        cluster, pod = self._cluster, self.pod
        manifest = cluster.manifests.of_sandbox(self.name, self.config, self.memory_limit, cluster.pods.helper_lease)
        manifest["metadata"]["labels"] |= labels.of_attempt(attempt) if attempt else {}
        await pod.place(manifest, self.config.needs, on_pending, pull_secret(self.config.image))
        async with alongside(self._watch_a_slow_start(notify)):
            await pod.until(self._has_started)
            await pod.until_its_helper_runs()
        self._tend()
        await both(pod.drop_secret(), self._while_it_lasts(self._session.until(Phase.READY)))
        if any(mount.cached for mount in self.config.mounts):
            await self._while_it_lasts(self._check_the_cache())

    async def warm_up(self, dismissed: asyncio.Event) -> None:
        """It never waits in the cluster's queue, where it would stand before jobs and wake an autoscaler."""

        def give_way(reason: str) -> None:
            if self.pod.waits_for_room:
                raise Unavailable(reason)

        await unless(dismissed, self.create(None, lambda text, kind: None, give_way))
        await unless(dismissed, self._while_it_lasts(self._is_shut_in.wait()))

    async def adopt(self) -> float | None:
        """When its script began, if it has."""
        self._tend()
        seen = await self._while_it_lasts(self._session.until(Phase.READY, Phase.RUNNING, Phase.ENDED))
        self._began = seen.began
        return seen.began if seen.phase is not Phase.READY else None

    async def address(self) -> str:
        return str(await self.pod.until(lambda pod: pod["status"].get("podIP")))

    async def until_lost(self) -> None:
        await self._is_lost.wait()

    async def destroy(self) -> None:
        if self._tender:
            self._tender.cancel()
            await asyncio.wait([self._tender])
        await self.pod.delete()

    # The port

    @property
    def architecture(self) -> str:
        return self._session.architecture

    async def put(self, tree: Tree, target: str) -> None:
        if tree.entries:
            await self._while_it_lasts(self.pod.helper.unpack(self.config.folders[target], partial(tar_of_tree, tree)))

    async def start(self, script: Script) -> float:
        self._is_starting.set()
        files = {**script.files, "environment": self._environment(), "add-hosts": self._adding_of_hosts()}
        unpacking = self.pod.helper.unpack("control", partial(tar_of_texts, files, script.private_files))
        await self._while_it_lasts(both(unpacking, self._until_it_may_begin()))
        signalled = time.monotonic()
        await self._session.signal("began", "stdin")
        seen = await self._while_it_lasts(self._session.until(Phase.RUNNING, Phase.ENDED))
        self._began = max(signalled, seen.began - 1)  # the signal is quick, unless its connection broke
        return self._began

    async def output(self) -> AsyncIterator[tuple[Kind, bytes]]:
        while chunk := await self._while_it_lasts(self._output.get()):
            yield chunk

    def exec(self, argv: Sequence[str], terminal: Terminal | None) -> AbstractAsyncContextManager[PodProcess]:
        return PodProcess.start(self._cluster.pods.api, self.name, argv, terminal)

    async def memory_used(self) -> int:
        """A namespace's rights do not reach the node's figures. The script tells its own peak."""
        return 0

    async def disk_used(self) -> int:
        return self._session.status.disk

    async def examine_oom_kill(self) -> None:
        self._is_oom_suspected = True

    async def resume(self) -> None:
        self._resumptions += 1
        await self._session.signal(f"resume{self._resumptions}", "stdin")

    async def kill(self) -> None:
        self._is_killed.set()
        await self._session.signal("kill", "kill")

    async def until_empty(self) -> bool:
        return False

    async def wait(self) -> Exit:
        """The kubelet takes a second to tell of an end, so it is asked only if memory may have run out."""
        seen = await self._while_it_lasts(self._session.until(Phase.ENDED))
        at, was_killed = min(self._began + seen.seconds, time.monotonic()), self._is_killed.is_set()
        if seen.exit_status not in (None, _KILLED) and not (self._is_oom_suspected or was_killed):
            return Exit(seen.exit_status or 0, at)
        ending = await self._while_it_lasts(self.pod.until(lambda pod: status.state(pod, JOB, "terminated")))
        shortage = Shortage.JOB if ending.get("reason") == "OOMKilled" else None
        is_unexplained = seen.exit_status is None and not (shortage or was_killed)
        return Exit(_KILLED if seen.exit_status is None else seen.exit_status, at, shortage, is_unexplained)

    async def hardware(self) -> str:
        return await self._while_it_lasts(self.pod.helper.ask("hardware", self.config.gpu_count or ""))

    async def collect(self, choice: Choice, limits: Limits, into: IO[bytes]) -> LeftOut:
        with large_file(self._cluster.scratch) as tar:
            packed = await self._while_it_lasts(self.pod.helper.pack("build", limits.disk, tar))
            return await asyncio.to_thread(zip_of_tar, tar, packed, choice, limits, into, self._cluster.scratch)

    @contextlib.asynccontextmanager
    async def retrieve(self, path: str, limits: Limits, left_out: LeftOut) -> AsyncIterator[Path]:
        with large_file(self._cluster.scratch) as tar:
            packed = await self._while_it_lasts(self.pod.helper.pack(self.config.folders[path], limits.disk, tar))
            async with folder_of_tar(tar, packed, limits, left_out, self._cluster.scratch) as folder:
                yield folder

    # Before its script

    def _has_started(self, pod: Json) -> bool:
        if not status.loss(pod) and (failure := status.failure_to_start(pod, self.config.image_name)):
            raise failure
        return bool(status.state(pod, JOB, "running"))

    async def _watch_a_slow_start(self, notify: Notify) -> None:
        """A pod's status does not tell a long pull from a volume that will never mount."""
        await asyncio.sleep(_USUAL_START)
        notify(f"Its node is starting its pod, and may first have to fetch {self.config.image_name}.", Kind.NOTE)
        await asyncio.sleep(_LONGEST_START)
        advice = f"`kubectl events --for pod/{self.name}` tells why"
        raise Unavailable(f"its node did not start its pod within {duration_text(_LONGEST_START)}; {advice}")

    async def _check_the_cache(self) -> None:
        if await self.pod.helper.ask("missing_versions"):
            advice = "RAID_KUBERNETES_CACHE_FOLDER must be where the executor has mounted RAID_KUBERNETES_CACHE_CLAIM"
            raise Unavailable(f"its pod does not see the cache of volumes; {advice}")

    async def _until_it_may_begin(self) -> None:
        if self._is_shut_in.is_set() and not self.config.network:  # and that may be minutes ago
            await self._cluster.isolation.confirm(self.pod.helper, _LAST_LOOK)
        await self._is_shut_in.wait()
        if self.config.terminal:
            await self._is_attached.wait()

    def _environment(self) -> str:
        """What Docker would set for a container. The kubelet's own variables would lead tools to the API server."""
        return exports_for(self.config, self._session.architecture) + "\n".join(
            [
                "unset KUBERNETES_SERVICE_HOST KUBERNETES_SERVICE_PORT KUBERNETES_SERVICE_PORT_HTTPS KUBERNETES_PORT",
                "unset KUBERNETES_PORT_443_TCP KUBERNETES_PORT_443_TCP_ADDR KUBERNETES_PORT_443_TCP_PORT",
                "unset KUBERNETES_PORT_443_TCP_PROTO",
                f'ulimit -f {self.config.disk // 512}; ulimit -Sn "$(ulimit -Hn)"\n',
            ]
        )

    def _adding_of_hosts(self) -> str:
        """Apart from the environment, which each further process reads again."""
        hosts = "".join(f"{address} {name}\n" for name, address in self.hosts.items())
        return f"printf %s {shlex.quote(hosts)} >>/etc/hosts\n"

    # For as long as its pod runs

    def _tend(self) -> None:
        assert self.pod.latest
        self.image_id = status.container(self.pod.latest, JOB).get("imageID", "").rpartition("@")[2] or self.image_id
        self._tender = asyncio.create_task(self._tend_until_lost(), name=f"pod {self.name}")

    async def _tend_until_lost(self) -> None:
        try:
            async with alongside(self._session.run(), self._keep_shut_in(), self._follow(), self._enforce_a_kill()):
                await self.pod.fail_once_lost()
        except Exception as loss:  # whoever waits on the sandbox raises it
            self._loss = status.passed_limit(self.pod.latest, self.config) or loss
            self._is_lost.set()

    async def _while_it_lasts(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            result = await unless(self._is_lost, work)
        except Unavailable:
            await wait_for(self._is_lost, 2)  # an `exec` into a dying pod fails before the watch tells why
            if not self._loss:
                raise
        if self._loss:
            raise self._loss
        return result  # type: ignore[return-value]

    async def _keep_shut_in(self) -> None:
        if self.config.network:
            self._is_shut_in.set()
            return
        if not self._is_adopted:
            await self._cluster.isolation.confirm(self.pod.helper, _FIRST_LOOK)
        self._is_shut_in.set()
        await self._cluster.isolation.fail_once_breached()

    async def _enforce_a_kill(self) -> None:
        """A job can kill the process that would kill it."""
        await self._is_killed.wait()
        if not await wait_for(self._has_ended, _TIME_TO_DIE):
            is_answering = time.monotonic() < self._session.heard_at + _TIME_TO_DIE / 2
            raise (KillResisted if is_answering else Evicted)("it did not stop, so its pod was deleted")

    async def _follow(self) -> None:
        await both(self._note_the_end(), self._follow_terminal())
        await self._output.put(None)

    async def _note_the_end(self) -> None:
        await self._session.until(Phase.ENDED)
        self._has_ended.set()

    async def _take_output(self, kind: Kind, data: bytes) -> None:
        if not self.config.terminal:
            await self._output.put((kind, data))

    async def _follow_terminal(self) -> None:
        if not self.config.terminal:
            return
        terminal = TerminalOutput(self._cluster.pods.api, self.name, lambda data: self._output.put((Kind.STDOUT, data)))
        if not self._is_adopted:
            await self._is_starting.wait()
            if await terminal.follow_live(self._is_attached.set, self._has_ended):
                return
        # The log holds only whole lines, so we would never see the marker by which the script asks to be resumed.
        if self.config.node_name:
            raise Evicted("the stream from its terminal broke")
        await self._session.until(Phase.RUNNING, Phase.ENDED)
        await self.examine_oom_kill()
        await self.resume()
        await terminal.follow_log(self._has_ended)

"""Docker's API. aiodocker has no timeouts and several kinds of error; here each call has one of each."""

import asyncio
import base64
import contextlib
import json
import re
import tarfile
import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import aiodocker
import aiohttp
from aiodocker.containers import DockerContainer
from aiodocker.execs import Exec
from aiodocker.stream import Stream

from rai_executor.drivers import Image, RegistryAuth
from rai_shared.errors import Misconfigured, Unavailable

T = TypeVar("T")
Json = dict[str, Any]

FINGERPRINT_LABEL = "rai.fingerprint"
_EMPTY_IMAGE = "localhost/rai-empty:1"
_IMAGE_LISTS = {
    "volumes": "Volumes",
    "environment": "Env",
    "entrypoint": "Entrypoint",
    "command": "Cmd",
    "on_build": "OnBuild",
}
_API = (1, 44)  # the first in which a read-only mount covers the mounts below it
_INFO_API = (1, 50)  # the first that tells of both containerd and CDI devices
_DEADLINE = 60  # seconds; a loaded engine is slow, a hung one must be noticed
_NEVER_TYPED = "ctrl-@,ctrl-],ctrl-^,ctrl-_,ctrl-]"  # or Ctrl-P would wait to see whether Ctrl-Q follows, to detach
_STALL = 300  # for a pull or an import, without a word


class EngineRefused(Unavailable):
    """The engine answered, and said no."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"Docker said: {message}")
        self.status = status  # of HTTP, or of the failed command in a build
        self.message = message


@dataclass(frozen=True)
class LocalImage(Image):
    on_build: tuple[str, ...]
    names: tuple[str, ...]
    size: int  # unpacked; but on the containerd store compressed, or both together
    fingerprint: str | None  # of what it was built from, if we built it


class Listed(NamedTuple):
    name: str
    labels: Mapping[str, str]
    is_alive: bool


class Engine:
    def __init__(self, docker: aiodocker.Docker, version: Json) -> None:
        self._docker, self._version = docker, version
        docker.api_version = nearest_api(_API, version)

    @classmethod
    @contextlib.asynccontextmanager
    async def connect(cls, url: str) -> AsyncIterator[Self]:
        if not url.startswith(("unix://", "tcp://")):
            raise Misconfigured(f"DOCKER_HOST is {url}. Jobs mount this machine's folders, so name a local socket.")
        # Each job holds two connections, and the default pool has a hundred.
        # None is used twice: an engine that is shutting down still answers on those, and would pass for healthy.
        path = url.removeprefix("unix://")
        pool = aiohttp.UnixConnector(path, limit=0, force_close=True) if path != url else None
        base = "unix://localhost" if pool else url
        async with pool or contextlib.nullcontext(), aiodocker.Docker(url=base, connector=pool) as docker:
            yield cls(docker, await _call(docker.version(), 10))

    async def info(self) -> Mapping[str, Any]:
        path = f"{nearest_api(_INFO_API, self._version)}/info"
        return dict(await _call(self._docker._query_json(path, versioned_api=False)))

    async def has_network(self, name: str) -> bool:
        return await _unless_missing(self._docker.networks.get(name)) is not None

    async def create_network(self, config: Json) -> None:
        await _call(self._docker.networks.create(config))

    async def networks(self, labels: Mapping[str, str]) -> list[str]:
        filters = {"label": [f"{name}={value}" for name, value in labels.items()]}
        return [each["Name"] for each in await _call(self._docker.networks.list(filters=filters))]

    async def remove_network(self, name: str) -> None:
        if network := await _unless_missing(self._docker.networks.get(name)):
            await _unless_missing(network.delete())

    async def image(self, name: str) -> LocalImage | None:
        if not (found := await _unless_missing(self._docker.images.inspect(name))):
            return None
        config = found.get("Config") or {}
        lists = {name: tuple(config.get(key) or ()) for name, key in _IMAGE_LISTS.items()}
        fingerprint = (config.get("Labels") or {}).get(FINGERPRINT_LABEL)
        names = tuple(found["RepoTags"] or ())
        return LocalImage(
            found["Id"], found["Architecture"], names=names, size=found["Size"], fingerprint=fingerprint, **lists
        )

    async def size_by_history(self, image: str) -> int:
        """Unpacked bytes on every store, if the tool that made the image recorded its history."""
        layers = await _unless_missing(self._docker._query_json(f"images/{image}/history"))
        return sum(layer["Size"] for layer in layers or ())

    async def empty_image(self) -> str:
        if not await self.image(_EMPTY_IMAGE):
            await self.import_image(_EMPTY_IMAGE, bytes(tarfile.RECORDSIZE))
        return _EMPTY_IMAGE

    async def image_names(self) -> list[str]:
        return [name for image in await _call(self._docker.images.list()) for name in image["RepoTags"] or ()]

    # A broken connection looks like the end of one of these streams, so look for the result afterwards.

    def pull(self, name: str, auth: RegistryAuth | None) -> AsyncGenerator[Json, None]:
        return self._updates("images/create", {"fromImage": name}, auth=auth)

    def push(self, name: str, auth: RegistryAuth | None) -> AsyncGenerator[Json, None]:
        repository, _, tag = name.rpartition(":")
        return self._updates(f"images/{repository}/push", {"tag": tag}, auth=auth)

    def build(self, context_tar: AsyncIterable[bytes], options: Json) -> AsyncGenerator[Json, None]:
        """By the classic builder, since BuildKit takes no limits. Closing the stream ends the build."""
        return self._updates("build", {"version": "1", "forcerm": True, **options}, context_tar, stall=None)

    async def look_up(self, name: str, auth: RegistryAuth | None) -> None:
        """Asks the registry, and changes nothing here."""
        await _call(self._docker._query_json(f"distribution/{name}/json", headers=_auth_header(auth)))

    async def tag(self, name: str, new_name: str) -> None:
        repository, _, tag = new_name.rpartition(":")
        await _call(self._docker.images.tag(name, repository, tag=tag))

    async def import_image(self, name: str, root_tar: bytes | AsyncIterable[bytes]) -> None:
        async for _ in self._updates("images/create", {"fromSrc": "-", "repo": name}, root_tar):
            pass

    async def export_image(self, image_id: str) -> AsyncIterator[bytes]:
        response = await _call(self._docker._do_query(f"images/{image_id}/get", "GET"), None)
        async with response:
            while block := await _call(response.content.readany(), _STALL):
                yield block

    async def load_image(self, exported: AsyncIterable[bytes]) -> str:
        """Returns its id here. That differs from its id where it was exported, if only one has the containerd store."""
        updates = self._updates("images/load", {"quiet": True}, exported, stall=None)
        return loaded_id("".join([update.get("stream", "") async for update in updates]))

    async def has_container(self, container: str) -> bool:
        return await _unless_missing(self._docker.containers.get(container)) is not None

    async def layer_size(self, container: str) -> int:
        found = await _unless_missing(self._docker.containers.get(container, size=True))
        return int(found._container.get("SizeRw") or 0) if found else 0

    async def remove_image(self, name: str) -> None:
        await _unless_missing(self._docker.images.delete(name))

    async def containers(self, label: str) -> list[Listed]:
        found = await _call(self._docker.containers.list(all=True, filters=json.dumps({"label": [label]})), 10)
        return [
            Listed(each["Names"][0].lstrip("/"), each["Labels"], each["State"] not in ("exited", "dead"))
            for each in found
            if each["Names"]
        ]

    async def start(self, name: str, config: Json) -> "Container":
        """Attached before it starts, so that no output is missed. The caller removes it, whatever happens."""
        creating = asyncio.ensure_future(_call(self._docker.containers.create(config, name=name)))
        try:
            created = await asyncio.shield(creating)
        except asyncio.CancelledError:
            # The engine goes on regardless, and a removal that came before it had finished would find nothing.
            await asyncio.gather(creating, return_exceptions=True)
            raise
        container = Container(self, created, created.attach(stdin=True, stdout=True, stderr=True))
        try:
            await _call(container._stream.__aenter__())
            await _call(created.start())
        except BaseException:
            await container.detach()
            raise
        return container

    async def remove(self, name: str) -> None:
        await _unless_missing(self._docker.containers.container(name).delete(force=True, v=True))

    # aiodocker has no methods for these, or ones that drop the limits of a build and the registry of a login.

    async def _get(self, path: str, query: Json) -> list[Json]:
        async def request() -> bytes:
            async with await self._docker._do_query(path, "GET", params=query) as response:
                return await response.read()

        return [json.loads(line) for line in (await _call(request())).splitlines()]

    async def _updates(
        self,
        path: str,
        query: Json,
        body: object = None,
        *,
        auth: RegistryAuth | None = None,
        stall: float | None = _STALL,
    ) -> AsyncGenerator[Json, None]:
        headers = {"Content-Type": "application/x-tar", **_auth_header(auth)}
        response = await _call(self._docker._do_query(path, "POST", params=query, data=body, headers=headers), stall)
        with contextlib.closing(response):
            rest = b""
            while block := await _call(response.content.readany(), stall):
                *lines, rest = (rest + block).split(b"\n")
                for update in map(json.loads, filter(bytes.strip, lines)):
                    if error := update.get("errorDetail"):
                        raise EngineRefused(error.get("code", 0), error["message"])
                    yield update


class Attachment:
    """To the standard streams of a container, or of one more process in it."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    async def write(self, data: bytes) -> None:
        try:
            await _call(self._stream.write_in(data), None)
        except (AssertionError, RuntimeError):  # aiodocker's words for a connection that the engine has closed
            raise Unavailable("its container had already exited") from None

    async def read(self) -> tuple[int, bytes] | None:
        """Bytes with their stream, 1 or 2; None at the end."""
        return await _call(self._stream.read_out(), None)

    async def detach(self) -> None:
        # aiodocker asserts that the connection is still there, and the engine closes it when the process exits.
        with contextlib.suppress(AssertionError, OSError, RuntimeError):
            await self._stream.close()


class Execution(Attachment):
    def __init__(self, created: Exec) -> None:
        super().__init__(created.start(detach=False))
        self._created = created

    def end_input(self) -> None:
        response = self._stream._resp  # aiodocker can only close both directions
        if response and response.connection and (transport := response.connection.transport):
            with contextlib.suppress(OSError, RuntimeError):
                transport.write_eof()

    async def resize(self, rows: int, columns: int) -> None:
        await _call(self._created.resize(h=rows, w=columns))


class Container(Attachment):
    def __init__(self, engine: Engine, container: DockerContainer, stream: Stream) -> None:
        super().__init__(stream)
        self._engine, self._container = engine, container

    @contextlib.asynccontextmanager
    async def exec(self, argv: Sequence[str], *, terminal: bool) -> AsyncIterator[Execution]:
        created = await _call(self._container.exec(argv, stdin=True, tty=terminal, detach_keys=_NEVER_TYPED))
        execution = Execution(created)
        try:
            await _call(execution._stream.__aenter__())
            yield execution
        finally:
            await execution.detach()

    async def wait(self) -> int:
        """Returns once every process in it is dead."""
        return int((await _call(self._container.wait(), None))["StatusCode"])

    async def rename(self, name: str) -> None:
        await _call(self._container.rename(name))

    async def remove(self) -> None:
        await self.detach()
        await self._engine.remove(self._container.id)

    async def kill(self) -> None:
        try:
            await _call(self._container.kill())
        except EngineRefused as refusal:
            if refusal.status != 409:  # it has just exited
                raise

    async def inspect(self) -> Json:
        return dict(await _call(self._container.show()))

    async def final_state(self) -> Json:
        """Returns once every process in it is dead, as each usually is by the end of its output."""
        while (state := (await self.inspect())["State"])["Running"]:
            await self.wait()
        return dict(state)

    async def address(self) -> str:
        (network,) = (await self.inspect())["NetworkSettings"]["Networks"].values()
        return str(network["IPAddress"])

    async def layer_size(self) -> int:
        return await self._engine.layer_size(self._container.id)

    async def memory_stats(self) -> Json:
        """Empty once it has exited."""
        path = f"containers/{self._container.id}/stats"
        samples = await self._engine._get(path, {"stream": False, "one-shot": True})
        return dict(samples[0].get("memory_stats", {})) if samples else {}

    async def events(self) -> set[str]:
        """What the engine remembers having happened to it, such as `oom` and `kill`."""
        query = {
            "since": "1",
            "until": f"{time.time():.9f}",
            "filters": json.dumps({"container": [self._container.id]}),
        }
        return {event["Action"] for event in await self._engine._get("events", query)}


def has_containerd_store(info: Mapping[str, Any]) -> bool:
    return ["driver-type", "io.containerd.snapshotter.v1"] in (info.get("DriverStatus") or [])


def nearest_api(wanted: tuple[int, int], version: Json) -> str:
    """Of those that an engine offers, by its `version`."""
    oldest, newest = (tuple(map(int, version.get(key, "1.0").split("."))) for key in ("MinAPIVersion", "ApiVersion"))
    return "v{}.{}".format(*max(oldest, min(wanted, newest)))


def loaded_id(said: str) -> str:
    # The containerd store tells of a failure to unpack, such as a full disk, only in passing.
    if "Error unpacking" in said or not (loaded := re.search(r"Loaded image ID: (sha256:[0-9a-f]{64})", said)):
        raise Unavailable(f"Docker did not load the image ({said.strip()[-300:] or 'the connection broke'})")
    return loaded[1]


def usual_sockets(runtime_folder: str | None) -> list[str]:
    paths = [Path("/var/run/docker.sock"), *([Path(runtime_folder, "docker.sock")] if runtime_folder else [])]
    return [f"unix://{path}" for path in paths if path.is_socket()]


def _auth_header(auth: RegistryAuth | None) -> dict[str, str]:
    return {"X-Registry-Auth": base64.urlsafe_b64encode(json.dumps(vars(auth) if auth else {}).encode()).decode()}


async def _unless_missing(call: Awaitable[T]) -> T | None:
    try:
        return await _call(call)
    except EngineRefused as refusal:
        if refusal.status != 404:
            raise
        return None


async def _call(call: Awaitable[T], deadline: float | None = _DEADLINE) -> T:
    try:
        async with asyncio.timeout(deadline):
            return await call
    except aiodocker.DockerError as error:
        if error.status == 900:  # aiodocker's word for a failed connection
            raise Unavailable(f"Docker is not answering: {error.__context__}") from None
        raise EngineRefused(error.status, error.message) from None
    except TimeoutError:
        raise Unavailable(f"Docker did not answer for {deadline}s") from None
    except (aiohttp.ClientError, OSError) as error:
        raise Unavailable(f"the connection to Docker broke ({error})") from None

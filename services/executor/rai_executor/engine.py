"""Docker's API. aiodocker has no timeouts and several kinds of error; here each call has one of each."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import aiodocker
import aiohttp
from aiodocker.containers import DockerContainer
from aiodocker.stream import Stream

from rai_shared.errors import Misconfigured, Unavailable

T = TypeVar("T")
Json = dict[str, Any]

_TESTED_API = (1, 41)
_DEADLINE = 60  # seconds; a loaded engine is slow, a hung one must be noticed
_STALL = 300  # for a pull or an import, without a word


class EngineRefused(Unavailable):
    """The engine answered, and said no."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"Docker said: {message}")
        self.status = status
        self.message = message


class Image(NamedTuple):
    id: str
    volumes: tuple[str, ...]


class Listed(NamedTuple):
    name: str
    labels: Mapping[str, str]
    is_alive: bool


class Engine:
    def __init__(self, docker: aiodocker.Docker) -> None:
        self._docker = docker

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
            oldest = (await _call(docker.version(), 10)).get("MinAPIVersion", "1.0")
            docker.api_version = "v{}.{}".format(*max(_TESTED_API, tuple(map(int, oldest.split(".")))))
            yield cls(docker)

    async def info(self) -> Mapping[str, Any]:
        return await _call(self._docker.system.info())

    async def has_network(self, name: str) -> bool:
        return await _unless_missing(self._docker.networks.get(name)) is not None

    async def image(self, name: str) -> Image | None:
        found = await _unless_missing(self._docker.images.inspect(name))
        return Image(found["Id"], tuple((found.get("Config") or {}).get("Volumes") or ())) if found else None

    async def image_names(self) -> list[str]:
        return [name for image in await _call(self._docker.images.list()) for name in image["RepoTags"] or ()]

    async def pull(self, name: str) -> AsyncIterator[Json]:
        """A broken connection looks like the end, so look for the image afterwards."""
        updates = self._docker.images.pull(name, stream=True)
        while update := await _call(anext(updates, None), _STALL):
            yield update

    async def tag(self, name: str, new_name: str) -> None:
        repository, _, tag = new_name.rpartition(":")
        await _call(self._docker.images.tag(name, repository, tag=tag))

    async def import_image(self, name: str, root_tar: bytes | AsyncIterable[bytes]) -> None:
        await self._request("POST", "images/create", {"fromSrc": "-", "repo": name}, root_tar, deadline=_STALL)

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
        created = await _call(self._docker.containers.create(config, name=name))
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

    async def _request(
        self, method: str, path: str, query: Json, body: object = None, deadline: float = _DEADLINE
    ) -> list[Json]:
        """For what aiodocker has no method for. The answer is JSON, one value on each line."""

        async def request() -> bytes:
            async with self._docker._query(path, method, params=query, data=body) as response, response:
                return await response.read()

        return [json.loads(line) for line in (await _call(request(), deadline)).splitlines()]


class Container:
    def __init__(self, engine: Engine, container: DockerContainer, stream: Stream) -> None:
        self._engine, self._container, self._stream = engine, container, stream

    async def write(self, data: bytes) -> None:
        await _call(self._stream.write_in(data))

    async def read(self) -> tuple[int, bytes] | None:
        """Bytes with their stream, 1 or 2; None at the end."""
        return await _call(self._stream.read_out(), None)

    async def wait(self) -> int:
        """Returns once every process in it is dead."""
        return int((await _call(self._container.wait(), None))["StatusCode"])

    async def kill(self) -> None:
        try:
            await _call(self._container.kill())
        except EngineRefused as refusal:
            if refusal.status != 409:  # it has just exited
                raise

    async def ran_out_of_memory(self) -> bool:
        return bool((await _call(self._container.show()))["State"]["OOMKilled"])

    async def layer_size(self) -> int:
        return int((await _call(self._container.show(size=True))).get("SizeRw") or 0)

    async def memory_used(self) -> int:
        """The peak on cgroup v1, and the present figure on v2."""
        path = f"containers/{self._container.id}/stats"
        samples = await self._engine._request("GET", path, {"stream": False, "one-shot": True})
        memory = samples[0].get("memory_stats", {}) if samples else {}
        return int(memory.get("max_usage") or memory.get("usage") or 0)

    async def events(self) -> set[str]:
        """What the engine remembers having happened to it, such as `oom` and `kill`."""
        query = {
            "since": "1",
            "until": f"{time.time():.9f}",
            "filters": json.dumps({"container": [self._container.id]}),
        }
        return {event["Action"] for event in await self._engine._request("GET", "events", query)}

    async def detach(self) -> None:
        # aiodocker asserts that the connection is still there, and the engine closes it when the container exits.
        with contextlib.suppress(AssertionError, OSError, RuntimeError):
            await self._stream.close()


def usual_sockets(runtime_folder: str | None) -> list[str]:
    paths = [Path("/var/run/docker.sock"), *([Path(runtime_folder, "docker.sock")] if runtime_folder else [])]
    return [f"unix://{path}" for path in paths if path.is_socket()]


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

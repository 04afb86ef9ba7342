"""The helper's commands that run once. helper.sh has the other end of each."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager
from typing import IO, TypeVar

from rai_executor.drivers.archives import LAST_WORDS, Packed
from rai_executor.drivers.kubernetes.api import Api
from rai_executor.drivers.kubernetes.channel import Channel, Disconnected
from rai_shared.loops import both
from rai_shared.scratch import fill, on_disk_thread
from rai_shared.units import KIB

T = TypeVar("T")

CONTAINER = "helper"
VARIABLE = "RAI_HELPER"  # holds its script, so that any image with busybox will do
VERSION = "1"  # of the talk with it. An executor adopts no pod of another
_TRIES = 5


def command_line(*words: object) -> list[str]:
    return ["sh", "-c", f'eval "${VARIABLE}"', CONTAINER, *map(str, words)]


class Helper:
    def __init__(self, api: Api, pod: str) -> None:
        self._api, self._pod = api, pod

    def open(self, *words: object, stdin: bool = False) -> AbstractAsyncContextManager[Channel]:
        streams = ["stdout", "stderr", "stdin"] if stdin else ["stdout", "stderr"]
        query = [("container", CONTAINER), *((name, "true") for name in streams)]
        query += [("command", word) for word in command_line(*words)]
        return self._api.channel(self._api.path("pods", self._pod, "exec"), query)

    async def ask(self, *words: object) -> str:
        async def converse(channel: Channel) -> bytes:
            return b"".join([block async for block in channel.blocks()])

        return (await self._run(converse, *words)).decode(errors="replace").strip()

    async def unpack(self, folder: str, tar: Callable[[], Iterator[bytes]]) -> None:
        async def send(channel: Channel) -> None:
            blocks = tar()
            with contextlib.suppress(Disconnected):  # its output tells why
                while block := await on_disk_thread(next, blocks, b""):
                    await channel.write(block)
                await channel.end_input()

        await self._run(lambda channel: both(send(channel), channel.read()), "unpack", folder, stdin=True)

    async def pack(self, folder: str, budget: int, into: IO[bytes]) -> Packed:
        async def receive(channel: Channel) -> Packed:
            await on_disk_thread(into.truncate, 0)
            await fill(into, _acknowledged(channel))
            if not (packed := await on_disk_thread(Packed.read, into)):
                raise Disconnected("its files were cut short on the way from its pod")
            return packed

        return await self._run(receive, "send_build", budget, folder, stdin=True)

    async def _run(self, converse: Callable[[Channel], Awaitable[T]], *words: object, stdin: bool = False) -> T:
        for _ in range(_TRIES - 1):
            with contextlib.suppress(Disconnected):
                async with self.open(*words, stdin=stdin) as channel:
                    return await converse(channel)
            await asyncio.sleep(1)
        async with self.open(*words, stdin=stdin) as channel:
            return await converse(channel)


async def _acknowledged(channel: Channel) -> AsyncIterator[bytes]:
    """Lets `send_build` end once all has arrived."""
    tail = b""
    async for block in channel.blocks():
        yield block
        if LAST_WORDS.search(tail := (tail + block[-KIB:])[-KIB:]):
            with contextlib.suppress(Disconnected):
                await channel.end_input()

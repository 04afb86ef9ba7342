"""The output of a job that has a terminal. Only the container's runtime can give it one, so it bypasses the helper.

`attach` is live, and has no memory. Once that has broken, the output comes from the container's log, line by line.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable

from rai_executor.drivers.kubernetes.api import Api
from rai_executor.drivers.kubernetes.pods.manifest import JOB
from rai_executor.verdict import Evicted
from rai_shared.errors import Unavailable
from rai_shared.loops import wait_for

_FIRST_LINE = b"rai\r\n"  # the launcher's


class StartMissed(Exception):
    """We attached too late, or the node has rotated the log."""


class TerminalOutput:
    def __init__(self, api: Api, pod: str, on_output: Callable[[bytes], Awaitable[None]]) -> None:
        self._api, self._pod, self._on_output = api, pod, on_output
        self._passed_on = 0  # bytes

    async def follow_live(self, on_attached: Callable[[], None], ended: asyncio.Event) -> bool:
        """Whether that gave all of it."""
        query = [("container", JOB), ("stdout", "true"), ("tty", "true")]
        with contextlib.suppress(Unavailable, StartMissed):
            async with self._api.channel(self._api.path("pods", self._pod, "attach"), query) as channel:
                on_attached()
                await self._pass_on(channel.blocks())
            return await wait_for(ended, 5)  # a runtime that restarts also ends the stream with no complaint
        on_attached()
        return False

    async def follow_log(self, ended: asyncio.Event) -> None:
        query = [("container", JOB), ("follow", "true")]
        while True:
            had_ended = ended.is_set()
            try:
                async with self._api.stream(self._api.path("pods", self._pod, "log"), query) as log:
                    await self._pass_on(_as_on_the_terminal(await log.readline(), log.iter_any()))
                if had_ended:
                    return
            except StartMissed:
                raise Evicted("the stream from its terminal broke, and its node no longer had all of the log") from None
            except Unavailable:
                await asyncio.sleep(0.5)
            await wait_for(ended, 0.5)

    async def _pass_on(self, blocks: AsyncIterable[bytes]) -> None:
        """Of all the output from its start, what is new."""
        position = 0
        async for block in blocks:
            if not block.startswith(_FIRST_LINE[position : position + len(block)]):
                raise StartMissed
            position += len(block)
            if (new := position - len(_FIRST_LINE) - self._passed_on) > 0:
                await self._on_output(block[-new:])
                self._passed_on += new


async def _as_on_the_terminal(first_line: bytes, rest: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """containerd drops the carriage return before each line feed, and CRI-O keeps it."""
    line_feed = b"\n" if first_line.endswith(b"\r\n") else b"\r\n"
    yield first_line.replace(b"\n", line_feed)
    async for block in rest:
        yield block.replace(b"\n", line_feed)

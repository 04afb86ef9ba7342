"""One more process in the job's container, by the API server's `exec`."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from typing import Self

from rai_executor.drivers.kubernetes.api import Api
from rai_executor.drivers.kubernetes.channel import Channel, Disconnected
from rai_executor.drivers.kubernetes.pods.manifest import JOB
from rai_shared.errors import Unavailable
from rai_shared.models.jobs import Terminal
from rai_shared.models.output import Kind


class PodProcess:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    @classmethod
    @contextlib.asynccontextmanager
    async def start(cls, api: Api, pod: str, argv: Sequence[str], terminal: Terminal | None) -> AsyncIterator[Self]:
        # A runtime sizes a terminal only after its process has begun.
        sizing = f"stty rows {terminal.rows} cols {terminal.columns} 2>/dev/null; " if terminal else ""
        command = ["/bin/sh", "-c", f'. /.rai/environment; {sizing}exec "$@"', "sh", *argv]
        query = [("container", JOB), *((name, "true") for name in ("stdin", "stdout", "tty" if terminal else "stderr"))]
        query += [("command", word) for word in command]
        async with api.channel(api.path("pods", pod, "exec"), query) as channel:
            process = cls(channel)
            if terminal:
                await process.resize(terminal.rows, terminal.columns)
            try:
                yield process
            finally:
                channel.cut()

    async def write(self, data: bytes) -> None:
        with contextlib.suppress(Disconnected):
            await self._channel.write(data)

    async def end_input(self) -> None:
        with contextlib.suppress(Disconnected):
            await self._channel.end_input()

    async def resize(self, rows: int, columns: int) -> None:
        with contextlib.suppress(Disconnected):
            await self._channel.resize(rows, columns)

    async def output(self) -> AsyncIterator[tuple[Kind, bytes]]:
        has_begun = False
        while chunk := await self._channel.read_either():
            has_begun = True
            yield chunk
        if not has_begun and (failure := self._channel.failure):
            raise Unavailable(f"the cluster started no process in its pod ({failure}); try again if it still runs")

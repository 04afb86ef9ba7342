"""One more process in a container, by the engine's `exec`."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from typing import Self

from rai_executor.drivers.docker.api import Container, Execution
from rai_executor.drivers.docker.container_config import RAISE_OPEN_FILES
from rai_shared.errors import Unavailable
from rai_shared.models.jobs import Terminal
from rai_shared.models.output import Kind


class DockerProcess:
    def __init__(self, execution: Execution) -> None:
        self._execution = execution

    @classmethod
    @contextlib.asynccontextmanager
    async def start(cls, container: Container, argv: Sequence[str], terminal: Terminal | None) -> AsyncIterator[Self]:
        launcher = ["/bin/sh", "-c", f'{RAISE_OPEN_FILES}; exec "$@"', "sh"]
        async with container.exec([*launcher, *argv], terminal=bool(terminal)) as execution:
            process = cls(execution)
            if terminal:
                await process.resize(terminal.rows, terminal.columns)
            yield process

    async def write(self, data: bytes) -> None:
        with contextlib.suppress(Unavailable):
            await self._execution.write(data)

    async def end_input(self) -> None:
        self._execution.end_input()

    async def resize(self, rows: int, columns: int) -> None:
        with contextlib.suppress(Unavailable):
            await self._execution.resize(rows, columns)

    async def output(self) -> AsyncIterator[tuple[Kind, bytes]]:
        with contextlib.suppress(Unavailable):  # the engine resets a connection whose input was not all read
            while message := await self._execution.read():
                yield Kind(message[0]), message[1]

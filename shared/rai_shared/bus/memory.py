"""The bus of `raid serve`: calls within one event loop."""

import contextlib
from collections import deque
from collections.abc import AsyncIterator, Callable

from rai_shared.models.messages import ForExecutor, ForGateways, ForScheduler


class MemoryBus:
    def __init__(self) -> None:
        self._schedulers: list[Callable[[ForScheduler], None]] = []
        self._executors: dict[str, Callable[[ForExecutor], None]] = {}
        self._gateways: list[Callable[[ForGateways], None]] = []
        self._backlog: deque[ForScheduler] = deque(maxlen=1000)

    async def tell_scheduler(self, message: ForScheduler) -> None:
        if self._schedulers:
            self._schedulers[-1](message)
        else:
            self._backlog.append(message)

    async def tell_executor(self, boot: str, message: ForExecutor) -> None:
        if handle := self._executors.get(boot):
            handle(message)

    async def tell_gateways(self, message: ForGateways) -> None:
        for handle in self._gateways:
            handle(message)

    @contextlib.asynccontextmanager
    async def as_scheduler(self, handle: Callable[[ForScheduler], None]) -> AsyncIterator[None]:
        self._schedulers.append(handle)
        try:
            while self._backlog:
                handle(self._backlog.popleft())
            yield
        finally:
            self._schedulers.remove(handle)

    @contextlib.asynccontextmanager
    async def as_executor(self, boot: str, handle: Callable[[ForExecutor], None]) -> AsyncIterator[None]:
        self._executors[boot] = handle
        try:
            yield
        finally:
            del self._executors[boot]

    @contextlib.asynccontextmanager
    async def as_gateway(self, handle: Callable[[ForGateways], None]) -> AsyncIterator[None]:
        self._gateways.append(handle)
        try:
            yield
        finally:
            self._gateways.remove(handle)

    async def check(self) -> None:
        pass

"""The bus wakes services up. It is never the only place where something is known."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from rai_shared.models.messages import ForExecutor, ForGateways, ForScheduler

Subscription = AbstractAsyncContextManager[None]


class Bus(Protocol):
    """Telling never raises and never waits long: a message that cannot be sent is dropped.

    Handlers are plain functions, so a message is done with on receipt and no work hangs on a delivery.
    """

    async def tell_scheduler(self, message: ForScheduler) -> None:
        """Waits in a queue until one scheduler takes it: of several, the one that came last."""

    async def tell_executor(self, boot: str, message: ForExecutor) -> None:
        """Reaches one life of one executor, so that a restarted one never gets its forerunner's orders."""

    async def tell_gateways(self, message: ForGateways) -> None:
        """Reaches every gateway that is listening now."""

    def as_scheduler(self, handle: Callable[[ForScheduler], None]) -> Subscription: ...

    def as_executor(self, boot: str, handle: Callable[[ForExecutor], None]) -> Subscription: ...

    def as_gateway(self, handle: Callable[[ForGateways], None]) -> Subscription: ...

    async def check(self) -> None:
        """Raises Unavailable while messages cannot be sent."""

"""The bus of a cluster: RabbitMQ, with durable queues and publisher confirms.

An executor only publishes to the exchange `rai.scheduler` and reads a queue `rai.executor.*`, which lets
the operator give executors an account that can do nothing else.

Messages are neither written to disk nor acknowledged, because the store or the next heartbeat says each again.
They go by the channel beneath aio-pika's, whose wrapping of a message costs as much as sending it.
"""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Self, TypeVar, cast

import aio_pika
import aiormq
import structlog
from aio_pika.abc import AbstractChannel, AbstractConnection, AbstractQueue
from aio_pika.exceptions import CONNECTION_EXCEPTIONS
from aiormq.abc import DeliveredMessage
from pydantic import TypeAdapter, ValidationError
from yarl import URL

from rai_shared.bus import Subscription
from rai_shared.errors import Unavailable
from rai_shared.loops import alongside, every, wait_for
from rai_shared.models.messages import ForExecutor, ForGateways, ForScheduler, Message

log = structlog.get_logger()
T = TypeVar("T")

_SCHEDULER, _GATEWAYS = "rai.scheduler", "rai.gateways"
_DEADLINE = 5  # seconds; during a memory or disk alarm the broker would make a publisher wait for ever
_MESSAGE_TTL = {"x-message-ttl": 30_000}  # by then a heartbeat or a reconcile has said it again
_MAX_MESSAGE_SIZE = 16 << 20  # past it RabbitMQ 4 closes the channel, and others' messages are lost with it
_FAILURES = (*CONNECTION_EXCEPTIONS, TimeoutError)


class RabbitBus:
    """Each role and the publisher have a connection of their own, and make it anew when anything fails.

    That is simpler to trust than restoring channels in place, and a blocked publisher blocks no consumer.
    """

    def __init__(self, url: str) -> None:
        self._url = URL(url).update_query(heartbeat=10)
        self._publisher: AbstractChannel | None = None
        self._exchanges: set[str] = set()  # known to exist since the publisher connected
        self._trouble = "not connected yet"

    @classmethod
    @contextlib.asynccontextmanager
    async def connect(cls, url: str) -> AsyncIterator[Self]:
        bus = cls(url)
        async with bus._staying_connected(bus._become_publisher):
            yield bus

    async def tell_scheduler(self, message: ForScheduler) -> None:
        await self._publish(message, _SCHEDULER)

    async def tell_executor(self, boot: str, message: ForExecutor) -> None:
        await self._publish(message, "", f"rai.executor.{boot}")

    async def tell_gateways(self, message: ForGateways) -> None:
        await self._publish(message, _GATEWAYS)

    def as_scheduler(self, handle: Callable[[ForScheduler], None]) -> Subscription:
        async def declare(channel: AbstractChannel) -> AbstractQueue:
            queue = await channel.declare_queue(_SCHEDULER, durable=True, arguments={**_MESSAGE_TTL})
            await queue.bind(await channel.declare_exchange(_SCHEDULER, "fanout", durable=True))
            return queue

        return self._consuming(declare, TypeAdapter(ForScheduler), handle)

    def as_executor(self, boot: str, handle: Callable[[ForExecutor], None]) -> Subscription:
        async def declare(channel: AbstractChannel) -> AbstractQueue:
            arguments: dict[str, Any] = {**_MESSAGE_TTL, "x-expires": 120_000}
            return await channel.declare_queue(f"rai.executor.{boot}", durable=True, arguments=arguments)

        return self._consuming(declare, TypeAdapter(ForExecutor), handle)

    def as_gateway(self, handle: Callable[[ForGateways], None]) -> Subscription:
        async def declare(channel: AbstractChannel) -> AbstractQueue:
            name = f"rai.gateway.{secrets.token_hex(8)}"
            queue = await channel.declare_queue(name, exclusive=True, arguments={**_MESSAGE_TTL})
            await queue.bind(await channel.declare_exchange(_GATEWAYS, "fanout", durable=True))
            return queue

        return self._consuming(declare, TypeAdapter(ForGateways), handle)

    async def check(self) -> None:
        if self._publisher is None or self._publisher.is_closed:
            raise Unavailable(f"RabbitMQ is not answering: {self._trouble}")

    async def _become_publisher(self, channel: AbstractChannel) -> None:
        self._publisher, self._exchanges = channel, set()

    async def _publish(self, message: Message, exchange_name: str, routing_key: str = "") -> None:
        channel = self._publisher
        if channel is None or channel.is_closed:
            return
        body = message.model_dump_json().encode()
        if len(body) > _MAX_MESSAGE_SIZE:
            log.error("a message was too large to send", kind=type(message).__name__, size=len(body))
            return
        try:
            async with asyncio.timeout(_DEADLINE):
                if exchange_name and exchange_name not in self._exchanges:
                    await channel.declare_exchange(exchange_name, "fanout", durable=True)
                    self._exchanges.add(exchange_name)
                wire = cast(aiormq.Channel, await channel.get_underlay_channel())
                # It waits for the confirm, but does not hold the channel until each message has left.
                await wire.basic_publish(body, exchange=exchange_name, routing_key=routing_key, wait=False)
        except _FAILURES as error:
            log.warning("a message was not sent", cause=repr(error))
        except asyncio.CancelledError:
            _raise_if_we_were_cancelled()

    def _consuming(
        self,
        declare: Callable[[AbstractChannel], Awaitable[AbstractQueue]],
        adapter: TypeAdapter[T],
        handle: Callable[[T], None],
    ) -> Subscription:
        async def deliver(delivery: DeliveredMessage) -> None:
            try:
                handle(adapter.validate_json(delivery.body))
            except ValidationError as error:
                log.warning("an unreadable message was dropped", problems=error.errors(include_input=False))

        async def subscribe(channel: AbstractChannel) -> None:
            queue, wire = await declare(channel), await channel.get_underlay_channel()
            # The latest reader gets everything, or a frozen scheduler would keep half of its successor's heartbeats.
            await wire.basic_consume(queue.name, deliver, no_ack=True, arguments={"x-priority": time.time_ns() // 1000})

        return self._staying_connected(subscribe)

    @contextlib.asynccontextmanager
    async def _staying_connected(self, set_up: Callable[[AbstractChannel], Awaitable[None]]) -> AsyncIterator[None]:
        tried = asyncio.Event()

        async def connect_to_rabbitmq() -> None:
            connection: AbstractConnection | None = None
            broken = asyncio.Event()
            try:
                async with asyncio.timeout(_DEADLINE):
                    connection = await aio_pika.connect(self._url)
                    channel = await connection.channel()
                    channel.close_callbacks.add(lambda *_: broken.set())
                    # The broker cancels a consumer whose queue is deleted, and leaves its channel open.
                    (await channel.get_underlay_channel()).on_consumer_cancel_callbacks.add(lambda _: broken.set())
                    await set_up(channel)
                tried.set()
                await broken.wait()
                self._trouble = "the connection was lost"
            except _FAILURES as error:
                self._trouble = str(error) or type(error).__name__
            except asyncio.CancelledError:
                _raise_if_we_were_cancelled()
            finally:
                tried.set()
                if connection:
                    with contextlib.suppress(*_FAILURES):
                        await asyncio.wait_for(connection.close(), _DEADLINE)
            raise Unavailable(f"RabbitMQ is not answering: {self._trouble}")

        async with alongside(every(0.5, connect_to_rabbitmq)):
            await wait_for(tried, 2 * _DEADLINE)
            yield


def _raise_if_we_were_cancelled() -> None:
    """aiormq also cancels the calls that are in flight when a connection closes."""
    task = asyncio.current_task()
    if task and task.cancelling():
        raise asyncio.CancelledError

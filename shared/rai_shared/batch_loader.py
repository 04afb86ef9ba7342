"""Lets concurrent callers share one query, since a round trip costs far more than one more document does."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class BatchLoader(Generic[Key, Value]):
    """A lone caller's batch is sent at once. Those who come while one is under way all join the next.

    Nobody joins a batch that has been sent, so an answer is never older than its question.
    """

    def __init__(self, load_all: Callable[[list[Key]], Awaitable[Sequence[Value]]]) -> None:
        self._load_all = load_all
        self._under_way = asyncio.Lock()
        self._keys: list[Key] = []
        self._next: asyncio.Task[Sequence[Value]] | None = None

    async def load(self, key: Key) -> Value:
        if not self._next:
            self._next = asyncio.create_task(self._send(), name="a batch for the store")
            self._next.add_done_callback(lambda batch: batch.cancelled() or batch.exception())  # all may have left
        batch, index = self._next, len(self._keys)
        self._keys.append(key)
        await asyncio.wait([batch])  # unlike a plain await, it does not cancel the batch along with one caller
        return batch.result()[index]

    async def _send(self) -> Sequence[Value]:
        async with self._under_way:
            keys, self._keys, self._next = self._keys, [], None
            return await self._load_all(keys)

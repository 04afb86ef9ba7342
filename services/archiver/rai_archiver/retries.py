"""Works through a list in which any one item may keep failing, without letting it hold up the others."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Iterator
from typing import TypeVar

import structlog

log = structlog.get_logger()
T = TypeVar("T")

_SECONDS_BETWEEN_TRIES = 10


class Retries:
    def __init__(self, warning: str, at_once: int = 1) -> None:
        self._warning, self._at_once = warning, at_once
        self.failed_at: dict[object, float] = {}

    async def for_each(self, items: Collection[T], action: Callable[[T], Awaitable[None]]) -> None:
        async def work_through(remaining: Iterator[T]) -> None:
            for item in remaining:
                try:
                    await action(item)
                    self.failed_at.pop(item, None)
                except Exception as error:  # also a damaged record, which would end the archiver at each start
                    if item not in self.failed_at:
                        news.append((item, error))
                    self.failed_at[item] = time.monotonic()

        self.failed_at = {item: self.failed_at[item] for item in items if item in self.failed_at}
        news: list[tuple[T, Exception]] = []
        due = filter(self._is_due, items)
        await asyncio.gather(*(work_through(due) for _ in range(self._at_once)))
        if news:  # one line for an outage, not one for each item and try
            first, cause = news[0]
            log.warning(self._warning, first=first, cause=str(cause), count=len(news))

    def _is_due(self, item: object) -> bool:
        return item not in self.failed_at or time.monotonic() >= self.failed_at[item] + _SECONDS_BETWEEN_TRIES

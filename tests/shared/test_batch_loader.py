"""Callers who share one query."""

import asyncio

import pytest

from rai_shared.batch_loader import BatchLoader
from rai_shared.errors import Unavailable


class Database:
    """Doubles numbers, once it is let."""

    def __init__(self):
        self.asked, self.may_answer = asyncio.Queue(), asyncio.Event()
        self.loader = BatchLoader(self._double)

    def ask(self, *numbers):
        return [asyncio.create_task(self.loader.load(number)) for number in numbers]

    async def _double(self, numbers):
        self.asked.put_nowait(numbers.copy())
        await self.may_answer.wait()
        if 0 in numbers:
            raise Unavailable("no zeros")
        return [2 * number for number in numbers]


async def test_nobody_joins_a_batch_that_was_sent_and_a_failed_one_spoils_no_other():
    database = Database()
    [early] = database.ask(0)
    assert await database.asked.get() == [0]
    late = database.ask(1, 2)
    database.may_answer.set()

    assert await database.asked.get() == [1, 2]
    assert await asyncio.gather(*late) == [2, 4]
    with pytest.raises(Unavailable):
        await early


async def test_a_caller_who_leaves_takes_no_other_along():
    database = Database()
    leaving, staying = database.ask(1, 2)
    await database.asked.get()
    leaving.cancel()
    database.may_answer.set()
    assert await staying == 4

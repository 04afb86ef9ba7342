"""Statements on SQLite. Each write is a single statement, which takes effect whole or not at all.

A look-up by an index takes less time than handing it to a thread does, and in WAL mode it waits for no writer. So a
read starts on the event loop, and moves to a thread only if it proves long. Writes wait for the disk, in a thread of
their own. Those that come meanwhile share the next commit.
"""

import asyncio
import contextlib
import functools
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from rai_shared.batch_loader import BatchLoader
from rai_shared.errors import Unavailable
from rai_shared.store.collection import R

T = TypeVar("T")
Rows = list[Any]

_BUSY_TIMEOUT = 10  # seconds for which another process may be writing
_LONGEST_ON_THE_LOOP = 0.005  # seconds
_STEPS_BETWEEN_LOOKS = 1000  # of SQLite's virtual machine; at the clock
_SMALL = 2000  # characters of a record


class _Statement(NamedTuple):
    text: str
    values: Sequence[object] = ()

    def run_on(self, database: sqlite3.Connection) -> Rows:
        return database.execute(*self).fetchall()


class _Thread:
    """A connection, and the one thread that uses it."""

    def __init__(self, path: Path) -> None:
        self._database, self._thread = _connect(path, _BUSY_TIMEOUT), ThreadPoolExecutor(1, "sqlite")

    async def call(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with _translated_errors():
            return await asyncio.get_running_loop().run_in_executor(self._thread, work, self._database)

    async def aclose(self) -> None:
        await self.call(sqlite3.Connection.close)
        self._thread.shutdown()


class Connection:
    def __init__(self, on_the_loop: sqlite3.Connection, reader: _Thread, writer: _Thread) -> None:
        self._on_the_loop, self._reader, self._writer = on_the_loop, reader, writer
        self._writes, self._interrupt_at = BatchLoader(self._commit), 0.0
        self._last_reader, self._reading_since = 0, 0.0
        on_the_loop.set_progress_handler(lambda: time.monotonic() > self._interrupt_at, _STEPS_BETWEEN_LOOKS)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, path: Path, migrate: Callable[[sqlite3.Connection], None]) -> AsyncIterator[Self]:
        async with contextlib.AsyncExitStack() as stack:
            writer, reader = [await stack.enter_async_context(contextlib.aclosing(_Thread(path))) for _ in range(2)]
            await writer.call(_Statement("PRAGMA synchronous = FULL").run_on)
            await writer.call(_Statement("PRAGMA secure_delete = ON").run_on)  # or erased data would stay in the file
            await writer.call(migrate)
            await reader.call(_Statement("PRAGMA query_only = ON").run_on)
            on_the_loop = stack.enter_context(contextlib.closing(_connect(path, busy_timeout=0)))
            on_the_loop.execute("PRAGMA query_only = ON")
            yield cls(on_the_loop, reader, writer)

    async def one(self, kind: type[R], query: str, *values: object) -> R | None:
        return next(iter(await self.all(kind, query, *values)), None)

    async def all(self, kind: type[R], query: str, *values: object) -> list[R]:
        rows = await self.read(query, *values)
        return [_parsed(kind, text) if len(text) < _SMALL else kind.model_validate_json(text) for (text,) in rows]

    async def read(self, query: str, *values: object) -> Rows:
        await self._give_way()
        statement, self._interrupt_at = _Statement(query, values), time.monotonic() + _LONGEST_ON_THE_LOOP
        with contextlib.suppress(sqlite3.DatabaseError):  # a true fault comes again
            return statement.run_on(self._on_the_loop)
        return await self._reader.call(statement.run_on)

    async def write(self, statement: str, *values: object) -> Rows:
        """It is on the disk when this returns."""
        if isinstance(result := await self._writes.load(_Statement(statement, values)), BaseException):
            raise result
        return result

    async def checkpoint(self) -> None:
        """Empties the write-ahead log."""
        await self._writer.call(_Statement("PRAGMA wal_checkpoint(TRUNCATE)").run_on)

    async def _give_way(self) -> None:
        """A task that reads on and on, as an export does, would otherwise never let another run."""
        if (task := id(asyncio.current_task())) != self._last_reader:
            self._last_reader, self._reading_since = task, time.monotonic()
        elif time.monotonic() > self._reading_since + _LONGEST_ON_THE_LOOP:
            self._last_reader = 0
            await asyncio.sleep(0)

    async def _commit(self, statements: list[_Statement]) -> Sequence[Rows | BaseException]:
        def together(database: sqlite3.Connection) -> list[Rows] | None:
            database.execute("BEGIN IMMEDIATE")
            with contextlib.suppress(Exception), database:
                return [each.run_on(database) for each in statements]
            return None

        if len(statements) > 1 and (results := await self._writer.call(together)):
            return results
        # One by one, so that only those fail that are at fault.
        return await asyncio.gather(*(self._writer.call(each.run_on) for each in statements), return_exceptions=True)


@functools.lru_cache(4096)
def _parsed(kind: Any, text: str) -> Any:
    """Each request reads its user, its course and the like anew, and they have seldom changed."""
    return kind.model_validate_json(text)


def _connect(path: Path, busy_timeout: float) -> sqlite3.Connection:
    with _translated_errors():
        return sqlite3.connect(path, timeout=busy_timeout, isolation_level=None, check_same_thread=False)


@contextlib.contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise Unavailable(f"SQLite failed: {error}") from error

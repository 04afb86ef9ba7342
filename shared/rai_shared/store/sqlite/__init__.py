"""The store of `raid serve`: SQLite in WAL mode, which `raid` commands can open while it serves."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from rai_shared.store import Store
from rai_shared.store.collection import Collection, R, Schema
from rai_shared.store.ports import Database
from rai_shared.store.sqlite.collection import Table
from rai_shared.store.sqlite.connection import Connection
from rai_shared.store.sqlite.deployment import SqliteDeployment
from rai_shared.store.sqlite.jobs import SqliteJobs
from rai_shared.store.sqlite.migrations import migrate
from rai_shared.store.sqlite.results import SqliteExpiry, SqliteOutput
from rai_shared.store.sqlite.submissions import SqliteSubmissions
from rai_shared.store.sqlite.users import SqliteUsers


@contextlib.asynccontextmanager
async def open_sqlite(path: Path) -> AsyncIterator[Store]:
    async with Connection.open(path, migrate) as sql:
        yield await Store.on(_Sqlite(sql))


class _Sqlite(Database):
    def __init__(self, sql: Connection) -> None:
        self._sql = sql
        self.jobs, self.submissions, self.output = SqliteJobs(sql), SqliteSubmissions(sql), SqliteOutput(sql)
        self.users, self.expiry, self.deployment = SqliteUsers(sql), SqliteExpiry(sql), SqliteDeployment(sql)

    def collection(self, schema: Schema[R]) -> Collection[R]:
        return Table(self._sql, schema)

    async def check(self) -> None:
        await self._sql.read("SELECT 1 FROM facts LIMIT 1")

    async def drop_journal(self) -> None:
        await self._sql.checkpoint()

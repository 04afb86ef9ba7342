"""Live output, and the lives of blobs, in SQLite."""

import json
import time
from collections.abc import Sequence

from rai_shared.models.output import Batch
from rai_shared.store.sqlite.connection import Connection


class SqliteOutput:
    def __init__(self, sql: Connection) -> None:
        self._sql = sql

    async def add(self, job_id: str, attempt: int, batch: Batch) -> None:
        await self._sql.write("INSERT OR IGNORE INTO output VALUES (?, ?, ?, ?, ?)", job_id, attempt, *batch)

    async def read(self, job_id: str, attempt: int, start: int, limit: int) -> list[Batch]:
        query = """SELECT first, stop, frames FROM output
                   WHERE job = ? AND attempt = ? AND stop > ? ORDER BY stop LIMIT ?"""
        return [Batch(*row) for row in await self._sql.read(query, job_id, attempt, start, limit)]

    async def attempts(self) -> list[tuple[str, int]]:
        return await self._sql.read("SELECT DISTINCT job, attempt FROM output")

    async def drop(self, job_id: str, attempt: int) -> None:
        await self._sql.write("DELETE FROM output WHERE job = ? AND attempt = ?", job_id, attempt)


class SqliteExpiry:
    def __init__(self, sql: Connection) -> None:
        self._sql = sql

    async def keep(self, keys: Sequence[str], until: float) -> None:
        upsert = """INSERT INTO blobs SELECT value, ? FROM json_each(?) WHERE true
                    ON CONFLICT (key) DO UPDATE SET until = max(until, excluded.until)"""
        await self._sql.write(upsert, until, json.dumps(keys))

    async def end(self, keys: Sequence[str]) -> None:
        update = "UPDATE blobs SET until = ? WHERE key IN (SELECT value FROM json_each(?))"
        await self._sql.write(update, time.time(), json.dumps(keys))

    async def end_of(self, key: str) -> float:
        return next((until for (until,) in await self._sql.read("SELECT until FROM blobs WHERE key = ?", key)), 0)

    async def due(self, before: float, limit: int) -> list[tuple[str, float]]:
        return await self._sql.read(
            "SELECT key, until FROM blobs WHERE until < ? ORDER BY until LIMIT ?", before, limit
        )

    async def forget(self, key: str) -> None:
        await self._sql.write("DELETE FROM blobs WHERE key = ?", key)

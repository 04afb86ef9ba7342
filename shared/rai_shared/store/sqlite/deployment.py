"""The deployment's single records in SQLite."""

from rai_shared.models.fleet import Address, FleetSnapshot
from rai_shared.store.sqlite.connection import Connection


class SqliteDeployment:
    def __init__(self, sql: Connection) -> None:
        self._sql = sql

    async def lead(self, scheduler: str, now: float, until: float) -> bool:
        upsert = """INSERT INTO leader VALUES (1, ?, ?)
                    ON CONFLICT (id) DO UPDATE SET scheduler = excluded.scheduler, until = excluded.until
                    WHERE scheduler = excluded.scheduler OR until <= ? RETURNING 1"""
        return bool(await self._sql.write(upsert, scheduler, until, now))

    async def snapshot(self) -> FleetSnapshot:
        return await self._sql.one(FleetSnapshot, "SELECT value FROM facts WHERE name = 'board'") or FleetSnapshot()

    async def post_snapshot(self, snapshot: FleetSnapshot) -> None:
        await self._sql.write("INSERT OR REPLACE INTO facts VALUES ('board', ?)", snapshot.model_dump_json())

    async def address(self) -> Address | None:
        return await self._sql.one(Address, "SELECT value FROM facts WHERE name = 'address'")

    async def post_address(self, address: Address) -> None:
        await self._sql.write("INSERT OR REPLACE INTO facts VALUES ('address', ?)", address.model_dump_json())

    async def signing_key(self, candidate: str) -> str:
        upsert = """INSERT INTO facts VALUES ('signing_key', ?)
                    ON CONFLICT (name) DO UPDATE SET value = value RETURNING value"""
        return str((await self._sql.write(upsert, candidate))[0][0])

    async def replace_signing_key(self, key: str) -> None:
        await self._sql.write("INSERT OR REPLACE INTO facts VALUES ('signing_key', ?)", key)

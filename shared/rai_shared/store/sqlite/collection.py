"""A collection as a table: a column for each field that its schema names, and the whole record as JSON."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import cast

from rai_shared.models.record import Revised
from rai_shared.store.collection import Collection, R, Schema
from rai_shared.store.sqlite.connection import Connection

REVISION = "coalesce(json_extract(record, '$.revision'), 0)"  # records of format 1 have none


class Table(Collection[R]):
    def __init__(self, sql: Connection, schema: Schema[R]) -> None:
        self._sql, self._schema, self._name, self._order = sql, schema, schema.name, f"`{schema.ordered_by}`"
        self._fields = list(dict.fromkeys(chain(schema.key, [schema.ordered_by], schema.unique, *schema.indexes)))

    async def create(self) -> None:
        schema = self._schema
        constraints = [f"PRIMARY KEY ({_listed(schema.key)})", *(f"UNIQUE (`{field}`)" for field in schema.unique)]
        columns = ", ".join([_listed(self._fields), "record TEXT", *constraints])
        await self._sql.write(f"CREATE TABLE IF NOT EXISTS {self._name} ({columns})")
        for fields in schema.indexes:
            index = "_".join([self._name, "by", *fields])
            await self._sql.write(f"CREATE INDEX IF NOT EXISTS {index} ON {self._name} ({_listed(fields)})")

    async def add(self, record: R) -> bool:
        return await self._insert("IGNORE", record)

    async def put(self, record: R) -> None:
        await self._insert("REPLACE", record)

    async def replace(self, record: R) -> bool:
        assert isinstance(record, Revised)
        row, key = self._row(record.but(revision=record.revision + 1)), self._schema.key_of(record)
        update = f"""UPDATE {self._name} SET {", ".join(f"`{column}` = ?" for column in row)}
                     WHERE {_matching(key)} AND {REVISION} = ? RETURNING 1"""
        return bool(await self._sql.write(update, *row.values(), *key.values(), record.revision))

    async def get(self, **identity: object) -> R | None:
        return next(iter(await self._select(_matching(identity), *identity.values())), None)

    async def get_many(self, keys: Sequence[str]) -> list[R]:
        return await self._select(f"{_listed(self._schema.key)} IN (SELECT value FROM json_each(?))", json.dumps(keys))

    async def find(self, **equal: object) -> list[R]:
        return await self._select(f"{_matching(equal)} ORDER BY {self._order}", *equal.values())

    async def latest(self, limit: int, **equal: object) -> list[R]:
        return await self._select(f"{_matching(equal)} ORDER BY {self._order} DESC LIMIT ?", *equal.values(), limit)

    async def highest(self, **equal: object) -> float | None:
        query = f"SELECT max({self._order}) FROM {self._name} WHERE {_matching(equal)}"
        return cast(float | None, (await self._sql.read(query, *equal.values()))[0][0])

    async def since(self, start: float) -> list[R]:
        return await self._select(f"{self._order} >= ? ORDER BY {self._order}", start)

    async def delete(self, **equal: object) -> None:
        await self._sql.write(f"DELETE FROM {self._name} WHERE {_matching(equal)}", *equal.values())

    async def delete_many(self, keys: Sequence[str]) -> None:
        delete = f"DELETE FROM {self._name} WHERE {_listed(self._schema.key)} IN (SELECT value FROM json_each(?))"
        await self._sql.write(delete, json.dumps(keys))

    async def delete_before(self, start: float) -> None:
        await self._sql.write(f"DELETE FROM {self._name} WHERE {self._order} < ?", start)

    async def _select(self, condition: str, *values: object) -> list[R]:
        return await self._sql.all(self._schema.record, f"SELECT record FROM {self._name} WHERE {condition}", *values)

    async def _insert(self, on_conflict: str, record: R) -> bool:
        row = self._row(record)
        insert = f"INSERT OR {on_conflict} INTO {self._name} ({_listed(row)}) VALUES ({', '.join('?' * len(row))})"
        return bool(await self._sql.write(f"{insert} RETURNING 1", *row.values()))

    def _row(self, record: R) -> dict[str, object]:
        return {field: getattr(record, field) for field in self._fields} | {"record": record.model_dump_json()}


def _listed(columns: Iterable[str]) -> str:
    """In backticks, since SQLite takes an unknown name in double quotes for text."""
    return ", ".join(f"`{column}`" for column in columns)


def _matching(columns: Iterable[str]) -> str:
    return " AND ".join(f"`{column}` = ?" for column in columns) or "true"

"""A collection in MongoDB. A key of one field is the document's `_id`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import bson
from pymongo import IndexModel

from rai_shared.batch_loader import BatchLoader
from rai_shared.models.record import Revised
from rai_shared.store.collection import Collection, R, Schema
from rai_shared.store.mongodb.calls import Document, MotorDatabase, found, sent, unless_taken

_Values = tuple[object, ...]


class MongoCollection(Collection[R]):
    def __init__(self, database: MotorDatabase, schema: Schema[R]) -> None:
        self._documents, self._schema = database[schema.name], schema
        self._id_field = schema.key[0] if len(schema.key) == 1 else None
        self._order = self._stored(schema.ordered_by)
        self._loaders: dict[tuple[str, ...], BatchLoader[_Values, list[R]]] = {}  # by the fields that they match

    async def create(self) -> None:
        unique = [(field,) for field in self._schema.unique] + [self._schema.key] * (not self._id_field)
        indexes = [IndexModel(list(fields), unique=True) for fields in unique]
        if indexes := indexes + [IndexModel(list(fields)) for fields in self._schema.indexes]:
            await sent(self._documents.create_indexes(indexes))

    async def add(self, record: R) -> bool:
        return await unless_taken(self._documents.insert_one(self._key_of(record) | record.model_dump()))

    async def put(self, record: R) -> None:
        await sent(self._documents.replace_one(self._key_of(record), record.model_dump(), upsert=True))

    async def replace(self, record: R) -> bool:
        assert isinstance(record, Revised)
        unchanged = at_revision(record.revision)
        revised = record.model_dump() | {"revision": record.revision + 1}
        return bool((await sent(self._documents.replace_one(self._key_of(record) | unchanged, revised))).matched_count)

    async def get(self, **identity: object) -> R | None:
        return next(iter(await self.find(**identity)), None)

    async def get_many(self, keys: Sequence[str]) -> list[R]:
        return await self._select({"_id": {"$in": keys}})

    async def find(self, **equal: object) -> list[R]:
        bson.encode(equal)  # here, so that a value that cannot be sent fails no other caller in its batch
        if (fields := tuple(equal)) not in self._loaders:
            self._loaders[fields] = BatchLoader(partial(self._find_each, fields))
        return await self._loaders[fields].load(tuple(equal.values()))

    async def latest(self, limit: int, **equal: object) -> list[R]:
        return await self._select(self._query(equal), sort=[(self._order, -1)], limit=limit)

    async def highest(self, **equal: object) -> float | None:
        options = {"projection": [self._order], "sort": [(self._order, -1)], "limit": 1}
        return next((each[self._order] for each in await found(self._documents, self._query(equal), **options)), None)

    async def since(self, start: float) -> list[R]:
        return await self._select({self._order: {"$gte": start}}, sort=[(self._order, 1)])

    async def delete(self, **equal: object) -> None:
        await sent(self._documents.delete_many(self._query(equal)))

    async def delete_many(self, keys: Sequence[str]) -> None:
        await sent(self._documents.delete_many({"_id": {"$in": keys}}))

    async def delete_before(self, start: float) -> None:
        await sent(self._documents.delete_many({self._order: {"$lt": start}}))

    async def _find_each(self, fields: tuple[str, ...], asked: list[_Values]) -> list[list[R]]:
        columns = zip(fields, zip(*asked, strict=True), strict=True)
        query = {self._stored(field): self._any_of(field, *set(values)) for field, values in columns}
        records = defaultdict(list)
        for record in await self._select(query):
            records[tuple(getattr(record, field) for field in fields)].append(record)
        return [sorted(records[values], key=attrgetter(self._schema.ordered_by)) for values in asked]

    async def _select(self, query: Document, **options: Any) -> list[R]:
        documents = await found(self._documents, query, **options)
        return [self._schema.record.model_validate(each | {self._id_field or "_id": each["_id"]}) for each in documents]

    def _key_of(self, record: R) -> Document:
        return self._query(self._schema.key_of(record))

    def _query(self, equal: Mapping[str, object]) -> Document:
        return {self._stored(field): self._any_of(field, value) for field, value in equal.items()}

    def _any_of(self, field: str, *values: object) -> object:
        """A record from before a field was added has its default. Keys are always stored."""
        described = self._schema.record.model_fields.get(field)
        if described and field not in self._schema.key and described.default in values:
            values = (*values, None)
        return {"$in": values} if len(values) > 1 else values[0]

    def _stored(self, field: str) -> str:
        return "_id" if field == self._id_field else field


def at_revision(revision: int) -> Document:
    return {"revision": revision or {"$in": [0, None]}}  # records of format 1 have none

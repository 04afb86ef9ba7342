"""Live output, and the lives of blobs, in MongoDB."""

import time
from collections.abc import Sequence
from itertools import chain

from pymongo import UpdateOne

from rai_shared.batch_loader import BatchLoader
from rai_shared.models.output import Batch
from rai_shared.store.mongodb.calls import Document, Documents, found, sent, unless_taken


class MongoOutput:
    def __init__(self, documents: Documents) -> None:
        self._documents = documents

    async def add(self, job_id: str, attempt: int, batch: Batch) -> None:
        await unless_taken(self._documents.insert_one({"job": job_id, "attempt": attempt, **batch._asdict()}))

    async def read(self, job_id: str, attempt: int, start: int, limit: int) -> list[Batch]:
        query = {"job": job_id, "attempt": attempt, "end": {"$gt": start}}
        documents = await found(self._documents, query, sort=[("end", 1)], limit=limit)
        return [Batch(document["first"], document["end"], document["frames"]) for document in documents]

    async def attempts(self) -> list[tuple[str, int]]:
        # Sorted first, so that the index alone answers.
        steps: list[Document] = [{"$sort": {"job": 1, "attempt": 1}}, {"$group": {"_id": ["$job", "$attempt"]}}]
        return sorted(tuple(each["_id"]) for each in await sent(self._documents.aggregate(steps).to_list(None)))

    async def drop(self, job_id: str, attempt: int) -> None:
        await sent(self._documents.delete_many({"job": job_id, "attempt": attempt}))


class MongoExpiry:
    def __init__(self, documents: Documents) -> None:
        self._documents, self._extensions = documents, BatchLoader(self._write_all)

    async def keep(self, keys: Sequence[str], until: float) -> None:
        await self._extensions.load([UpdateOne({"_id": key}, {"$max": {"until": until}}, upsert=True) for key in keys])

    async def end(self, keys: Sequence[str]) -> None:
        await sent(self._documents.update_many({"_id": {"$in": list(keys)}}, {"$set": {"until": time.time()}}))

    async def end_of(self, key: str) -> float:
        return next((document["until"] for document in await found(self._documents, {"_id": key})), 0)

    async def due(self, before: float, limit: int) -> list[tuple[str, float]]:
        documents = await found(self._documents, {"until": {"$lt": before}}, sort=[("until", 1)], limit=limit)
        return [(document["_id"], document["until"]) for document in documents]

    async def forget(self, key: str) -> None:
        await sent(self._documents.delete_one({"_id": key}))

    async def _write_all(self, each_callers: list[list[UpdateOne]]) -> list[None]:
        if writes := list(chain(*each_callers)):
            await sent(self._documents.bulk_write(writes))
        return [None] * len(each_callers)

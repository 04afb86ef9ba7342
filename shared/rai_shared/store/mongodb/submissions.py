"""Submissions in MongoDB."""

from rai_shared.models.course import Assignment, PendingSubmission, Submission
from rai_shared.store.mongodb.calls import Document, MotorDatabase, found, sent
from rai_shared.store.mongodb.collection import MongoCollection
from rai_shared.store.ports import SUBMISSIONS


class MongoSubmissions(MongoCollection[Submission]):
    def __init__(self, database: MotorDatabase) -> None:
        super().__init__(database, SUBMISSIONS)

    async def credited_to(self, member: str, assignment: Assignment) -> list[Submission]:
        return await self._select(self._to(assignment) | {"members": member})

    async def pending(self) -> list[PendingSubmission]:
        pending = {"$or": [{"mark.state": None}, {"regrade": True}]}
        documents = await found(self._documents, pending, projection=["entrant", "mark.state"])
        return [PendingSubmission(each["_id"], each["entrant"], bool(each.get("mark"))) for each in documents]

    async def request_regrade(self, assignment: Assignment) -> None:
        change = {"$set": {"regrade": True}, "$inc": {"revision": 1}}
        await sent(self._documents.update_many(self._to(assignment), change))

    def _to(self, assignment: Assignment) -> Document:
        return self._query({"assignment": assignment.name, "course": assignment.course})

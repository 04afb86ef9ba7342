"""Submissions in MongoDB."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from rai_shared.batch_loader import BatchLoader
from rai_shared.models.assignments import Assignment, PendingSubmission, Submission
from rai_shared.models.tallies import Untallied
from rai_shared.models.users import DEFAULT_COURSE
from rai_shared.store.mongodb.calls import Document, MotorDatabase, found, sent
from rai_shared.store.mongodb.collection import MongoCollection, at_revision
from rai_shared.store.mongodb.migrations import UNTALLIED_SUBMISSIONS
from rai_shared.store.ports import SUBMISSIONS

_UNTALLIED = {"tallied": None}  # no field of a Submission, so writing one removes it


class _Concern(NamedTuple):
    course: str
    assignment: str
    entrants: frozenset[str]
    members: frozenset[str]

    def covers(self, submission: Submission) -> bool:
        is_theirs = submission.entrant in self.entrants or not self.members.isdisjoint(submission.members)
        return is_theirs and (submission.course, submission.assignment) == (self.course, self.assignment)


class MongoSubmissions(MongoCollection[Submission]):
    def __init__(self, database: MotorDatabase) -> None:
        super().__init__(database, SUBMISSIONS)
        self._concerns = BatchLoader(self._select_for_each)

    async def credited_to(self, member: str, assignment: Assignment) -> list[Submission]:
        return await self.concerning(assignment, (), [member])

    async def concerning(
        self, assignment: Assignment, entrants: Iterable[str], members: Iterable[str]
    ) -> list[Submission]:
        concern = _Concern(assignment.course, assignment.name, frozenset(entrants), frozenset(members))
        return await self._concerns.load(concern)

    async def newest(self, assignment: Assignment, limit: int, offset: int) -> tuple[list[Submission], int]:
        receipts = self._to(assignment) | {"rerun_of": None}
        page = await self._select(receipts, sort=[("submitted_at", -1), ("_id", -1)], limit=limit, skip=offset)
        return page, await sent(self._documents.count_documents(receipts))

    async def untallied(self, assignment: Assignment) -> list[Untallied]:
        options = {"projection": ["revision", "entrant", "members"], "hint": UNTALLIED_SUBMISSIONS}
        return [
            Untallied(each["_id"], each.get("revision", 0), each["entrant"], tuple(each["members"]))
            for each in await found(self._documents, self._to(assignment) | _UNTALLIED, **options)
        ]

    async def assignments_with_untallied(self) -> set[tuple[str, str]]:
        key = [{"$ifNull": ["$course", DEFAULT_COURSE]}, "$assignment"]
        steps: list[Document] = [{"$match": _UNTALLIED}, {"$group": {"_id": key}}]
        return {tuple(each["_id"]) for each in await sent(self._documents.aggregate(steps).to_list(None))}

    async def mark_tallied(self, submissions: Iterable[Untallied]) -> None:
        by_revision = defaultdict(list)
        for each in submissions:
            by_revision[each.revision].append(each.id)
        for revision, ids in by_revision.items():
            unchanged = {"_id": {"$in": ids}} | at_revision(revision)
            await sent(self._documents.update_many(unchanged, {"$set": {"tallied": True}}))

    async def pending(self) -> list[PendingSubmission]:
        pending = {"$or": [{"mark.state": None}, {"regrade": True}]}
        documents = await found(self._documents, pending, projection=["entrant", "mark.state"])
        return [PendingSubmission(each["_id"], each["entrant"], bool(each.get("mark"))) for each in documents]

    async def request_regrade(self, assignment: Assignment) -> None:
        change = {"$set": {"regrade": True}, "$inc": {"revision": 1}, "$unset": {"tallied": ""}}
        await sent(self._documents.update_many(self._to(assignment), change))

    async def _select_for_each(self, concerns: list[_Concern]) -> list[list[Submission]]:
        courses, assignments, entrants, members = zip(*concerns, strict=True)
        within = {"course": self._any_of("course", *set(courses)), "assignment": {"$in": list(set(assignments))}}
        names = {"entrant": set().union(*entrants), "members": set().union(*members)}
        either = [within | {field: {"$in": list(values)}} for field, values in names.items() if values]
        submissions = await self._select({"$or": either}) if either else []
        return [list(filter(concern.covers, submissions)) for concern in concerns]

    def _to(self, assignment: Assignment) -> Document:
        return self._query({"assignment": assignment.name, "course": assignment.course})

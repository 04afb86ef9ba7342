"""Jobs in MongoDB."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

import bson
from bson.raw_bson import RawBSONDocument
from pydantic import TypeAdapter
from pymongo import UpdateOne
from pymongo.errors import BulkWriteError

from rai_shared.batch_loader import BatchLoader
from rai_shared.errors import Unavailable
from rai_shared.models.jobs import Group, Job, Member, Phase, State
from rai_shared.models.usage import USAGE_PATHS, JobUsage, Period
from rai_shared.store.mongodb.calls import Document, Documents, found, sent
from rai_shared.store.mongodb.migrations import JOBS_BY_END, JOBS_BY_STATE, JOBS_BY_SUBMISSION
from rai_shared.store.ports import JOBS_AT_ONCE, UNREAD_AT_ONCE

_DUPLICATE_KEY = 11000
_LIVE = {"state": {"$in": ["queued", "running"]}}
_CANCEL = {"$set": {"cancel_requested": True, "unread": True}, "$inc": {"revision": 1}}
_READ = {"$unset": {"unread": ""}}
_USAGE = TypeAdapter(JobUsage)


class MongoJobs:
    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        # What every submission needs.
        self._jobs_by_id = BatchLoader(self._get_each)
        self._waiting_counts = BatchLoader(self._count_waiting_of_each)
        self._submission_times = BatchLoader(self._submission_times_of_each)
        self._new_jobs = BatchLoader(self._add_each_job)

    async def add(self, job: Job) -> bool:
        document = _encoded(job)  # here, so that a job that cannot be encoded fails no other in its batch
        return await self._new_jobs.load(document)

    async def add_many(self, jobs: Sequence[Job]) -> None:
        await sent(self._insert_jobs(list(map(_encoded, jobs))))

    async def get(self, job_id: str) -> Job | None:
        return await self._jobs_by_id.load(job_id)

    async def get_many(self, job_ids: Iterable[str]) -> list[Job]:
        return await self._select({"_id": {"$in": wanted}}) if (wanted := list(job_ids)) else []

    async def advance(self, jobs: Sequence[Job]) -> list[Job]:
        written = [job.but(revision=job.revision + 1) for job in jobs]
        writes = [
            UpdateOne({"_id": job.id, "revision": job.revision - 1}, {"$set": job.model_dump(mode="json"), **_READ})
            for job in written
        ]
        if not writes or (await sent(self._documents.bulk_write(writes, ordered=False))).matched_count == len(writes):
            return written
        stored = {job.id: job for job in await self.get_many([job.id for job in jobs])}  # the count does not say which
        return [job for job in written if stored.get(job.id) == job]

    async def request_cancel(self, job_id: str) -> None:
        await sent(self._documents.update_one({"_id": job_id, **_LIVE}, _CANCEL))

    async def request_cancel_of(self, group: Group) -> None:
        await sent(self._documents.update_many(_members(group) | _LIVE, _CANCEL))

    async def take_unread(self) -> list[Job]:
        unread = await found(self._documents, {"unread": True}, projection=["_id"], limit=UNREAD_AT_ONCE)
        if not unread:
            return []
        these = {"_id": {"$in": [document["_id"] for document in unread]}}
        await sent(self._documents.update_many(these, _READ))
        return await self._select(these)

    async def live(self, owner: str | None = None) -> list[Job]:
        query = {"owner": owner, **_LIVE} if owner else _LIVE
        cursor, jobs = self._documents.find(query, batch_size=JOBS_AT_ONCE), []
        while documents := await sent(cursor.to_list(JOBS_AT_ONCE)):
            jobs += [Job.model_validate(document).compacted() for document in documents]
        return sorted(jobs, key=lambda job: (job.submitted_at, job.id))

    async def live_revisions(self) -> dict[str, int]:
        documents = await found(self._documents, _LIVE, projection=["revision"])
        return {document["_id"]: document["revision"] for document in documents}

    async def live_among(self, job_ids: Iterable[str]) -> set[str]:
        query = {"_id": {"$in": list(job_ids)}, **_LIVE}
        return {each["_id"] for each in await found(self._documents, query, projection=["_id"], hint="_id_")}

    async def live_groups(self, owner: str) -> set[int]:
        return set(await sent(self._documents.distinct("group", {"owner": owner, **_LIVE}))) - {None}

    async def members_of(self, group: Group) -> list[Member]:
        documents = await found(
            self._documents, _members(group), projection=["index", "submitted_at", "state", "phase"]
        )
        newest = {each["index"]: each for each in sorted(documents, key=itemgetter("index", "submitted_at"))}
        return [
            Member(each["_id"], State(each["state"]), each.get("phase") == Phase.PENDING) for each in newest.values()
        ]

    async def history(
        self,
        owner: str,
        limit: int,
        before: Job | None = None,
        *,
        after: Job | None = None,
        states: Sequence[State] = (),
        oldest_first: bool = False,
    ) -> list[Job]:
        conditions: list[Document] = [{"owner": owner}]
        for bound, beyond in ((before, "$lt"), (after, "$gt")):
            if bound:
                conditions.append({"submitted_at": {f"{beyond}e": bound.submitted_at}})
                conditions.append(
                    {"$or": [{"submitted_at": {beyond: bound.submitted_at}}, {"_id": {beyond: bound.id}}]}
                )
        if states:
            conditions.append({"state": {"$in": [state.value for state in states]}})
        order = 1 if oldest_first else -1
        return await self._select({"$and": conditions}, sort=[("submitted_at", order), ("_id", order)], limit=limit)

    async def ids_starting_with(self, prefix: str, owner: str, limit: int) -> list[str]:
        query = {"owner": owner, "_id": {"$gte": prefix, "$lte": f"{prefix}~"}}
        return [document["_id"] for document in await found(self._documents, query, projection=["_id"], limit=limit)]

    async def last_run_from(self, folder: str, owner: str, since: float) -> Job | None:
        has_run = {"started_at": {"$ne": None}, "ended_at": {"$ne": None}}
        query = {"owner": owner, "index": None, "submitted_at": {"$gt": since}, "folder": folder, **has_run}
        latest = await self._select(query, sort=[("submitted_at", -1)], hint=JOBS_BY_SUBMISSION, limit=1)
        return next(iter(latest), None)

    async def last_build(self, owner: str, image: str) -> Job | None:
        query = {"owner": owner, "outcome.built_image": image}
        return next(iter(await self._select(query, sort=[("ended_at", -1)], limit=1)), None)

    async def count_waiting(self, owner: str) -> dict[int | None, int]:
        return await self._waiting_counts.load(owner)

    async def submission_times(self, owner: str, since: float) -> list[float]:
        return await self._submission_times.load((owner, since))

    async def usage(self, owner: str, period: Period, *, only_with_gpus: bool = False) -> list[JobUsage]:
        query = {
            "owner": owner,
            "needs.gpus": {"$gte": int(only_with_gpus)},
            "ended_at": {"$not": {"$lte": period.start}},  # which a live job's null meets too
            "submitted_at": {"$lt": period.end},
            "$or": [{"started_at": {"$ne": None}}, {"attempt": {"$gt": 1}}],
        }
        fields = {"_id": 0, "row": [f"${path}" for path in USAGE_PATHS]}
        documents = await found(self._documents, query, projection=fields, hint=JOBS_BY_END)
        return [_USAGE.validate_python(document["row"]) for document in documents]

    async def with_variable(self, owner: str, name: str, value: str) -> list[Job]:
        return await self._select({"owner": owner, "work.environment": [name, value]})

    async def mounting_volumes_of(self, owner: str) -> list[Job]:
        return await self._select({"work.volumes.owner": owner})

    async def delete(self, job_ids: Sequence[str]) -> None:
        await sent(self._documents.delete_many({"_id": {"$in": job_ids}}))

    async def _add_each_job(self, documents: list[RawBSONDocument]) -> list[bool]:
        taken = await sent(self._insert_jobs(documents))
        return [index not in taken for index in range(len(documents))]

    async def _insert_jobs(self, documents: list[RawBSONDocument]) -> set[int]:
        """Returns the indexes of those whose ids were taken."""
        try:
            await self._documents.insert_many(documents, ordered=False)
        except BulkWriteError as error:
            refused = error.details["writeErrors"]
            if error.details["writeConcernErrors"] or any(each["code"] != _DUPLICATE_KEY for each in refused):
                raise Unavailable("MongoDB has refused to write a job.") from None  # its text would hold the job
            return {each["index"] for each in refused}
        return set()

    async def _count_waiting_of_each(self, owners: list[str]) -> list[dict[int | None, int]]:
        waiting = {"$match": {"state": "queued", "owner": {"$in": owners}}}
        by_group = {"$group": {"_id": {"owner": "$owner", "group": "$group"}, "jobs": {"$sum": 1}}}
        counts: defaultdict[str, dict[int | None, int]] = defaultdict(dict)
        for each in await sent(self._documents.aggregate([waiting, by_group], hint=dict(JOBS_BY_STATE)).to_list(None)):
            counts[each["_id"]["owner"]][each["_id"].get("group")] = each["jobs"]
        return [counts[owner] for owner in owners]

    async def _submission_times_of_each(self, asked: list[tuple[str, float]]) -> list[list[float]]:
        owners, starts = zip(*asked, strict=True)
        recent = {"owner": {"$in": owners}, "index": {"$in": [None, 0]}, "submitted_at": {"$gt": min(starts)}}
        times = defaultdict(list)
        for each in await found(
            self._documents, recent, projection={"owner": 1, "submitted_at": 1, "_id": 0}, hint=JOBS_BY_SUBMISSION
        ):
            times[each["owner"]].append(each["submitted_at"])
        return [sorted(time for time in times[owner] if time > since) for owner, since in asked]

    async def _get_each(self, job_ids: list[str]) -> list[Job | None]:
        jobs = {job.id: job for job in await self.get_many(job_ids)}
        return [jobs.get(job_id) for job_id in job_ids]

    async def _select(self, query: Document, **options: Any) -> list[Job]:
        return [Job.model_validate(document) for document in await found(self._documents, query, **options)]


def _encoded(job: Job) -> RawBSONDocument:
    unread = {} if job.state.is_final else {"unread": True}
    return RawBSONDocument(bson.encode({"_id": job.id, **unread, **job.model_dump(mode="json")}))


def _members(group: Group) -> Document:
    return {"owner": group.owner, "group": group.number}

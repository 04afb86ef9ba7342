"""The steps from an empty MongoDB database to today's format. Step N makes format N, and never changes once released.

There are no transactions, so each step must be safe to repeat, also by two processes at once.
"""

import asyncio

from pymongo import IndexModel

from rai_shared.errors import Misconfigured
from rai_shared.store import newer_format_message
from rai_shared.store.mongodb.calls import MotorDatabase

JOBS_BY_END = [("owner", 1), ("needs.gpus", 1), ("ended_at", 1)]
JOBS_BY_STATE = [("state", 1), ("owner", 1), ("group", 1)]
JOBS_BY_SUBMISSION = [("owner", 1), ("index", 1), ("submitted_at", 1)]
UNTALLIED_SUBMISSIONS = [("tallied", 1), ("course", 1), ("assignment", 1)]


async def _create_indexes(database: MotorDatabase) -> None:
    indexes = {
        "users": [IndexModel("access_key", unique=True)],
        "jobs": [
            IndexModel([("owner", 1), ("submitted_at", 1), ("_id", 1)]),
            IndexModel(JOBS_BY_STATE),
            IndexModel(JOBS_BY_SUBMISSION),
            IndexModel([("owner", 1), ("group", 1), ("index", 1), ("state", 1)]),
            IndexModel([("owner", 1), ("outcome.built_image", 1), ("ended_at", 1)]),
            IndexModel("unread", sparse=True),
        ],
        "groups": [IndexModel([("owner", 1), ("number", 1)], unique=True)],
        "submissions": [IndexModel([("assignment", 1), ("members", 1)]), IndexModel("mark.state")],
        "output": [IndexModel([("job", 1), ("attempt", 1), ("end", 1)], unique=True)],
        "sources": [IndexModel([("owner", 1), ("created_at", 1)]), IndexModel("created_at")],
        "blobs": [IndexModel("until")],
    }
    await asyncio.gather(*(database[name].create_indexes(new) for name, new in indexes.items()))


async def _index_regrades(database: MotorDatabase) -> None:
    await _create_indexes(database)  # format 1 was noted before they were made
    await database.submissions.create_index("regrade")


async def _admit_volumes_and_courses(database: MotorDatabase) -> None:
    """Collections make their own indexes. The number keeps out an earlier release, which would delete volumes' blobs.

    An assignment's key is no longer its `_id`. Other records with no course are read as those of `default`.
    """
    await database.jobs.create_index(JOBS_BY_END)
    await database.users.create_index(["memberships.course", "memberships.team"])
    async for each in database.assignments.find({"course": {"$exists": False}}, projection=["_id"]):
        await database.assignments.update_one(each, {"$set": {"course": "default", "name": each["_id"]}})
    by_entrant, by_time = ["course", "assignment", "entrant"], ["course", "assignment", "submitted_at", "_id"]
    await database.submissions.create_indexes(
        [IndexModel(UNTALLIED_SUBMISSIONS), IndexModel(by_entrant), IndexModel(by_time)]
    )


MIGRATIONS = (_create_indexes, _index_regrades, _admit_volumes_and_courses)


async def migrate(database: MotorDatabase) -> None:
    found = (await database.facts.find_one({"_id": "format"}) or {}).get("value", 0)
    if found > len(MIGRATIONS):
        raise Misconfigured(newer_format_message(found))
    for number, step in enumerate(MIGRATIONS[found:], found + 1):
        await step(database)
        await database.facts.update_one({"_id": "format"}, {"$max": {"value": number}}, upsert=True)

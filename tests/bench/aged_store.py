"""A term's ended jobs and graded submissions, written past the ports: through them it would take many minutes."""

import contextlib
import itertools
import sqlite3

import pymongo

_AT_ONCE = 5000


def add_in_bulk(settings, jobs, submissions):
    (_add_to_mongodb if settings.mongo_url else _add_to_sqlite)(settings, jobs, submissions)


def _add_to_sqlite(settings, jobs, submissions):
    with contextlib.closing(sqlite3.connect(settings.data / "rai.sqlite")) as database, database:
        database.executemany(
            "INSERT INTO jobs (id, owner, submitted_at, state, unread, record) VALUES (?, ?, ?, ?, 0, ?)",
            ((job.id, job.owner, job.submitted_at, job.state, job.model_dump_json()) for job in jobs),
        )
        database.executemany(
            "INSERT INTO submissions (id, course, assignment, record) VALUES (?, ?, ?, ?)",
            ((each.id, each.course, each.assignment, each.model_dump_json()) for each in submissions),
        )


def _add_to_mongodb(settings, jobs, submissions):
    with pymongo.MongoClient(settings.mongo_url.get_secret_value()) as client:
        for name, records in {"jobs": jobs, "submissions": submissions}.items():
            documents = ({"_id": each.id} | each.model_dump(mode="json") for each in records)
            while batch := list(itertools.islice(documents, _AT_ONCE)):
                client.get_default_database()[name].insert_many(batch)

"""All that a deployment stores, read past its ports, so that nothing is left out by being unknown."""

import contextlib
import sqlite3

import bson
import pymongo

from rai_admin.bootstrap.adapters import open_blobs


def tables_of(settings):
    """The bytes of each table or collection, by its name."""
    if settings.mongo_url:
        with pymongo.MongoClient(settings.mongo_url.get_secret_value()) as client:
            database = client.get_default_database()
            names = database.list_collection_names()
            return {name: b"".join(map(bson.encode, database[name].find())) for name in names}
    with contextlib.closing(sqlite3.connect(settings.data / "rai.sqlite")) as database:
        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: repr(database.execute(f"SELECT * FROM {name}").fetchall()).encode() for name in names}


def blobs_of(settings):
    backend = open_blobs(settings)._backend
    blobs = {}
    for key in (each["path"] for each in backend.list().collect()):
        with contextlib.suppress(FileNotFoundError):  # a running archiver has deleted it since
            blobs[key] = key.encode() + bytes(backend.get(key).bytes())
    return blobs


def holding(contents, *traces):
    return {name for name, content in contents.items() if any(trace.encode() in content for trace in traces)}

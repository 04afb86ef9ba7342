"""Migrations are numbered, and safe to interrupt, to repeat and to start at once."""

import asyncio
import contextlib
import json
import secrets
import sqlite3

import pymongo
import pytest

from rai_admin.bootstrap.adapters import open_store
from rai_shared.errors import Unavailable
from rai_shared.settings import Settings
from rai_shared.store import FORMAT
from rai_shared.store.mongodb import migrations as mongodb_migrations
from rai_shared.store.sqlite import migrations as sqlite_migrations


def test_each_format_has_a_migration_in_each_adapter():
    assert len(sqlite_migrations.MIGRATIONS) == len(mongodb_migrations.MIGRATIONS) == FORMAT


@pytest.mark.parametrize("database", ["sqlite", "mongodb"])
async def test_several_services_may_open_a_new_store_at_once(request, tmp_path, database):
    mongo_url = f"{request.getfixturevalue('mongo_url')}/rai-{secrets.token_hex(4)}" if database == "mongodb" else None

    async def open_it():
        async with open_store(Settings(data=tmp_path, mongo_url=mongo_url)) as store:
            return await store.submissions.pending()

    assert await asyncio.gather(*(open_it() for _ in range(6))) == [[]] * 6


@pytest.mark.parametrize("database", ["sqlite", "mongodb"])
async def test_a_user_from_before_courses_is_found_in_their_team(request, tmp_path, database):
    ada, mongo_url = {"name": "ada", "access_key": "key", "secret_hash": "", "team": "red"}, None
    if database == "mongodb":
        mongo_url = f"{request.getfixturevalue('mongo_url')}/rai-{secrets.token_hex(4)}"
        with pymongo.MongoClient(mongo_url) as client:
            client.get_default_database().users.insert_one(ada | {"_id": "ada"})
    else:
        with contextlib.closing(sqlite3.connect(tmp_path / "rai.sqlite")) as connection, connection:
            connection.executescript(f"{sqlite_migrations.MIGRATIONS[0]} PRAGMA user_version = 1")
            connection.execute("INSERT INTO users VALUES ('ada', 'key', ?)", [json.dumps(ada)])
    async with open_store(Settings(data=tmp_path, mongo_url=mongo_url)) as store:
        places = ["default"], ["default", "red"], ["default", "blue"], ["other"]
        assert [len(await store.users.in_course(*each)) for each in places] == [1, 1, 0, 0]


async def test_a_step_that_breaks_off_leaves_sqlite_in_the_format_before(tmp_path, monkeypatch):
    *earlier, last = sqlite_migrations.MIGRATIONS
    with monkeypatch.context() as patch:
        patch.setattr(sqlite_migrations, "MIGRATIONS", (*earlier, f"{last}\nSELECT * FROM nowhere;"))
        with pytest.raises(Unavailable):
            await open_store(Settings(data=tmp_path)).__aenter__()
    with contextlib.closing(sqlite3.connect(tmp_path / "rai.sqlite")) as connection:
        assert connection.execute("PRAGMA user_version").fetchall() == [(FORMAT - 1,)]
    async with open_store(Settings(data=tmp_path)) as store:
        assert await store.submissions.pending() == []


async def test_a_step_that_breaks_off_is_taken_again_in_mongodb(tmp_path, mongo_url, monkeypatch):
    settings, taken = Settings(data=tmp_path, mongo_url=f"{mongo_url}/rai-{secrets.token_hex(4)}"), []
    *earlier, last = mongodb_migrations.MIGRATIONS

    async def breaks_off_once(database):
        await last(database)
        taken.append(last)
        if len(taken) == 1:
            raise InterruptedError

    monkeypatch.setattr(mongodb_migrations, "MIGRATIONS", (*earlier, breaks_off_once))
    for _ in range(3):
        with contextlib.suppress(InterruptedError):
            async with open_store(settings):
                pass
    assert len(taken) == 2

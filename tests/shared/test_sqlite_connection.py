"""Reads on the event loop, and writes that share a commit."""

import asyncio
import sqlite3

import pytest

from rai_shared.errors import Unavailable
from rai_shared.store.sqlite.connection import Connection

COUNT_TO = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < ?) SELECT max(n) FROM c"


@pytest.fixture
async def sql(tmp_path):
    def migrate(database):
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes (text TEXT PRIMARY KEY)")

    async with Connection.open(tmp_path / "notes.sqlite", migrate) as connection:
        yield connection


@pytest.fixture
async def others_turns():
    turns = []

    async def take_turns():
        while True:
            await asyncio.sleep(0)
            turns.append(None)

    task = asyncio.create_task(take_turns())
    yield turns
    task.cancel()


async def test_among_writes_that_come_together_only_those_at_fault_fail(sql):
    writes = (sql.write("INSERT INTO notes VALUES (?) RETURNING text", text) for text in [10**30, "a", "a", "b"])
    too_large, first, repeated, last = await asyncio.gather(*writes, return_exceptions=True)
    assert (type(too_large), first, type(repeated), last) == (OverflowError, [("a",)], Unavailable, [("b",)])
    assert await sql.read("SELECT text FROM notes ORDER BY text") == [("a",), ("b",)]


async def test_a_read_does_not_wait_for_a_write_that_another_process_holds_up(sql, tmp_path):
    other = sqlite3.connect(tmp_path / "notes.sqlite", isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    write = asyncio.create_task(sql.write("INSERT INTO notes VALUES ('a')"))
    await asyncio.sleep(0.05)
    assert (await sql.read("SELECT text FROM notes"), write.done()) == ([], False)
    other.close()
    await write
    assert await sql.read("SELECT text FROM notes") == [("a",)]


async def test_a_long_read_lets_other_tasks_run(sql, others_turns):
    assert await sql.read(COUNT_TO, 500_000) == [(500_000,)]
    assert len(others_turns) > 3


async def test_so_do_many_short_ones(sql, others_turns):
    for _ in range(5000):
        await sql.read(COUNT_TO, 20)
    assert others_turns


async def test_a_read_cannot_write(sql):
    with pytest.raises(Unavailable, match="readonly"):
        await sql.read("DELETE FROM notes")

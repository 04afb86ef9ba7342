"""The steps from an empty SQLite file to today's format. Step N makes format N, and never changes once released."""

import sqlite3
from collections.abc import Iterator

from rai_shared.errors import Misconfigured
from rai_shared.store import newer_format_message

MIGRATIONS = (
    """
    CREATE TABLE users (name TEXT PRIMARY KEY, access_key TEXT UNIQUE, record TEXT);
    CREATE TABLE jobs (
        id TEXT PRIMARY KEY, owner TEXT, submitted_at REAL, state TEXT, unread INTEGER, record TEXT,
        grp INTEGER, idx INTEGER);
    CREATE INDEX jobs_by_owner ON jobs (owner, submitted_at, id);
    CREATE INDEX live_jobs ON jobs (owner, state, grp) WHERE state IN ('queued', 'running');
    CREATE INDEX members ON jobs (owner, grp, idx, state) WHERE grp IS NOT NULL;
    CREATE TABLE groups (owner TEXT, number INTEGER, record TEXT, PRIMARY KEY (owner, number));
    CREATE INDEX unread_jobs ON jobs (unread) WHERE unread = 1;
    CREATE INDEX builds ON jobs (owner, json_extract(record, '$.outcome.built_image'));
    CREATE TABLE assignments (name TEXT PRIMARY KEY, record TEXT);
    CREATE TABLE submissions (id TEXT PRIMARY KEY, assignment TEXT, record TEXT);
    CREATE INDEX submissions_by_assignment ON submissions (assignment);
    CREATE INDEX unmarked ON submissions (id) WHERE json_extract(record, '$.mark') IS NULL;
    CREATE TABLE credits (assignment TEXT, member TEXT, id TEXT, PRIMARY KEY (assignment, member, id));
    CREATE TRIGGER credit AFTER INSERT ON submissions BEGIN
        INSERT INTO credits SELECT new.assignment, value, new.id FROM json_each(new.record, '$.members');
    END;
    CREATE TABLE samples (at REAL PRIMARY KEY, record TEXT);
    CREATE TABLE tickets (ticket TEXT PRIMARY KEY, until REAL);
    CREATE TABLE images (name TEXT PRIMARY KEY, record TEXT);
    CREATE TABLE output (
        job TEXT, attempt INTEGER, first INTEGER, stop INTEGER, frames BLOB, PRIMARY KEY (job, attempt, stop));
    CREATE TABLE sources (id TEXT PRIMARY KEY, owner TEXT, created_at REAL, record TEXT);
    CREATE INDEX sources_by_owner ON sources (owner, created_at);
    CREATE INDEX sources_by_age ON sources (created_at);
    CREATE TABLE blobs (key TEXT PRIMARY KEY, until REAL);
    CREATE INDEX blobs_by_end ON blobs (until);
    CREATE TABLE leader (id INTEGER PRIMARY KEY, scheduler TEXT, until REAL);
    CREATE TABLE draining (executor TEXT PRIMARY KEY);
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT);
    """,
    """
    DROP INDEX sources_by_owner;
    DROP INDEX sources_by_age;
    ALTER TABLE draining ADD record TEXT;
    UPDATE draining SET record = json_object('executor', executor);
    ALTER TABLE tickets ADD record TEXT;
    UPDATE tickets SET record = json_object('ticket', ticket, 'until', until);
    DROP INDEX unmarked;
    CREATE INDEX pending_submissions ON submissions (id)
        WHERE json_extract(record, '$.mark') IS NULL OR json_extract(record, '$.regrade');
    """,
    """
    -- Collections make their own tables. The number keeps out an earlier release, which would delete volumes' blobs.
    CREATE INDEX jobs_by_end ON jobs (
        owner, json_extract(record, '$.needs.gpus') > 0, coalesce(json_extract(record, '$.ended_at'), 9e999));
    CREATE TRIGGER uncredit AFTER UPDATE ON submissions BEGIN
        DELETE FROM credits WHERE assignment = old.assignment AND id = old.id AND member IN (
            SELECT value FROM json_each(old.record, '$.members')
            EXCEPT SELECT value FROM json_each(new.record, '$.members'));
    END;
    CREATE TRIGGER uncredit_all AFTER DELETE ON submissions BEGIN
        DELETE FROM credits WHERE assignment = old.assignment AND id = old.id AND member IN (
            SELECT value FROM json_each(old.record, '$.members'));
    END;
    -- What there is becomes the course `default`. The records stay as they are, and are read so.
    ALTER TABLE assignments RENAME TO earlier_assignments;
    CREATE TABLE assignments (course TEXT, name TEXT, record TEXT, PRIMARY KEY (course, name));
    INSERT INTO assignments SELECT 'default', name, record FROM earlier_assignments;
    DROP TABLE earlier_assignments;
    ALTER TABLE submissions ADD course TEXT DEFAULT 'default';
    DROP INDEX submissions_by_assignment;
    CREATE INDEX untallied ON submissions (course, assignment) WHERE json_extract(record, '$.tallied') IS NULL;
    CREATE INDEX submissions_by_entrant ON submissions (course, assignment, json_extract(record, '$.entrant'));
    CREATE INDEX receipts ON submissions (course, assignment, json_extract(record, '$.submitted_at'), id)
        WHERE json_extract(record, '$.rerun_of') IS NULL;
    CREATE TABLE memberships (name TEXT, course TEXT, team TEXT, PRIMARY KEY (name, course));
    CREATE INDEX memberships_by_team ON memberships (course, team);
    CREATE VIEW recorded_memberships AS
        SELECT name, json_extract(value, '$.course') AS course, json_extract(value, '$.team') AS team
        FROM users, json_each(coalesce(
            json_extract(record, '$.memberships'),
            json_array(json_object('course', 'default', 'team', json_extract(record, '$.team')))));
    INSERT INTO memberships SELECT * FROM recorded_memberships;
    CREATE TRIGGER enrol AFTER INSERT ON users BEGIN
        DELETE FROM memberships WHERE name = new.name;
        INSERT INTO memberships SELECT * FROM recorded_memberships WHERE name = new.name;
    END;
    CREATE TRIGGER enrol_anew AFTER UPDATE ON users BEGIN
        DELETE FROM memberships WHERE name = old.name;
        INSERT INTO memberships SELECT * FROM recorded_memberships WHERE name = new.name;
    END;
    CREATE TRIGGER unenrol AFTER DELETE ON users BEGIN
        DELETE FROM memberships WHERE name = old.name;
    END;
    """,
)


def migrate(connection: sqlite3.Connection) -> None:
    """Each step is one transaction with its number, so it is safe to interrupt, and for two to start at once."""
    while (found := _format_of(connection)) < len(MIGRATIONS):
        connection.execute("PRAGMA journal_mode = WAL")
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            if _format_of(connection) == found:  # else another process has just taken this step
                for statement in _statements_of(MIGRATIONS[found]):
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {found + 1}")
    if found > len(MIGRATIONS):
        raise Misconfigured(newer_format_message(found))


def _format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _statements_of(script: str) -> Iterator[str]:
    """Not by executescript, which would first end our transaction."""
    statement = ""
    for line in script.splitlines(keepends=True):
        if sqlite3.complete_statement(statement := statement + line):
            yield statement
            statement = ""

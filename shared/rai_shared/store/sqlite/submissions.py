"""Submissions in SQLite. Triggers list each one's members in the table `credits`."""

import json
from collections.abc import Iterable

from rai_shared.models.assignments import Assignment, PendingSubmission, Submission
from rai_shared.models.tallies import Untallied
from rai_shared.store.ports import SUBMISSIONS
from rai_shared.store.sqlite.collection import REVISION, Table
from rai_shared.store.sqlite.connection import Connection

_PENDING = "json_extract(record, '$.mark') IS NULL OR json_extract(record, '$.regrade')"
_UNTALLIED = "json_extract(record, '$.tallied') IS NULL"  # no field of a Submission, so writing one removes it


class SqliteSubmissions(Table[Submission]):
    def __init__(self, sql: Connection) -> None:
        super().__init__(sql, SUBMISSIONS)

    async def credited_to(self, member: str, assignment: Assignment) -> list[Submission]:
        query = """SELECT record FROM credits JOIN submissions USING (id)
                   WHERE credits.assignment = ? AND member = ? AND course = ?"""
        return await self._sql.all(Submission, query, assignment.name, member, assignment.course)

    async def concerning(
        self, assignment: Assignment, entrants: Iterable[str], members: Iterable[str]
    ) -> list[Submission]:
        query = """SELECT record FROM submissions WHERE +course = ?1 AND id IN (
                       SELECT id FROM submissions INDEXED BY submissions_by_entrant
                       WHERE course = ?1 AND assignment = ?2
                       AND json_extract(record, '$.entrant') IN (SELECT value FROM json_each(?3))
                       UNION SELECT id FROM credits
                       WHERE assignment = ?2 AND member IN (SELECT value FROM json_each(?4)))"""
        names = json.dumps(list(entrants)), json.dumps(list(members))
        return await self._sql.all(Submission, query, assignment.course, assignment.name, *names)

    async def newest(self, assignment: Assignment, limit: int, offset: int) -> tuple[list[Submission], int]:
        receipts = """submissions INDEXED BY receipts
                      WHERE course = ? AND assignment = ? AND json_extract(record, '$.rerun_of') IS NULL"""
        page = "ORDER BY json_extract(record, '$.submitted_at') DESC, id DESC LIMIT ? OFFSET ?"
        key = assignment.course, assignment.name
        [(total,)] = await self._sql.read(f"SELECT count(*) FROM {receipts}", *key)
        return await self._sql.all(Submission, f"SELECT record FROM {receipts} {page}", *key, limit, offset), total

    async def untallied(self, assignment: Assignment) -> list[Untallied]:
        query = f"""SELECT id, {REVISION}, json_extract(record, '$.entrant'), json_extract(record, '$.members')
                    FROM submissions INDEXED BY untallied WHERE course = ? AND assignment = ? AND {_UNTALLIED}"""
        return [
            Untallied(job_id, revision, entrant, tuple(json.loads(members)))
            for job_id, revision, entrant, members in await self._sql.read(query, assignment.course, assignment.name)
        ]

    async def assignments_with_untallied(self) -> set[tuple[str, str]]:
        query = f"SELECT DISTINCT course, assignment FROM submissions INDEXED BY untallied WHERE {_UNTALLIED}"
        return set(await self._sql.read(query))

    async def mark_tallied(self, submissions: Iterable[Untallied]) -> None:
        update = f"""UPDATE submissions SET record = json_set(record, '$.tallied', json('true'))
                     WHERE (id, {REVISION}) IN (SELECT key, value FROM json_each(?))"""
        await self._sql.write(update, json.dumps({each.id: each.revision for each in submissions}))

    async def pending(self) -> list[PendingSubmission]:
        query = f"""SELECT id, json_extract(record, '$.entrant'), json_extract(record, '$.mark') IS NOT NULL
                    FROM submissions INDEXED BY pending_submissions WHERE {_PENDING}"""
        return [
            PendingSubmission(job_id, entrant, bool(graded)) for job_id, entrant, graded in await self._sql.read(query)
        ]

    async def request_regrade(self, assignment: Assignment) -> None:
        update = f"""UPDATE submissions SET record = json_set(json_remove(record, '$.tallied'),
                         '$.regrade', json('true'), '$.revision', {REVISION} + 1)
                     WHERE assignment = ? AND course = ?"""
        await self._sql.write(update, assignment.name, assignment.course)

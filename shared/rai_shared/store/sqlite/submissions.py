"""Submissions in SQLite. Triggers list each one's members in the table `credits`."""

from rai_shared.models.course import Assignment, PendingSubmission, Submission
from rai_shared.store.ports import SUBMISSIONS
from rai_shared.store.sqlite.collection import REVISION, Table
from rai_shared.store.sqlite.connection import Connection

_PENDING = "json_extract(record, '$.mark') IS NULL OR json_extract(record, '$.regrade')"


class SqliteSubmissions(Table[Submission]):
    def __init__(self, sql: Connection) -> None:
        super().__init__(sql, SUBMISSIONS)

    async def credited_to(self, member: str, assignment: Assignment) -> list[Submission]:
        query = """SELECT record FROM credits JOIN submissions USING (id)
                   WHERE credits.assignment = ? AND member = ? AND course = ?"""
        return await self._sql.all(Submission, query, assignment.name, member, assignment.course)

    async def pending(self) -> list[PendingSubmission]:
        query = f"""SELECT id, json_extract(record, '$.entrant'), json_extract(record, '$.mark') IS NOT NULL
                    FROM submissions INDEXED BY pending_submissions WHERE {_PENDING}"""
        return [
            PendingSubmission(job_id, entrant, bool(graded)) for job_id, entrant, graded in await self._sql.run(query)
        ]

    async def request_regrade(self, assignment: Assignment) -> None:
        update = f"""UPDATE submissions SET record = json_set(
                         record, '$.regrade', json('true'), '$.revision', {REVISION} + 1)
                     WHERE assignment = ? AND course = ?"""
        await self._sql.run(update, assignment.name, assignment.course)

"""Jobs in SQLite."""

import asyncio
import json
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from pydantic import TypeAdapter

from rai_shared.models.jobs import Group, Job, Member, Phase, State
from rai_shared.models.usage import USAGE_PATHS, JobUsage, Period
from rai_shared.store.ports import JOBS_AT_ONCE, UNREAD_AT_ONCE
from rai_shared.store.sqlite.connection import Connection

_LIVE = "state IN ('queued', 'running')"
_USAGE = TypeAdapter(JobUsage)


class SqliteJobs:
    def __init__(self, sql: Connection) -> None:
        self._sql = sql

    async def add(self, job: Job) -> bool:
        return bool(await self._insert([job]))

    async def add_many(self, jobs: Sequence[Job]) -> None:
        await self._insert(jobs)

    async def get(self, job_id: str) -> Job | None:
        return await self._sql.one(Job, "SELECT record FROM jobs WHERE id = ?", job_id)

    async def get_many(self, job_ids: Iterable[str]) -> list[Job]:
        query = "SELECT record FROM jobs WHERE id IN (SELECT value FROM json_each(?))"
        return await self._sql.all(Job, query, json.dumps(wanted)) if (wanted := list(job_ids)) else []

    async def advance(self, jobs: Sequence[Job]) -> list[Job]:
        written = {job.id: job.but(revision=job.revision + 1) for job in jobs}
        update = """UPDATE jobs SET state = json_extract(new.value, '$.state'), record = new.value, unread = 0,
                    owner = json_extract(new.value, '$.owner')
                    FROM json_each(?) AS new WHERE jobs.id = new.key
                    AND json_extract(record, '$.revision') + 1 = json_extract(new.value, '$.revision')
                    RETURNING jobs.id"""
        records = json.dumps({job_id: job.model_dump_json() for job_id, job in written.items()})
        return [written[job_id] for (job_id,) in await self._sql.write(update, records)]

    async def request_cancel(self, job_id: str) -> None:
        await self._cancel("id = ?", job_id)

    async def request_cancel_of(self, group: Group) -> None:
        await self._cancel("owner = ? AND grp = ?", group.owner, group.number)

    async def take_unread(self) -> list[Job]:
        update = """UPDATE jobs SET unread = 0 WHERE rowid IN (SELECT rowid FROM jobs WHERE unread = 1 LIMIT ?)
                    RETURNING record"""
        return [Job.model_validate_json(text) for (text,) in await self._sql.write(update, UNREAD_AT_ONCE)]

    async def live(self, owner: str | None = None) -> list[Job]:
        query = f"SELECT record FROM jobs INDEXED BY live_jobs WHERE {_LIVE} AND owner = coalesce(?, owner)"
        rows, jobs = await self._sql.read(query, owner), []
        while rows:
            jobs += [Job.model_validate_json(text).compacted() for (text,) in rows[-JOBS_AT_ONCE:]]
            del rows[-JOBS_AT_ONCE:]
            await asyncio.sleep(0)
        return sorted(jobs, key=lambda job: (job.submitted_at, job.id))

    async def live_revisions(self) -> dict[str, int]:
        return dict(await self._sql.read(f"SELECT id, json_extract(record, '$.revision') FROM jobs WHERE {_LIVE}"))

    async def live_among(self, job_ids: Iterable[str]) -> set[str]:
        query = f"SELECT jobs.id FROM json_each(?) AS asked CROSS JOIN jobs ON jobs.id = asked.value WHERE {_LIVE}"
        return {job_id for (job_id,) in await self._sql.read(query, json.dumps(list(job_ids)))}

    async def live_groups(self, owner: str) -> set[int]:
        query = f"SELECT DISTINCT grp FROM jobs INDEXED BY live_jobs WHERE owner = ? AND {_LIVE} AND grp IS NOT NULL"
        return {number for (number,) in await self._sql.read(query, owner)}

    async def members_of(self, group: Group) -> list[Member]:
        # Beside max(), SQLite takes the other columns from the row that has the maximum.
        query = """SELECT id, state, iif(state = 'running', json_extract(record, '$.phase'), NULL), max(submitted_at)
                   FROM jobs INDEXED BY members WHERE owner = ? AND grp = ? GROUP BY idx ORDER BY idx"""
        rows = await self._sql.read(query, group.owner, group.number)
        return [Member(job_id, State(state), phase == Phase.PENDING) for job_id, state, phase, _ in rows]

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
        order = "ASC" if oldest_first else "DESC"
        query = f"""SELECT record FROM jobs INDEXED BY jobs_by_owner
                    WHERE owner = ? AND (submitted_at, id) < (?, ?) AND (submitted_at, id) > (?, ?)
                    AND state IN (SELECT value FROM json_each(?)) ORDER BY submitted_at {order}, id {order} LIMIT ?"""
        upper = (before.submitted_at, before.id) if before else (float("inf"), "")
        lower = (after.submitted_at, after.id) if after else (float("-inf"), "")
        return await self._sql.all(Job, query, owner, *upper, *lower, json.dumps(list(states or State)), limit)

    async def ids_starting_with(self, prefix: str, owner: str, limit: int) -> list[str]:
        query = "SELECT id FROM jobs INDEXED BY jobs_by_owner WHERE owner = ? AND id BETWEEN ? AND ? LIMIT ?"
        return [job_id for (job_id,) in await self._sql.read(query, owner, prefix, f"{prefix}~", limit)]

    async def last_run_from(self, folder: str, owner: str, since: float) -> Job | None:
        query = f"""SELECT record FROM jobs WHERE owner = ? AND submitted_at > ? AND grp IS NULL AND NOT {_LIVE}
                    AND json_extract(record, '$.folder') = ? AND json_extract(record, '$.started_at')
                    ORDER BY submitted_at DESC LIMIT 1"""
        return await self._sql.one(Job, query, owner, since, folder)

    async def last_build(self, owner: str, image: str) -> Job | None:
        query = """SELECT record FROM jobs WHERE owner = ? AND json_extract(record, '$.outcome.built_image') = ?
                   ORDER BY json_extract(record, '$.ended_at') DESC LIMIT 1"""
        return await self._sql.one(Job, query, owner, image)

    async def count_waiting(self, owner: str) -> dict[int | None, int]:
        query = f"""SELECT grp, count(*) FROM jobs INDEXED BY live_jobs
                    WHERE owner = ? AND {_LIVE} AND state = 'queued' GROUP BY grp"""
        return dict(await self._sql.read(query, owner))

    async def submission_times(self, owner: str, since: float) -> list[float]:
        query = """SELECT submitted_at FROM jobs
                   WHERE owner = ? AND submitted_at > ? AND coalesce(idx, 0) = 0 ORDER BY submitted_at"""
        return [submitted_at for (submitted_at,) in await self._sql.read(query, owner, since)]

    async def usage(self, owner: str, period: Period, *, only_with_gpus: bool = False) -> list[JobUsage]:
        query = f"""SELECT json_extract(record, {", ".join(f"'$.{path}'" for path in USAGE_PATHS)})
                    FROM jobs INDEXED BY jobs_by_end
                    WHERE owner = ? AND (json_extract(record, '$.needs.gpus') > 0) IN (1, ?)
                    AND coalesce(json_extract(record, '$.ended_at'), 9e999) > ? AND submitted_at < ?
                    AND (json_extract(record, '$.started_at') OR json_extract(record, '$.attempt') > 1)"""
        return [_USAGE.validate_json(row) for (row,) in await self._sql.read(query, owner, only_with_gpus, *period)]

    async def with_variable(self, owner: str, name: str, value: str) -> list[Job]:
        query = """SELECT record FROM jobs WHERE owner = ?
                   AND json_array(?, ?) IN (SELECT value FROM json_each(record, '$.work.environment'))"""
        return await self._sql.all(Job, query, owner, name, value)

    async def mounting_volumes_of(self, owner: str) -> list[Job]:
        query = """SELECT record FROM jobs
                   WHERE ? IN (SELECT json_extract(value, '$.owner') FROM json_each(record, '$.work.volumes'))"""
        return await self._sql.all(Job, query, owner)

    async def delete(self, job_ids: Sequence[str]) -> None:
        await self._sql.write("DELETE FROM jobs WHERE id IN (SELECT value FROM json_each(?))", json.dumps(job_ids))

    async def _insert(self, jobs: Sequence[Job]) -> list[Any]:
        rows = list(map(_row_of, jobs))
        insert = f"INSERT OR IGNORE INTO jobs VALUES {', '.join(['(?, ?, ?, ?, ?, ?, ?, ?)'] * len(rows))} RETURNING 1"
        return await self._sql.write(insert, *chain.from_iterable(rows))

    async def _cancel(self, condition: str, *values: object) -> None:
        await self._sql.write(
            f"""UPDATE jobs SET unread = 1, record = json_set(
                    record, '$.cancel_requested', json('true'), '$.revision', json_extract(record, '$.revision') + 1)
                WHERE {condition} AND {_LIVE}""",
            *values,
        )


def _row_of(job: Job) -> tuple[object, ...]:
    unread = not job.state.is_final
    return job.id, job.owner, job.submitted_at, job.state, unread, job.model_dump_json(), job.group, job.index

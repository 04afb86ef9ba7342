"""Deletes the records of old jobs, if the operator has given them a life. Safe to interrupt and to repeat."""

import time
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple, Self

import structlog
from prometheus_client import Counter

from rai_archiver.retries import Retries
from rai_shared.models.blob_keys import build_key, kept_key, log_key
from rai_shared.models.job_metrics import metrics_id
from rai_shared.models.jobs import Job, State
from rai_shared.models.retention import life_of_record
from rai_shared.models.sources import manifest_key
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.store.ports import JOBS_AT_ONCE

log = structlog.get_logger()

EXPIRED = Counter("rai_jobs_expired", "Jobs whose records were deleted at the end of their time")


class _OldJob(NamedTuple):
    """All that its deletion needs, since one user may have very many."""

    id: str
    attempts: int
    group: int | None
    position: int  # in that

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(job.id, job.attempt, job.group, job.index or 0)


class JobExpiry:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._retries = Retries("old jobs could not be deleted; will try again")

    async def delete_old_jobs(self) -> None:
        if self._settings.keep_jobs:
            await self._retries.for_each([user.name for user in await self._store.users.find()], self._delete_those_of)

    async def _delete_those_of(self, owner: str) -> None:
        if not (old := [_OldJob.of(job) async for job in self._past_their_life(owner)]):
            return
        needed = await self._named_by_live_jobs(owner)
        needed |= {job.group for job in old if job.group and job.id in needed}
        going = await self._whole_groups_only(owner, [job for job in old if needed.isdisjoint((job.id, job.group))])
        # From a group's end, and a retry after its forerunner, so that what an interruption leaves is still true.
        going.sort(key=lambda job: -job.position)
        for start in range(0, len(going), JOBS_AT_ONCE):
            await self._delete(going[start : start + JOBS_AT_ONCE])
        if going:
            log.info("old jobs deleted", owner=owner, jobs=len(going))

    async def _past_their_life(self, owner: str) -> AsyncIterator[Job]:
        """Oldest first."""
        assert self._settings.keep_jobs
        now = time.time()
        async for job in self._store.jobs_of(owner, oldest_first=True):
            if job.submitted_at + self._settings.keep_jobs > now:
                return
            has_expired = job.ended_at and job.ended_at + life_of_record(job, self._settings) < now
            if has_expired and not await self._is_the_way_to_something(job, now):
                yield job

    async def _is_the_way_to_something(self, job: Job, now: float) -> bool:
        """By its record a later job finds the image that it built, and the removal of its owner finds its source."""
        if job.outcome and (image := job.outcome.built_image):
            latest = await self._store.jobs.last_build(job.owner, image)
            if latest and latest.id == job.id:
                return True
        return await self._store.expiry.end_of(manifest_key(job.source)) > now

    async def _named_by_live_jobs(self, owner: str) -> set[str | int]:
        """The ids of jobs, and the numbers of groups."""
        named: set[str | int] = set()
        async for job in self._store.jobs_of(owner, states=(State.QUEUED, State.RUNNING)):
            named.update(parent.id for parent in job.after)
            named.update(build.id for build in job.work.parent_builds)
            if job.work.base:
                named.add(job.work.base.job)
        return named

    async def _whole_groups_only(self, owner: str, jobs: Sequence[_OldJob]) -> list[_OldJob]:
        """A group's own record stays, or its number would be given again."""
        by_group: defaultdict[int | None, list[_OldJob]] = defaultdict(list)
        for job in jobs:
            by_group[job.group].append(job)
        going = []
        for number, members in by_group.items():
            group = number and await self._store.groups.get(owner=owner, number=number)
            standing = await self._store.jobs.members_of(group) if group else []
            if {each.id for each in standing} <= {each.id for each in members}:
                going += members
        return going

    async def _delete(self, jobs: Sequence[_OldJob]) -> None:
        """The records go last, since nothing else leads to the rest."""
        attempts = [(job.id, attempt) for job in jobs for attempt in range(1, job.attempts + 1)]
        await self._store.expiry.end([key(*each) for each in attempts for key in (log_key, build_key, kept_key)])
        await self._store.job_metrics.delete_many([metrics_id(*each) for each in attempts])
        await self._store.jobs.delete([job.id for job in jobs])
        EXPIRED.inc(len(jobs))

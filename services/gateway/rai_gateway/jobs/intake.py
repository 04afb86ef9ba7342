"""Records drafted jobs, as far as the quotas allow, and tells the scheduler. Every route that submits ends here."""

import time
from collections.abc import Sequence

import structlog
from prometheus_client import Counter

from rai_gateway.jobs import volume_mounts
from rai_gateway.jobs.pacing import Pacer
from rai_gateway.jobs.quotas import Quotas
from rai_shared.bus import Bus
from rai_shared.errors import Refusal
from rai_shared.models.courses import Participant
from rai_shared.models.jobs import MAX_ATTEMPTS, MAX_BLOCKED, MAX_EVICTIONS, Group, Job
from rai_shared.models.messages import JobChanged, JobsChanged
from rai_shared.models.sources import Source
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import size_text

log = structlog.get_logger()

ACCEPTED = Counter("rai_jobs_accepted", "Jobs that were recorded and answered with 201")
_WRITTEN_AT_ONCE = 500  # so that a large group holds up no other request


class Intake:
    def __init__(self, settings: Settings, store: Store, bus: Bus, pacer: Pacer) -> None:
        self._settings, self._store, self._bus = settings, store, bus
        self.quotas, self.pacer = Quotas(settings, store), pacer

    async def accept(self, job: Job, submitter: Participant) -> Job:
        await self.quotas.check_gpu_hours(submitter, [job])
        async with self.quotas.turn_of(submitter):
            await self.quotas.check_one_more(submitter)
            await volume_mounts.create_missing(self._store, [job])
            return await self.record(job)

    async def record(self, job: Job) -> Job:
        if not await self._store.jobs.add(job):
            return await self._store.jobs.get(job.id) or job  # its twin, with the same key, came first
        await self._bus.tell_scheduler(JobChanged(job=job.id))
        ACCEPTED.inc()
        log.info("job accepted", owner=job.owner, image=job.work.image)
        return job

    async def accept_group(self, group: Group, jobs: Sequence[Job], source: Source, submitter: Participant) -> None:
        """A repeated request adds those that the group still lacks."""
        await self.provide(source, jobs)
        async with self.quotas.turn_of(submitter):
            if len(present := await self._store.jobs.members_of(group)) >= len(jobs):
                return
            if not present:
                await self.quotas.check_rate(submitter)
                await self.quotas.check_gpu_hours(submitter, jobs)
            elif (first := await self._store.jobs.get(present[0].id)) and first.course != submitter.course.name:
                raise Refusal(409, f"Group {group.number} belongs to the course {first.course}. Open another group.")
            await self._add_to_group(group, jobs, submitter, new=len(jobs) - len(present))

    async def accept_retries(self, group: Group, jobs: Sequence[Job], submitter: Participant) -> None:
        async with self.quotas.turn_of(submitter):
            await self.quotas.check_rate(submitter)
            await self.quotas.check_gpu_hours(submitter, jobs)
            await self._add_to_group(group, jobs, submitter, new=len(jobs))

    async def _add_to_group(self, group: Group, jobs: Sequence[Job], submitter: Participant, new: int) -> None:
        await self.quotas.check_waiting(submitter, group.number, new)
        await volume_mounts.create_missing(self._store, jobs)
        for start in range(0, len(jobs), _WRITTEN_AT_ONCE):
            await self._store.jobs.add_many(batch := jobs[start : start + _WRITTEN_AT_ONCE])
            await self._bus.tell_scheduler(JobsChanged(jobs=tuple(job.id for job in batch)))
        ACCEPTED.inc(new)
        log.info("group accepted", owner=submitter.name, group=group.number, jobs=len(jobs))

    async def provide(self, source: Source, jobs: Sequence[Job]) -> None:
        """Makes sure that the source fits each job, and outlasts it."""
        for job in jobs:
            if job.work.inputs is None and source.size > (limit := job.work.limits.disk):
                raise Refusal(413, f"The project exceeds the job's disk limit of {size_text(limit)}. Send less.")
        if (needed_until := self.needed_until(jobs)) > source.kept_until:
            await self._store.expiry.keep(source.blob_keys, needed_until)

    def needed_until(self, jobs: Sequence[Job]) -> float:
        longest = max((MAX_ATTEMPTS + MAX_EVICTIONS + job.retries) * job.work.limits.time for job in jobs)
        blocked = MAX_BLOCKED if any(job.after for job in jobs) else 0
        return time.time() + blocked + self._settings.max_wait + longest

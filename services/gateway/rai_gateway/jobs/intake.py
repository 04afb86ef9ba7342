"""From a request to accepted jobs, for every route that submits."""

import asyncio
import functools
import time
from collections.abc import Sequence
from weakref import WeakValueDictionary

import structlog
from prometheus_client import Counter

from rai_gateway.auth.policy import Action, Caller, allows
from rai_gateway.jobs import volume_mounts
from rai_gateway.jobs.job_request import JobRequest, RunOptions
from rai_gateway.jobs.parents import NO_PARENTS, Parents, parents_named
from rai_gateway.jobs.registry_credentials import login_for
from rai_gateway.jobs.secrets import sealed_secrets_of
from rai_gateway.streaming.watcher import Watcher
from rai_shared.admission import Options, Terms, fleet_objection, settings_for, terms_for, with_staffs_setup
from rai_shared.bus import Bus
from rai_shared.errors import Refusal
from rai_shared.gpu_quota import check_gpu_quota
from rai_shared.http.rate_limits import wait_needed
from rai_shared.job_factory import new_job, noting_publication
from rai_shared.loops import both
from rai_shared.models.features import features_for
from rai_shared.models.images import canonical
from rai_shared.models.jobs import (
    MAX_ATTEMPTS,
    MAX_BLOCKED,
    MAX_EVICTIONS,
    Base,
    Group,
    Job,
    Needs,
    SealedSecrets,
    Work,
)
from rai_shared.models.messages import JobChanged, JobsChanged
from rai_shared.models.sources import USABLE_FOR, Source
from rai_shared.models.users import User
from rai_shared.settings import Settings
from rai_shared.spec import SPEC_NAME, Spec, read_spec
from rai_shared.store import Store
from rai_shared.units import MINUTE, size_text

log = structlog.get_logger()

ACCEPTED = Counter("rai_jobs_accepted", "Jobs that were recorded and answered with 201")
_WRITTEN_AT_ONCE = 500  # so that a large group holds up no other request

_read_spec = functools.lru_cache(64)(read_spec)  # a class submits the same few specs all night


class Intake:
    def __init__(self, settings: Settings, store: Store, bus: Bus, watcher: Watcher, sealing_key: bytes) -> None:
        self._settings, self._store, self._bus, self._watcher = settings, store, bus, watcher
        self._sealing_key = sealing_key
        self._accepting: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def usable_source(self, source_id: str, caller: Caller | None) -> Source:
        source = await self._store.sources.get(id=source_id)
        if not source or not allows(caller, Action.SUBMIT, source) or source.created_at + USABLE_FOR < time.time():
            raise Refusal(404, f"You have no source {source_id}, or it has expired. Upload the project again.")
        return source

    async def draft(
        self, job_id: str, source: Source, request: JobRequest, user: User, *, is_staffs_spec: bool = False
    ) -> Job:
        spec = request.applied_to_spec(await _spec_of(request, source))
        if spec.secrets and (is_staffs_spec or request.is_submission):  # the staff run it again, as their own job
            spec = spec.but(secrets=None, warnings=(*spec.warnings, "a submission gets no secrets"))
        parents = await parents_named(request, user.name, self._store, self._settings)
        work, needs, objections = await self.terms(spec, request, user, parents, is_staffs_spec=is_staffs_spec)
        for objection in objections:
            if not (is_staffs_spec and objection.status == 403):  # staff are not held to a student's ceilings
                raise objection
        return new_job(
            job_id,
            user.name,
            source.id,
            work,
            needs,
            after=parents.awaited,
            team=user.team,
            labels=request.labels,
            spec_name=None if is_staffs_spec else _spec_name(request, source),
            login=login_for(spec, request.credentials, user, self._sealing_key),
            sealed_secrets=await self.secrets_for(work, user),
            max_running=settings_for(user, self._settings).max_running,
            warnings=(
                *spec.warnings,
                *volume_mounts.surprises(spec, work, user),
                *(f"{path} was left out, as it holds someone's keys" for path in source.key_files),
            ),
        )

    async def secrets_for(self, work: Work, user: User) -> SealedSecrets:
        return await sealed_secrets_of(user, work.secrets, self._store, self._sealing_key)

    async def after_last_run(self, job: Job, options: RunOptions) -> Job:
        """Links an incremental job to the last one from its folder. Its executor judges whether that /build fits."""
        if not job.work.incremental or job.work.nodes:
            return job
        job = job.but(work=job.work.but(max_kept=self._settings.max_kept))
        if job.work.base:  # a resumed job may hold what was built otherwise, so no plain run starts from it
            return job
        since = time.time() - self._settings.keep_builds
        last = None if options.clean else await self._store.jobs.last_run_from(options.folder, job.owner, since)
        base = last and Base(job=last.id)
        return job.but(folder=options.folder, work=job.work.but(base=base))

    def turn_of(self, user: User) -> asyncio.Lock:
        """Held from a check of the user's limits until the write, or a burst would pass the check together."""
        return self._accepting.setdefault(user.name, asyncio.Lock())

    async def accept(self, job: Job, user: User) -> Job:
        await check_gpu_quota(self._store, self._settings, user, [job])
        async with self.turn_of(user):
            await self.check_quota(user)
            await volume_mounts.create_missing(self._store, [job])
            return await self.record(job)

    async def record(self, job: Job) -> Job:
        if not await self._store.jobs.add(job):
            return await self._store.jobs.get(job.id) or job  # its twin, with the same key, came first
        await self._bus.tell_scheduler(JobChanged(job=job.id))
        ACCEPTED.inc()
        log.info("job accepted", owner=job.owner, image=job.work.image)
        return job

    async def accept_group(self, group: Group, jobs: Sequence[Job], source: Source, user: User) -> None:
        """A repeated request adds those that the group still lacks."""
        await self.provide(source, jobs)
        async with self.turn_of(user):
            if (present := len(await self._store.jobs.members_of(group))) >= len(jobs):
                return
            if not present:
                await self._check_rate(user)
                await check_gpu_quota(self._store, self._settings, user, jobs)
            await self._add_to_group(group, jobs, user, new=len(jobs) - present)

    async def accept_retries(self, group: Group, jobs: Sequence[Job], user: User) -> None:
        """With today's secrets, since a job that has ended holds none."""
        for needs in {job.needs for job in jobs}:
            if objections := await self.objections_of_the_fleet(needs):
                raise objections[0]
        works = {job.work.secrets: job.work for job in jobs}
        sealed = {names: await self.secrets_for(work, user) for names, work in works.items()}
        jobs = [job.but(sealed_secrets=sealed[job.work.secrets]) for job in jobs]
        async with self.turn_of(user):
            await self._check_rate(user)
            await check_gpu_quota(self._store, self._settings, user, jobs)
            await self._add_to_group(group, jobs, user, new=len(jobs))

    async def _add_to_group(self, group: Group, jobs: Sequence[Job], user: User, new: int) -> None:
        await self._check_waiting(user, group.number, new)
        await volume_mounts.create_missing(self._store, jobs)
        for start in range(0, len(jobs), _WRITTEN_AT_ONCE):
            await self._store.jobs.add_many(batch := jobs[start : start + _WRITTEN_AT_ONCE])
            await self._bus.tell_scheduler(JobsChanged(jobs=tuple(job.id for job in batch)))
        ACCEPTED.inc(new)
        log.info("group accepted", owner=user.name, group=group.number, jobs=len(jobs))

    async def terms(
        self, spec: Spec, options: Options, user: User, parents: Parents = NO_PARENTS, *, is_staffs_spec: bool = False
    ) -> Terms:
        # In the staff's spec a name means the shared image, whatever the student has built under it.
        built_on = None if is_staffs_spec else await self._host_of_own_image(spec, user)
        work, needs, objections = terms_for(spec, options, user, self._settings, built_on)
        if isinstance(options, JobRequest):
            work = options.applied_to_work(work, self._settings)
        if is_staffs_spec:
            work = with_staffs_setup(work)
        work = await noting_publication(parents.applied_to(work), self._store)
        work, unmountable = await volume_mounts.with_owners(work, user, self._store, self._settings)
        needs = needs.but(features=features_for(work))
        return Terms(work, needs, [*objections, *unmountable, *await self.objections_of_the_fleet(needs)])

    async def objections_of_the_fleet(self, needs: Needs) -> list[Refusal]:
        snapshot = self._watcher.snapshot
        if not snapshot.executors or fleet_objection(needs, snapshot, self._settings):
            snapshot = await self._watcher.read_snapshot()  # ours may be a second old
        return list(filter(None, [fleet_objection(needs, snapshot, self._settings)]))

    async def _host_of_own_image(self, spec: Spec, user: User) -> str | None:
        """None also if that machine has left, so that a copy that was pushed or published serves instead."""
        if (
            spec.builds_image
            or not spec.image
            or not (job := await self._store.jobs.last_build(user.name, canonical(spec.image)))
        ):
            return None
        rows = (await self._watcher.read_snapshot()).executors
        builder = job.placements[0].executor
        return next((row.machine.host for row in rows if row.name == builder and row.status != "gone"), None)

    async def check_quota(self, user: User) -> None:
        await both(self._check_rate(user), self._check_waiting(user))

    async def _check_rate(self, user: User) -> None:
        most, now = settings_for(user, self._settings).max_rate, time.time()
        if wait := wait_needed(await self._store.jobs.submission_times(user.name, since=now - MINUTE), most, now):
            raise Refusal(429, f"You may submit {most} jobs a minute. Wait {wait}s.", retry_after=wait)

    async def _check_waiting(self, user: User, group: int | None = None, added_to_it: int = 0) -> None:
        allowed, waiting = settings_for(user, self._settings), await self._store.jobs.count_waiting(user.name)
        groups = {number: count for number, count in waiting.items() if number}
        if waiting.get(None, 0) + len(groups.keys() - {group}) >= allowed.max_waiting:
            detail = f"You have {sum(waiting.values())} jobs waiting, which is the limit."
        elif sum(groups.values()) + added_to_it > (most := 3 * allowed.max_group):
            detail = f"Your groups have {sum(groups.values()):,} jobs waiting, and may have {most:,}."
        else:
            return
        raise Refusal(429, f"{detail} Cancel some, or wait for them.", retry_after=10)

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


async def read(name: str, content: bytes, *, needs_commands: bool = True) -> Spec:
    # The largest spec takes a good part of a second.
    return await asyncio.to_thread(_read_spec, name, content, needs_commands=needs_commands)


async def _spec_of(request: JobRequest, source: Source) -> Spec:
    needs_commands = request.runs_the_specs_commands
    if request.spec is not None:
        return await read(request.spec_name, request.spec.encode(), needs_commands=needs_commands)
    return await read(*_spec_in(source), needs_commands=needs_commands) if source.specs or needs_commands else Spec()


def _spec_name(request: JobRequest, source: Source) -> str | None:
    return request.spec_name if request.spec is not None else next((name for name, _ in source.specs), None)


def _spec_in(source: Source) -> tuple[str, bytes]:
    if not source.specs:
        hint = "Pack the folder's contents and not the folder, as `tar -C FOLDER -cz .` does."
        raise Refusal(422, f"There is no {SPEC_NAME} at the top of the upload. {hint}")
    if len(source.specs) > 1:
        raise Refusal(422, f"The project has both {source.specs[0][0]} and {source.specs[1][0]}. Remove one.")
    return source.specs[0]

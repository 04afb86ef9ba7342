"""From a request and its spec to a job, within what its submitter and the fleet allow. Nothing is stored here."""

import asyncio
import functools
import time
from collections.abc import Sequence

from rai_gateway.auth.policy import Action, Caller, allows
from rai_gateway.jobs import volume_mounts
from rai_gateway.jobs.job_request import JobRequest, RunOptions
from rai_gateway.jobs.parents import NO_PARENTS, Parents, parents_named
from rai_gateway.jobs.registry_credentials import login_for
from rai_gateway.jobs.secrets import sealed_secrets_of
from rai_gateway.streaming.watcher import Watcher
from rai_shared.admission import (
    Options,
    Terms,
    fleet_objection,
    queue_objection,
    settings_for,
    terms_for,
    with_staffs_setup,
)
from rai_shared.errors import Refusal
from rai_shared.job_factory import new_job, noting_publication
from rai_shared.models.courses import Course, Participant
from rai_shared.models.features import features_for
from rai_shared.models.images import canonical
from rai_shared.models.jobs import Base, Job, Needs, SealedSecrets, Work
from rai_shared.models.sources import USABLE_FOR, Source
from rai_shared.models.users import User
from rai_shared.settings import Settings
from rai_shared.spec import SPEC_NAME, Spec, read_spec
from rai_shared.store import Store
from rai_shared.units import KIB

_read_spec = functools.lru_cache(64)(read_spec)  # a class submits the same few specs all night
_SMALL_SPEC = 2 * KIB  # not worth a thread, while the largest takes a good part of a second


class Drafter:
    def __init__(self, settings: Settings, store: Store, watcher: Watcher, sealing_key: bytes) -> None:
        self._settings, self._store, self._watcher, self._sealing_key = settings, store, watcher, sealing_key

    async def usable_source(self, source_id: str, caller: Caller | None) -> Source:
        source = await self._store.sources.get(id=source_id)
        if not source or not allows(caller, Action.SUBMIT, source) or source.created_at + USABLE_FOR < time.time():
            raise Refusal(404, f"You have no source {source_id}, or it has expired. Upload the project again.")
        return source

    async def draft(
        self, job_id: str, source: Source, request: JobRequest, submitter: Participant, *, is_staffs_spec: bool = False
    ) -> Job:
        spec = request.applied_to_spec(await _spec_of(request, source))
        if spec.secrets and (is_staffs_spec or request.is_submission):  # the staff run it again, as their own job
            spec = spec.but(secrets=None, warnings=(*spec.warnings, "a submission gets no secrets"))
        parents = await parents_named(request, submitter.name, self._store, self._settings)
        work, needs, objections = await self.terms(spec, request, submitter, parents, is_staffs_spec=is_staffs_spec)
        for objection in objections:
            if not (is_staffs_spec and objection.status == 403):  # only the course's ceilings limit the staff
                raise objection
        return new_job(
            job_id,
            submitter.name,
            source.id,
            work,
            needs,
            after=parents.awaited,
            course=submitter.course.name,
            team=submitter.team,
            labels=request.labels,
            spec_name=None if is_staffs_spec else _spec_name(request, source),
            login=login_for(spec, request.credentials, submitter.user, self._sealing_key),
            sealed_secrets=await self.secrets_for(work, submitter.user),
            max_running=settings_for(submitter, self._settings).max_running,
            warnings=(
                *spec.warnings,
                *volume_mounts.surprises(spec, work, submitter.user),
                *(f"{path} was left out, as it holds someone's keys" for path in source.key_files),
            ),
        )

    async def secrets_for(self, work: Work, user: User) -> SealedSecrets:
        return await sealed_secrets_of(user, work.secrets, self._store, self._sealing_key)

    async def readied_again(self, jobs: Sequence[Job], submitter: Participant) -> list[Job]:
        """Of jobs that are made from ended ones: checked against today's fleet, and with today's secrets."""
        for needs in {job.needs for job in jobs}:
            if objections := await self._objections_of_the_fleet(needs, submitter.course):
                raise objections[0]
        works = {job.work.secrets: job.work for job in jobs}
        sealed = {names: await self.secrets_for(work, submitter.user) for names, work in works.items()}
        return [job.but(sealed_secrets=sealed[job.work.secrets]) for job in jobs]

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

    async def terms(
        self,
        spec: Spec,
        options: Options,
        submitter: Participant,
        parents: Parents = NO_PARENTS,
        *,
        is_staffs_spec: bool = False,
    ) -> Terms:
        # In the staff's spec a name means the shared image, whatever the student has built under it.
        built_on = None if is_staffs_spec else await self._host_of_own_image(spec, submitter)
        work, needs, objections = terms_for(spec, options, submitter, self._settings, built_on)
        if isinstance(options, JobRequest):
            work = options.applied_to_work(work, self._settings)
        if is_staffs_spec:
            work = with_staffs_setup(work)
        work = await noting_publication(parents.applied_to(work), self._store)
        work, unmountable = await volume_mounts.with_owners(work, submitter.user, self._store, self._settings)
        needs = needs.but(features=features_for(work))
        return Terms(
            work, needs, [*objections, *unmountable, *await self._objections_of_the_fleet(needs, submitter.course)]
        )

    async def _objections_of_the_fleet(self, needs: Needs, course: Course) -> list[Refusal]:
        snapshot = self._watcher.snapshot
        if not snapshot.executors or fleet_objection(needs, snapshot, self._settings):
            snapshot = await self._watcher.read_snapshot()  # ours may be a second old
        closed = queue_objection(needs, course, await self._store.courses.find()) if needs.queue else None
        return list(filter(None, [closed, fleet_objection(needs, snapshot, self._settings)]))

    async def _host_of_own_image(self, spec: Spec, submitter: Participant) -> str | None:
        """None also if that machine has left, so that a copy that was pushed or published serves instead."""
        if (
            spec.builds_image
            or not spec.image
            or not (job := await self._store.jobs.last_build(submitter.name, canonical(spec.image)))
        ):
            return None
        rows = (await self._watcher.read_snapshot()).executors
        builder = job.placements[0].executor
        return next((row.machine.host for row in rows if row.name == builder and row.status != "gone"), None)


async def read(name: str, content: bytes, *, needs_commands: bool = True) -> Spec:
    reading = functools.partial(_read_spec, name, content, needs_commands=needs_commands)
    return reading() if len(content) <= _SMALL_SPEC else await asyncio.to_thread(reading)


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

"""From a request that names an assignment to a job and a receipt."""

import asyncio
import contextlib
import time
from weakref import WeakValueDictionary

from rai_course.assignments.ceilings import check_ceilings
from rai_course.lookup import assignment_named
from rai_course.stamps import why_void, withdraw
from rai_course.submissions import HandIn
from rai_gateway.archiver_client import ArchiverClient
from rai_gateway.jobs.drafting import Drafter
from rai_gateway.jobs.intake import Intake
from rai_gateway.jobs.job_request import JobRequest, SingleJobRequest, extras_of
from rai_shared.errors import Refusal
from rai_shared.job_factory import job_id_from
from rai_shared.models.assignments import Assignment
from rai_shared.models.courses import Participant
from rai_shared.models.jobs import Job
from rai_shared.models.sources import Examination, Source
from rai_shared.settings import Settings
from rai_shared.store import Store


class SubmissionIntake:
    def __init__(
        self, settings: Settings, store: Store, drafter: Drafter, intake: Intake, archiver: ArchiverClient
    ) -> None:
        self._settings, self._store, self._archiver = settings, store, archiver
        self._drafter, self._intake = drafter, intake
        self._tries: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # by user

    async def accept(
        self,
        job_id: str,
        assignment: Assignment,
        source: Source,
        asked: SingleJobRequest,
        submitter: Participant,
        received_at: float,
    ) -> Job:
        """Its time is that of its stamp, or else `received_at`."""
        # A client that sends no stamp does not know that it may have to wait, and would give up.
        turn = self._intake.pacer.turn if asked.stamp else contextlib.nullcontext
        async with self._tries.setdefault(submitter.name, asyncio.Lock()):
            try:
                async with turn():
                    return await self._accept(job_id, assignment, source, asked, submitter, received_at)
            except Refusal:  # a slow first try with the same key may have been in time, or have taken the last place
                if not (twin := await self._store.jobs.get(job_id)):
                    raise
                await self.complete(twin, assignment.name, submitter)
                return twin

    async def _accept(
        self,
        job_id: str,
        assignment: Assignment,
        source: Source,
        asked: SingleJobRequest,
        submitter: Participant,
        received_at: float,
    ) -> Job:
        if asked.after or asked.inputs or asked.resume:
            raise Refusal(422, "A submission runs at once, on its own files. Leave out --after, --input and --resume.")
        settings, store, now = self._settings, self._store, time.time()
        if assignment.under_ceilings:  # which may have been lowered since it was published
            check_ceilings(assignment, submitter.course, settings)
        found = await self._archiver.examine(source.id, assignment.require)
        hand_in = HandIn(store, settings, assignment, submitter, received_at)
        notes: tuple[str, ...] = ()
        if stamp := await hand_in.unused_stamp(asked.stamp):
            hand_in = hand_in._replace(stamp_id=stamp.id)
            extras = None if assignment.spec else extras_of(asked)
            if why := why_void(stamp, (found.exact_digest, source.digest_with_key_files), extras, received_at):
                notes = (f"its time is that of its last byte, since {why}",)
            else:
                hand_in = hand_in._replace(at=stamp.at)
        else:
            await hand_in.check()  # to spare the work below; it is checked again
        job = await self._drafted(job_id, assignment, source, found, asked, submitter)
        job = job.but(assignment=assignment.name, submitted_at=hand_in.at, warnings=(*job.warnings, *notes))
        await store.expiry.keep(source.blob_keys, now + settings.keep_submissions)
        await self._intake.provide(source, [job])
        members = await hand_in.members()
        async with self._intake.quotas.turn_of(submitter):
            if twin := await store.jobs.get(job_id):  # it has the same key, and came first
                await self.complete(twin, assignment.name, submitter)
                return twin
            lateness = await hand_in.claim(members)
            if lateness.share or lateness.free_days:
                job = job.but(warnings=(*job.warnings, f"this is {lateness.text}"))
            job = await self._intake.record(job)
            await hand_in.record(job, found.digest, members, lateness)
            if stamp and stamp.at != hand_in.at:  # only now, or a refused request would be rid of it for nothing
                await withdraw(store, stamp)
        return job

    async def complete(self, job: Job, name: str, submitter: Participant) -> None:
        """For a repeated request, whose first try may have broken off between the two writes."""
        if not await self._store.submissions.get(id=job.id):
            digest = (await self._archiver.examine(job.source)).digest
            assignment = await assignment_named(self._store, job.course, name)
            hand_in = HandIn(self._store, self._settings, assignment, submitter, job.submitted_at)
            lateness, _ = await hand_in.lateness(members := await hand_in.members())
            await hand_in.record(job, digest, members, lateness)

    async def build_solution(self, assignment: Assignment, source: Source, staff: Participant) -> Job:
        """As a submission would be built, but by a plain job. Asking again gives the same one."""
        job_id = job_id_from(staff.user.identity, f"solution {source.id} {assignment.require} {assignment.spec}")
        if job := await self._store.jobs.get(job_id):
            return job
        found = await self._archiver.examine(source.id, assignment.require)
        job = await self._drafted(job_id, assignment, source, found, JobRequest(source=source.id), staff)
        await self._intake.provide(source, [job])
        return await self._intake.accept(job, staff)

    async def _drafted(
        self,
        job_id: str,
        assignment: Assignment,
        source: Source,
        found: Examination,
        asked: JobRequest,
        submitter: Participant,
    ) -> Job:
        if found.missing:
            detail = "Add that to the project. An empty folder or a link that leads out of it does not count."
            raise Refusal(422, f"{assignment.name} needs {', '.join(found.missing)}. {detail}")
        if assignment.spec:
            if asked.environment:  # PATH or LD_PRELOAD would change what the staff's commands do
                raise Refusal(422, f"{assignment.name} runs with the staff's variables alone. Leave out -e.")
            asked = JobRequest(source=source.id, spec=assignment.spec, terminal=asked.terminal, **dict(asked.labels))
        job = await self._drafter.draft(job_id, source, asked, submitter, is_staffs_spec=bool(assignment.spec))
        if job.work.volumes:  # it could not be run again as it was
            raise Refusal(422, "A submission runs on its own files alone. Take `volumes` out of the spec.")
        empty = [f"{path} is empty; if it should not be, fill it and submit again" for path in found.empty]
        return job.but(warnings=(*job.warnings, *empty))

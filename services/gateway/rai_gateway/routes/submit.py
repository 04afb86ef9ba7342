"""The way to a job: check a spec, upload a source, submit."""

import math
import re

import structlog
from pydantic import Field

from rai_gateway.api import responses
from rai_gateway.api.presenter import Presenter
from rai_gateway.api.route import Call, route
from rai_gateway.archiver_client import ArchiverClient
from rai_gateway.auth.courses import assignment_for, candidates_for, participant_for
from rai_gateway.auth.policy import Action
from rai_gateway.jobs.drafting import Drafter, read
from rai_gateway.jobs.intake import Intake
from rai_gateway.jobs.job_request import Origin, ReopeningRequest, SingleJobRequest, SubmitOptions
from rai_gateway.jobs.lookup import job_named, submitter_of
from rai_gateway.jobs.reopening import shell_in_place_of
from rai_gateway.jobs.submissions import SubmissionIntake
from rai_gateway.jobs.volume_mounts import surprises
from rai_shared.admission import Options, Terms, advice_on
from rai_shared.courses import likeliest
from rai_shared.errors import Refusal
from rai_shared.http.parameters import json_of, query_of
from rai_shared.http.rate_limits import RateLimit
from rai_shared.http.server import body_blocks, whole_body
from rai_shared.job_factory import job_id_from
from rai_shared.models.assignments import Assignment
from rai_shared.models.courses import Participant
from rai_shared.models.jobs import Job
from rai_shared.models.sources import Digests, Source, manifest_key, most_digest_bytes, pack_key
from rai_shared.settings import Settings
from rai_shared.spec import MAX_SPEC_SIZE, Spec
from rai_shared.store import Store
from rai_shared.units import MIB

_ARCHIVE = {"application/octet-stream": "A tar, tar.gz or zip of the folder's contents."}
_REOPENING = {"application/json": ReopeningRequest}
# A header, since the gateway of an earlier release would refuse it in the query.
_BEFORE = {"RAI-Before": "A `job` or a `command` follows. Both need the secrets, and a command needs no `commands`."}
_IDEMPOTENCY = {"Idempotency-Key": "A second request with the same key is answered with the first one's job."}


class CheckOptions(Options):
    strict: bool = Field(False, description="Refuse what a submission would refuse.")


class SubmitRoutes:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        drafter: Drafter,
        intake: Intake,
        archiver: ArchiverClient,
        show: Presenter,
    ) -> None:
        self._settings, self._store, self._archiver, self._show = settings, store, archiver, show
        self._drafter, self._intake = drafter, intake
        self._submissions = SubmissionIntake(settings, store, drafter, intake, archiver)
        self._uploads = RateLimit(settings, store, "upload")
        self._questions = RateLimit(settings, store, "ask which files are missing")

    @route(
        "POST",
        "/v1/jobs",
        Action.SUBMIT,
        status=201,
        takes_course=True,
        query=SubmitOptions,
        headers=_IDEMPOTENCY,
        accepts={"application/json": SingleJobRequest, **_ARCHIVE},
    )
    async def submit(self, call: Call) -> responses.Job:
        """Submit a job.

        The body is JSON that names a source, or an archive of the project with its spec at the top.
        The query parameters apply to an archive, and `project`, `commit` and `folder` to both.
        A job that is answered with 201 is never lost.
        """
        job_id, job = await self._id_and_earlier_job(call)
        if not job:
            job = await self._new_job(call, job_id)
        elif job.assignment:
            await self._submissions.complete(job, job.assignment, await submitter_of(self._store, call, job))
        call.headers["Location"] = f"jobs/{job.id}"
        return self._show.job(job, call)

    @route("POST", "/v1/jobs/{job}/shell", Action.ENTER, status=201, headers=_IDEMPOTENCY, accepts=_REOPENING)
    async def reopen(self, call: Call) -> responses.Job:
        """Submit a shell with the image, the resources, the /src and the /build of your ended job."""
        call.require(Action.ENTER, ended := await job_named(self._store, call, call["job"]))
        job_id, job = await self._id_and_earlier_job(call)
        if not job:
            asked, submitter = (
                await json_of(call.request, ReopeningRequest),
                await submitter_of(self._store, call, ended),
            )
            shell = shell_in_place_of(ended, job_id, asked, submitter, self._settings)
            [draft] = await self._drafter.readied_again([shell], submitter)
            await self._archiver.keep_source(draft.source, self._intake.needed_until([draft]))
            job = await self._intake.accept(draft, submitter)
        return self._show.job(job, call)

    @route(
        "POST",
        "/v1/check",
        Action.SUBMIT,
        takes_course=True,
        headers=_BEFORE,
        accepts={"text/plain": "A spec, such as `commands: {build: [make]}`."},
    )
    async def check(self, call: Call, query: CheckOptions) -> responses.CheckedSpec:
        """Read a spec without running it.

        What this user or this fleet cannot have is a warning, unless `strict` is set.
        """
        before = call.request.headers.get("RAI-Before")
        text = await whole_body(call.request, MAX_SPEC_SIZE, query.spec_name)
        spec = await read(query.spec_name, text, needs_commands=before != "command")
        submitter, terms = await self._terms(call, spec, query, in_any_course=query.strict and not before)
        if query.strict and terms.objections:
            raise terms.objections[0]
        warnings = [*spec.warnings, *map(str, terms.objections), *(() if query.strict else advice_on(spec))]
        warnings += surprises(spec, terms.work, call.user)
        if before:
            await self._drafter.secrets_for(terms.work, call.user)
        elif not query.strict:  # which precedes a submission too, and that needs none
            try:
                await self._drafter.secrets_for(terms.work, call.user)
            except Refusal as lack:
                warnings.append(str(lack))
        return responses.CheckedSpec(spec=spec.as_document(), warnings=warnings, limits=self._show.limits(submitter))

    @route("POST", "/v1/sources", Action.SUBMIT, status=201, accepts=_ARCHIVE)
    async def add_source(self, call: Call) -> responses.Source:
        """Upload a tree, which your jobs can name for a day."""
        return responses.Source(**dict(await self._upload(call)))

    @route("POST", "/v1/sources/missing", Action.SUBMIT, accepts={"application/json": Digests})
    async def missing(self, call: Call) -> responses.MissingFiles:
        """Which files an upload must bring.

        The others are in your recent uploads. In a tar for `/v1/sources`, one member with the pax header `RAI.held`
        may list them, a JSON line `[path, mode, mtime, digest]` for each. If one has expired meanwhile, that upload is
        answered with 409.
        """
        await self._questions.use(call.user)
        blocks = body_blocks(call.request, most_digest_bytes(self._settings.max_files), "The list of digests")
        return responses.MissingFiles.model_validate_json(await self._archiver.missing(call.user.name, blocks))

    async def _terms(
        self, call: Call, spec: Spec, query: CheckOptions, *, in_any_course: bool
    ) -> tuple[Participant, Terms]:
        """A released client's strict check does not say for which assignment it is, so any course may pass it."""
        candidates = await candidates_for(self._store, call) if in_any_course else []
        if len(candidates) < 2:
            candidates = [await participant_for(self._store, call, Action.SUBMIT)]
        likely = likeliest(candidates)
        ordered = sorted(candidates, key=lambda each: each not in likely)
        offers = [(each, await self._drafter.terms(spec, query, each)) for each in ordered]
        return min(offers, key=lambda offer: bool(offer[1].objections))

    async def _id_and_earlier_job(self, call: Call) -> tuple[str, Job | None]:
        key = call.request.headers.get("Idempotency-Key")
        if key and not re.fullmatch(r"[ -~]{1,255}", key):
            raise Refusal(400, "An Idempotency-Key has at most 255 printable ASCII characters. Use a UUID.")
        job_id = job_id_from(call.user.identity, key)
        structlog.contextvars.bind_contextvars(job=job_id)
        return job_id, await self._store.jobs.get(job_id) if key else None

    async def _new_job(self, call: Call, job_id: str) -> Job:
        request = call.request
        if request.content_type == "application/json":
            asked = (await json_of(request, SingleJobRequest)).sent_from(query_of(request, Origin))
            submitter, assignment = await self._submitter_and_assignment(call, asked)
            source = await self._drafter.usable_source(asked.source, call.caller)
            received_at = call.received_at - source.delay_of_request(call.received_at)
        else:
            submitter, assignment = await self._submitter_and_assignment(
                call, options := query_of(request, SubmitOptions)
            )
            if (request.content_length or math.inf) > MIB and not assignment:
                await self._intake.quotas.check_one_more(submitter)  # before the upload, to spare it
            source = await self._upload(call)
            asked, received_at = SingleJobRequest(source=source.id, **dict(options)), call.received_at
        if assignment:
            return await self._submissions.accept(job_id, assignment, source, asked, submitter, received_at)
        job = await self._drafter.draft(job_id, source, asked, submitter)
        await self._intake.provide(source, [job])
        return await self._intake.accept(await self._drafter.after_last_run(job, asked), submitter)

    async def _submitter_and_assignment(
        self, call: Call, options: SubmitOptions
    ) -> tuple[Participant, Assignment | None]:
        if options.assignment:
            return await assignment_for(self._store, call, options.assignment, Action.SUBMIT)
        return await participant_for(self._store, call, Action.SUBMIT), None

    async def _upload(self, call: Call) -> Source:
        if call.request.content_type.startswith("multipart/"):
            raise Refusal(415, "Send the archive itself as the body, as `curl --data-binary @FILE` does.")
        await self._uploads.use(call.user)
        blocks = body_blocks(call.request, self._settings.max_upload, "The upload")
        source = await self._archiver.add_source(call.user.name, blocks)
        # An upload can outlast the removal of its user, which would then never find it.
        user = await self._store.users.get(name=call.user.name)
        if not user or user.disabled or user.identity != call.user.identity:
            await self._store.sources.delete(id=source.id)
            await self._store.expiry.end([manifest_key(source.id), pack_key(source.id)])
            raise Refusal(401, f"The user {call.user.name} was disabled or removed meanwhile. Ask the operator.")
        return source

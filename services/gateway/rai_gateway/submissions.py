"""The routes that take things in: sources, specs to check, and jobs."""

import asyncio
import base64
import functools
import hashlib
import math
import re
import secrets
import time
from weakref import WeakValueDictionary

import structlog
from aiohttp import web
from prometheus_client import Counter
from pydantic import BaseModel, Field

from rai_gateway import views
from rai_gateway.admission import Options, Terms, fleet_objection, settings_for, terms_for
from rai_gateway.archive import Archive
from rai_gateway.logins import MAX_PASSWORD, Credentials, login_for
from rai_gateway.rates import RateWindow, wait_needed
from rai_gateway.watching import Watcher
from rai_shared.bus import Bus
from rai_shared.errors import Refusal
from rai_shared.images import canonical
from rai_shared.jobs import MAX_ATTEMPTS, Job
from rai_shared.links import Signer
from rai_shared.messages import JobChanged
from rai_shared.parameters import json_of, query_of
from rai_shared.sealing import seal_for_user
from rai_shared.settings import Settings
from rai_shared.sources import USABLE_FOR, Source, most_digest_bytes
from rai_shared.spec import MAX_SPEC_SIZE, SPEC_NAME, Spec, read_spec
from rai_shared.store import Store
from rai_shared.units import MIB, MINUTE, size_text
from rai_shared.users import User
from rai_shared.web import body_blocks, whole_body

log = structlog.get_logger()

_read_spec = functools.lru_cache(64)(read_spec)  # a class submits the same few specs all night

ACCEPTED = Counter("rai_jobs_accepted", "Jobs that were recorded and answered with 201")


class JobRequest(Options):
    source: str = Field(pattern="^[0-9a-f]{32}$")
    spec: str | None = None  # the text of a spec, in place of the source's own
    credentials: Credentials = Credentials()


class SealRequest(BaseModel):
    text: str = Field(min_length=1, max_length=MAX_PASSWORD)


class CheckRequest(Options):
    strict: bool = False  # refuse what a submission would refuse


class Submissions:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        bus: Bus,
        signer: Signer,
        archive: Archive,
        watcher: Watcher,
        show: views.Views,
    ) -> None:
        self._settings, self._store, self._bus = settings, store, bus
        self._archive, self._watcher, self._show = archive, watcher, show
        self._sealing_key = signer.sealing_key
        self._uploads = RateWindow()
        self._accepting: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def check(self, request: web.Request, user: User) -> web.Response:
        options = query_of(request, CheckRequest)
        spec = await _read(options.spec_name, await whole_body(request, MAX_SPEC_SIZE, options.spec_name))
        terms = await self._terms(spec, options, user)
        if options.strict and terms.objections:
            raise terms.objections[0]
        return web.json_response(
            {
                "spec": spec.as_document(),
                "warnings": [*spec.warnings, *map(str, terms.objections)],
                "limits": views.limits(settings_for(user, self._settings)),
            }
        )

    async def seal(self, request: web.Request, user: User) -> web.Response:
        text = (await json_of(request, SealRequest)).text
        return web.json_response({"sealed": seal_for_user(self._sealing_key, user.name, text)})

    async def add_source(self, request: web.Request, user: User) -> web.Response:
        source = await self._upload(request, user)
        return web.json_response({"id": source.id, "files": source.files, "size": source.size}, status=201)

    async def missing(self, request: web.Request, user: User) -> web.Response:
        self._count_upload(user, "ask which files are missing")
        blocks = body_blocks(request, most_digest_bytes(self._settings.max_files), "The list of digests")
        return web.json_response(body=await self._archive.missing(user.name, blocks))

    async def submit(self, request: web.Request, user: User) -> web.Response:
        key = request.headers.get("Idempotency-Key")
        job_id = _job_id(user, key)
        structlog.contextvars.bind_contextvars(job=job_id)
        job = (key and await self._store.job(job_id)) or await self._accept(
            await self._draft(job_id, request, user), user
        )
        return web.json_response(self._show.job(job, request), status=201, headers={"Location": f"jobs/{job.id}"})

    async def _draft(self, job_id: str, request: web.Request, user: User) -> Job:
        options: Options
        credentials = Credentials()
        if request.content_type == "application/json":
            options = await json_of(request, JobRequest)
            source, text = await self._own_source(options.source, user), options.spec
            credentials = options.credentials
        else:
            options = query_of(request, Options)
            if (request.content_length or math.inf) > MIB:
                await self._check_quota(user)  # before the upload, to spare it
            source, text = await self._upload(request, user), None
        spec = await (_read(*_spec_in(source)) if text is None else _read(options.spec_name, text.encode()))
        work, needs, objections = await self._terms(spec, options, user)
        if objections:
            raise objections[0]
        if source.size > work.limits.disk:
            raise Refusal(413, f"The project exceeds the job's disk limit of {size_text(work.limits.disk)}. Send less.")
        needed_until = time.time() + self._settings.max_wait + MAX_ATTEMPTS * work.limits.time
        if needed_until > source.kept_until:
            await self._store.keep_blobs(source.blob_keys, needed_until)
        return Job(
            id=job_id,
            owner=user.name,
            team=user.team,
            source=source.id,
            work=work,
            needs=needs,
            login=login_for(spec, credentials, user.name, self._sealing_key),
            max_running=settings_for(user, self._settings).max_running,
            warnings=spec.warnings,
            submitted_at=time.time(),
        )

    async def _accept(self, job: Job, user: User) -> Job:
        async with self._accepting.setdefault(user.name, asyncio.Lock()):  # or a burst would pass the count together
            await self._check_quota(user)
            if not await self._store.add_job(job):
                return await self._store.job(job.id) or job  # its twin, with the same key, came first
        await self._bus.tell_scheduler(JobChanged(job=job.id))
        ACCEPTED.inc()
        log.info("job accepted", owner=user.name, image=job.work.image)
        return job

    async def _terms(self, spec: Spec, options: Options, user: User) -> Terms:
        terms = terms_for(spec, options, user, self._settings, await self._host_of_own_image(spec, user))
        board = self._watcher.board
        if not board.executors or fleet_objection(terms.needs, board, self._settings):
            board = await self._watcher.read_board()  # ours may be a second old
        if objection := fleet_objection(terms.needs, board, self._settings):
            terms.objections.append(objection)
        return terms

    async def _host_of_own_image(self, spec: Spec, user: User) -> str | None:
        """None also if that machine has left, so that a copy that was pushed or published serves instead."""
        if (
            spec.builds_image
            or not spec.image
            or not (job := await self._store.last_build(user.name, canonical(spec.image)))
        ):
            return None
        rows = (await self._watcher.read_board()).executors
        builder = job.placements[0].executor
        return next((row.machine.host for row in rows if row.name == builder and row.status != "gone"), None)

    async def _check_quota(self, user: User) -> None:
        allowed, now = settings_for(user, self._settings), time.time()
        times, waiting = await asyncio.gather(
            self._store.submission_times(user.name, since=now - MINUTE), self._store.count_waiting(user.name)
        )
        if wait := wait_needed(times, allowed.max_rate, now):
            raise Refusal(429, f"You may submit {allowed.max_rate} jobs a minute. Wait {wait}s.", retry_after=wait)
        if waiting >= allowed.max_waiting:
            detail = f"You have {waiting} jobs waiting, which is the limit. Cancel some, or wait for them."
            raise Refusal(429, detail, retry_after=10)

    async def _upload(self, request: web.Request, user: User) -> Source:
        if request.content_type.startswith("multipart/"):
            raise Refusal(415, "Send the archive itself as the body, as `curl --data-binary @FILE` does.")
        self._count_upload(user, "upload")
        return await self._archive.add_source(user.name, body_blocks(request, self._settings.max_upload, "The upload"))

    def _count_upload(self, user: User, what: str) -> None:
        limit = 2 * settings_for(user, self._settings).max_rate  # some uploads lead to no job
        if wait := self._uploads.count(f"{user.name} {what}", limit):
            raise Refusal(429, f"You may {what} {limit} times a minute. Wait {wait}s.", retry_after=wait)

    async def _own_source(self, source_id: str, user: User) -> Source:
        source = await self._store.source(source_id)
        if not source or source.owner != user.name or source.created_at + USABLE_FOR < time.time():
            raise Refusal(404, f"You have no source {source_id}, or it has expired. Upload the project again.")
        return source


async def _read(name: str, content: bytes) -> Spec:
    return await asyncio.to_thread(_read_spec, name, content)  # the largest spec takes a good part of a second


def _spec_in(source: Source) -> tuple[str, bytes]:
    if not source.specs:
        hint = "Pack the folder's contents and not the folder, as `tar -C FOLDER -cz .` does."
        raise Refusal(422, f"There is no {SPEC_NAME} at the top of the upload. {hint}")
    if len(source.specs) > 1:
        raise Refusal(422, f"The project has both {source.specs[0][0]} and {source.specs[1][0]}. Remove one.")
    return source.specs[0]


def _job_id(user: User, idempotency_key: str | None) -> str:
    """A repeated key gives the same id, so the store's uniqueness is all that idempotency needs."""
    if idempotency_key and not re.fullmatch(r"[ -~]{1,255}", idempotency_key):
        raise Refusal(400, "An Idempotency-Key has at most 255 printable ASCII characters. Use a UUID.")
    seed = f"{user.name} {idempotency_key or secrets.token_hex(16)}"
    return base64.b32encode(hashlib.sha256(seed.encode()).digest())[:14].decode().lower()

"""Jobs that exist: their state, output, files and cancel."""

import contextlib
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from functools import partial
from typing import Literal

import structlog
from aiohttp import web
from pydantic import BaseModel, Field

from rai_gateway.api import responses
from rai_gateway.api.presenter import Presenter
from rai_gateway.api.route import Call, route
from rai_gateway.archiver_client import ArchiverClient, Listing
from rai_gateway.auth.policy import Action
from rai_gateway.jobs.lookup import job_named
from rai_gateway.streaming.formats import STREAM_HEADERS, as_plain_output, as_server_sent
from rai_gateway.streaming.job_events import Cursor, Event, JobEvents
from rai_gateway.streaming.watcher import Watcher
from rai_shared.bus import Bus
from rai_shared.errors import Refusal
from rai_shared.http.server import stream
from rai_shared.models.jobs import State
from rai_shared.models.messages import JobChanged
from rai_shared.store import Store
from rai_shared.units import HOUR

log = structlog.get_logger()

_A_STATE = f"({'|'.join(State)})"


class Page(BaseModel):
    limit: int = Field(50, ge=1, le=500)
    before: str | None = Field(None, description="The `next` of the previous page.")
    after: str | None = Field(None, description="Only jobs that are newer than this one.")
    order: Literal["newest", "oldest"] = Field("newest", description="Which come first.")
    state: str | None = Field(
        None, pattern=f"^{_A_STATE}(,{_A_STATE}){{0,7}}$", description="Only jobs in these states, joined by commas."
    )


class Wait(BaseModel):
    wait: float = Field(
        0, ge=0, allow_inf_nan=False, description="Hold the answer until the job has ended; an hour at most."
    )


class LogQuery(BaseModel):
    follow: bool = Field(False, description="Stream until the job ends.")


class EventsQuery(BaseModel):
    follow: bool = Field(True, description="False ends with what there is now.")
    detail: bool = Field(False, description="Adds the `job` event, and `at` to a running job's `step`.")


class JobRoutes:
    def __init__(self, store: Store, bus: Bus, archiver: ArchiverClient, watcher: Watcher, show: Presenter) -> None:
        self._store, self._bus, self._archiver, self._watcher, self._show = store, bus, archiver, watcher, show
        self._events = JobEvents(store, archiver, watcher)

    @route("GET", "/v1/jobs", Action.READ)
    async def history(self, call: Call, query: Page) -> responses.Jobs:
        """Your own jobs, by default newest first."""
        before = await job_named(self._store, call, query.before) if query.before else None
        jobs = await self._store.jobs.history(
            call.user.name,
            query.limit + 1,
            before,
            after=await job_named(self._store, call, query.after) if query.after else None,
            states=[State(name) for name in query.state.split(",")] if query.state else (),
            oldest_first=query.order == "oldest",
        )
        return responses.Jobs(
            jobs=[self._show.job(job, call) for job in jobs[: query.limit]],
            next=jobs[query.limit - 1].id if len(jobs) > query.limit else None,
        )

    @route("GET", "/v1/jobs/{job}", Action.READ)
    async def status(self, call: Call, query: Wait) -> responses.Job:
        """A job, with a new link to its zip."""
        deadline = time.monotonic() + min(query.wait, HOUR)
        job = await job_named(self._store, call, call["job"])
        if not job.state.is_final and time.monotonic() < deadline:
            with self._watcher.watch(job, call.user.name) as watch:
                while not watch.job.state.is_final and call.request.transport and time.monotonic() < deadline:
                    await watch.wait(min(deadline - time.monotonic(), 5))
                job = watch.job
        return self._show.job(job, call)

    @route("DELETE", "/v1/jobs/{job}", Action.CANCEL)
    async def cancel(self, call: Call) -> responses.Job:
        """Cancel a job.

        The job ends shortly after, with its output so far and its zip. An ended job stays as it is.
        """
        call.require(Action.CANCEL, job := await job_named(self._store, call, call["job"]))
        if not job.state.is_final:
            await self._store.jobs.request_cancel(job.id)
            await self._bus.tell_scheduler(JobChanged(job=job.id))
            log.info("cancel requested")
            job = job.but(cancel_requested=True)
        return self._show.job(job, call)

    @route("GET", "/v1/jobs/{job}/log", Action.READ, produces={"text/plain": "The latest attempt's output."})
    async def log(self, call: Call, query: LogQuery) -> web.StreamResponse:
        """The job's stdout and stderr together, as plain bytes."""
        job = await job_named(self._store, call, call["job"])
        events = self._events.events(job, call.user.name, Cursor(job.attempt, 0), follow=query.follow, detail=False)
        return await _stream(call, events, "text/plain", as_plain_output)

    @route(
        "GET",
        "/v1/jobs/{job}/events",
        Action.READ,
        headers={"Last-Event-ID": "Resume after this event."},
        produces={"text/event-stream": "The events."},
    )
    async def events(self, call: Call, query: EventsQuery) -> web.StreamResponse:
        """The job as server-sent events.

        Each event's data is JSON. A comment is sent every few seconds to show that the stream is alive.

        | event | data |
        |---|---|
        | `queued` | `place` (may be null) and `reason`. Also while the job is pending in a pool |
        | `attempt` | `attempt` and `reason`: the job starts again, and so does its output |
        | `step` | `text`: the command that starts now. With `detail`, while the job runs, `at`: when, within a second |
        | `stdout`, `stderr` | `base64` |
        | `note`, `progress` | `text`: the service's words; each `progress` replaces the last |
        | `job` | with `detail`: the job, at first and whenever it changes before its end |
        | `end` | the job; the stream ends |
        """
        job = await job_named(self._store, call, call["job"])
        cursor = re.fullmatch(r"([1-9][0-9]{0,2})\.([0-9]{1,9})", call.request.headers.get("Last-Event-ID") or "1.0")
        if not cursor or int(cursor[1]) > job.attempt:
            raise Refusal(400, "Last-Event-ID is not the id of an event of this job. Leave it out to start over.")
        render = partial(as_server_sent, present=partial(self._show.job, call=call))
        events = self._events.events(job, call.user.name, Cursor(*map(int, cursor.groups())), **dict(query))
        return await _stream(call, events, "text/event-stream", render)

    @route("GET", "/v1/jobs/{job}/files", Action.READ)
    async def files(self, call: Call) -> responses.Files:
        """The files and the symbolic links in an ended job's zip.

        A zip of more than about 20,000 files is not listed (413).
        """
        job = await job_named(self._store, call, call["job"])
        found = await self._archiver.listing_of(job) if job.outcome and job.outcome.build_size else Listing()
        return responses.Files(
            files=self._show.files(job, found.files, call.request),
            links=[responses.Link(name=name, target=target) for name, target in found.links],
        )


async def _stream(
    call: Call, events: AsyncGenerator[Event, None], content_type: str, render: Callable[[Event], bytes]
) -> web.StreamResponse:
    async with contextlib.aclosing(events):
        await anext(events)
        blocks: AsyncIterator[bytes] = (render(event) async for event in events)
        headers = {"Content-Type": f"{content_type}; charset=utf-8", **STREAM_HEADERS}
        return await stream(call.request, web.StreamResponse(headers=headers), blocks)

"""Groups: many jobs with one source, one submission and one cancel."""

import asyncio
import re
import time
from collections import Counter

from pydantic import BaseModel, ConfigDict, Field

from rai_gateway.api import responses
from rai_gateway.api.presenter import Presenter
from rai_gateway.api.route import Call, route
from rai_gateway.archiver_client import ArchiverClient
from rai_gateway.auth.courses import participant_for
from rai_gateway.auth.policy import Action
from rai_gateway.jobs.drafting import Drafter
from rai_gateway.jobs.group_request import MAX_REQUEST, GroupRequest, jobs_of, member_id, read_group_request
from rai_gateway.jobs.group_results import results_of
from rai_gateway.jobs.intake import Intake
from rai_gateway.jobs.job_request import Origin, Variable
from rai_gateway.jobs.lookup import submitter_of
from rai_gateway.jobs.retrying import may_be_retried, retries_of, retry_id
from rai_shared.errors import Refusal
from rai_shared.http.parameters import json_of
from rai_shared.http.rate_limits import RateLimit
from rai_shared.http.server import whole_body
from rai_shared.models.jobs import Group, Job
from rai_shared.settings import Settings
from rai_shared.store import Store

_MAX_SPECS = 1000  # that differ
_MAX_VARIABLES = 100
_LISTED = 20
_READ_AT_ONCE = 500


class NewGroup(BaseModel):
    name: str = Field("", max_length=200, pattern=r"^[^\x00]*$")
    variables: tuple[Variable, ...] = Field(
        (), max_length=_MAX_VARIABLES, description="The names of those that it sweeps, which its results show."
    )


class ResultsQuery(BaseModel):
    start: int = Field(0, ge=0, description="The `next` of the previous page.")


class Retry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    indexes: frozenset[int] = Field(description="Those that have succeeded, or have not ended, are passed over.")


class GroupRoutes:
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
        self._openings = RateLimit(settings, store, "open a group")
        self._submissions = RateLimit(settings, store, "submit a group")

    @route("POST", "/v1/groups", Action.SUBMIT, status=201)
    async def open(self, call: Call, body: NewGroup) -> responses.Group:
        """Open a group, which gets your next number and holds no jobs yet."""
        await self._openings.use(call.user)
        while True:
            number = 1 + sum(each.number for each in await self._store.groups.latest(1, owner=call.user.name))
            group = Group(owner=call.user.name, number=number, created_at=time.time(), **dict(body))
            if await self._store.groups.add(group):
                return await self._shown(group)

    @route(
        "POST",
        "/v1/groups/{group}/jobs",
        Action.SUBMIT,
        status=201,
        takes_course=True,
        accepts={"application/json": GroupRequest},
    )
    async def submit(self, call: Call, query: Origin) -> responses.Group:
        """Submit all the jobs of a group, as one submission.

        If one is refused, all are. A repeated request adds only the jobs that are not there yet.
        """
        group = await self._named(call, Action.SUBMIT)
        await self._submissions.use(call.user)
        submitter = await participant_for(self._store, call, Action.SUBMIT)
        body = await whole_body(call.request, MAX_REQUEST)
        asked = await asyncio.to_thread(read_group_request, body, self._settings.max_group)
        if len(specs := {member.spec for member in asked.jobs}) > _MAX_SPECS:
            raise Refusal(413, f"A group's jobs may differ in image and resources in {_MAX_SPECS:,} ways. Split it.")
        source, drafts = await self._drafter.usable_source(asked.source, call.caller), {}
        for spec in specs:
            with_spec = asked.sent_from(query).model_copy(update={"spec": spec or asked.spec})
            drafts[spec] = await self._drafter.draft("", source, with_spec, submitter)
            if drafts[spec].work.build:
                raise Refusal(422, "A group builds no image. Build it in one job, and then name it under `image:`.")
        await self._intake.accept_group(
            group, await asyncio.to_thread(jobs_of, group, asked.jobs, drafts), source, submitter
        )
        return await self._shown(group)

    @route("POST", "/v1/groups/{group}/retry", Action.SUBMIT, accepts={"application/json": Retry})
    async def retry(self, call: Call) -> responses.Group:
        """Run some of its jobs again, as one submission.

        Each gets a new job with the same index, which stands for it in the group from then on.
        """
        group = await self._named(call, Action.SUBMIT)
        await self._submissions.use(call.user)
        if ended := await self._to_retry(group, (await json_of(call.request, Retry)).indexes):
            submitter = await submitter_of(self._store, call, ended[0])
            retries = await asyncio.to_thread(retries_of, ended, submitter, self._settings)
            await self._keep_sources(group, retries)
            await self._intake.accept_retries(group, await self._drafter.readied_again(retries, submitter), submitter)
        return await self._shown(group)

    @route("GET", "/v1/groups", Action.READ)
    async def recent(self, call: Call) -> responses.Groups:
        """Your groups that have jobs, newest first.

        All that have not ended, and the latest 20.
        """
        owner = call.user.name
        groups = {group.number: group for group in await self._store.groups.latest(_LISTED, owner=owner)}
        for number in await self._store.jobs.live_groups(owner) - groups.keys():
            if group := await self._store.groups.get(owner=owner, number=number):
                groups[number] = group
        shown = [await self._shown(groups[number]) for number in sorted(groups, reverse=True)]
        return responses.Groups(groups=[group for group in shown if group.counts])

    @route("GET", "/v1/groups/{group}", Action.READ)
    async def status(self, call: Call) -> responses.Group:
        """A group, with the state of each of its jobs."""
        return await self._shown(await self._named(call, Action.READ))

    @route("GET", "/v1/groups/{group}/results", Action.READ)
    async def results(self, call: Call, query: ResultsQuery) -> responses.Results:
        """Each job's state, swept variables and metrics, which outlast its zip."""
        return await results_of(await self._named(call, Action.READ), query.start, self._store)

    @route("DELETE", "/v1/groups/{group}", Action.CANCEL)
    async def cancel(self, call: Call) -> responses.Group:
        """Cancel all its jobs that have not ended."""
        await self._store.jobs.request_cancel_of(group := await self._named(call, Action.CANCEL))
        return await self._shown(group)

    @route("GET", "/v1/groups/{group}/jobs/{index}", Action.READ)
    async def member(self, call: Call) -> responses.Job:
        """One job of a group. If it was retried, its newest run."""
        group, index = await self._named(call, Action.READ), call["index"][:20]
        if not (index.isascii() and (job := await self._store.jobs.get(member_id(group, index)))):
            raise Refusal(404, f"Group {group.number} has no job {index!r}. Its jobs are numbered from 0.")
        while may_be_retried(job.state) and (retry := await self._store.jobs.get(retry_id(job))):
            job = retry
        return self._show.job(job, call)

    async def _to_retry(self, group: Group, indexes: frozenset[int]) -> list[Job]:
        members = await self._store.jobs.members_of(group)
        ids = [member.id for index, member in enumerate(members) if index in indexes and may_be_retried(member.state)]
        jobs: list[Job] = []
        for start in range(0, len(ids), _READ_AT_ONCE):
            jobs += await self._store.jobs.get_many(ids[start : start + _READ_AT_ONCE])
        return sorted(jobs, key=lambda job: job.index or 0)

    async def _keep_sources(self, group: Group, jobs: list[Job]) -> None:
        try:
            for source in {job.source for job in jobs}:
                await self._archiver.keep_source(source, self._intake.needed_until(jobs))
        except Refusal as refusal:
            gone = Refusal(410, f"The project of group {group.number} is no longer kept. Submit it again.")
            raise gone if refusal.status == gone.status else refusal from None

    async def _shown(self, group: Group) -> responses.Group:
        members = await self._store.jobs.members_of(group)
        states, pending = [member.state for member in members], sum(member.is_pending for member in members)
        return responses.Group(**dict(group), counts=Counter(states), pending=pending, states=states)

    async def _named(self, call: Call, action: Action) -> Group:
        """Each user numbers their own, so nobody else's is ever found, and staff see none of its variables."""
        number, owner = call["group"], call.user.name
        group = (
            await self._store.groups.get(owner=owner, number=int(number))
            if re.fullmatch("[0-9]{1,9}", number)
            else None
        )
        if not group:
            raise Refusal(404, f"You have no group {number[:20]!r}. `rai results` shows your latest.")
        call.require(action, group)
        return group

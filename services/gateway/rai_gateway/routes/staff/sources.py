"""The files that a student has handed in, and how they differ from the time before."""

import contextlib
import re
from collections.abc import AsyncIterator

from aiohttp import web
from pydantic import BaseModel, Field

from rai_course.results.standings import Standings
from rai_course.sources.diff import changes_between
from rai_course.sources.reader import File, SourceReader, readable
from rai_gateway.api.responses import staff as responses
from rai_gateway.api.route import Call, route
from rai_gateway.archiver_client import ArchiverClient
from rai_gateway.auth.policy import Action
from rai_gateway.routes.staff.requests import ASSIGNMENT, COURSE, StaffRoutes
from rai_gateway.streaming.formats import STREAM_HEADERS
from rai_gateway.streaming.zip import send_zip
from rai_shared.blobs import MissingBlob
from rai_shared.errors import Refusal
from rai_shared.http.server import stream
from rai_shared.models.assignments import Submission, name_of
from rai_shared.models.sources import Entry
from rai_shared.settings import Settings
from rai_shared.store import Store

_SUBMISSION = COURSE + "/submissions/{job}"


class Comparison(BaseModel):
    against: str | None = Field(None, description="Another submission. By default, the student's one before.")


class SourceRoutes(StaffRoutes):
    def __init__(self, settings: Settings, store: Store, archiver: ArchiverClient) -> None:
        super().__init__(settings, store)
        self._archiver = archiver

    @route("GET", ASSIGNMENT + "/students/{user}/submissions", Action.SUPERVISE)
    async def history(self, call: Call) -> responses.History:
        """The submissions that a student is credited with, oldest first."""
        actor, wanted = self._actor(call), call["user"].casefold()
        assignment = await actor.assignment(call["name"])
        if not (student := next((each.name for each in await actor.people() if each.name.casefold() == wanted), None)):
            raise Refusal(404, f"There is no user {wanted[:64]!r} in {call.course.name}. See the roster.")
        standings = Standings(assignment, await self._store.submissions.credited_to(student, assignment))
        counted = standings.counted_for(student)
        return responses.History(
            submissions=[
                responses.HandedIn(
                    id=each.submission.id,
                    submitted_at=each.submission.submitted_at,
                    submitted_by=each.submission.owner,
                    score=each.score,
                    late=each.is_late,
                    counts=each is counted,
                )
                for each in standings.results
            ]
        )

    @route("GET", f"{_SUBMISSION}/source", Action.EXPORT)
    async def listing(self, call: Call) -> responses.SubmittedFiles:
        """The files of a submission, by path."""
        submission = await self._submission(call, call["job"])
        entries, previous = await self._entries(submission), await self._before(call, submission)
        return responses.SubmittedFiles(
            **dict(submission) | {"team": name_of(submission.entrant)},
            previous=previous and previous.id,
            files=[
                responses.SubmittedFile(path=readable(each.path), size=each.size, index=index)
                for index, each in enumerate(_files_among(entries))
            ],
            links=[
                responses.SubmittedLink(path=readable(each.path), target=readable(each.target))
                for each in entries
                if each.kind == "link"
            ],
        )

    @route("GET", _SUBMISSION + "/source/{index:[0-9]{1,6}}", Action.EXPORT, produces={"*/*": "The file."})
    async def file(self, call: Call) -> web.StreamResponse:
        """One file of a submission, by its index. Whatever it holds, a browser runs none of it."""
        files = _files_among(await self._entries(await self._submission(call, call["job"])))
        if (index := int(call["index"])) >= len(files):
            raise Refusal(404, "The submission has no such file. List its files again.")
        headers = {"Content-Type": "application/octet-stream", "Content-Disposition": "attachment"}
        response = web.StreamResponse(headers=headers | STREAM_HEADERS)
        response.content_length = files[index].size
        return await stream(call.request, response, SourceReader(self._archiver).content(files[index]))

    @route("GET", f"{_SUBMISSION}/source.zip", Action.EXPORT, produces={"application/zip": "The files."})
    async def archive(self, call: Call) -> web.StreamResponse:
        """All the files of a submission, without its links."""
        entries = await self._entries(submission := await self._submission(call, call["job"]))

        async def files() -> AsyncIterator[File]:
            for file in SourceReader(self._archiver).files(entries):
                yield file

        return await send_zip(call.request, f"source-{submission.id}.zip", files())

    @route("GET", f"{_SUBMISSION}/diff", Action.EXPORT)
    async def diff(self, call: Call, query: Comparison) -> responses.Diff:
        """What has changed since the submission before. In a first one, every file is added."""
        later = await self._submission(call, call["job"])
        earlier = await (self._submission(call, query.against) if query.against else self._before(call, later))
        sides = await self._entries(earlier) if earlier else [], await self._entries(later)
        files, left_out = await changes_between(SourceReader(self._archiver), *sides)
        shown = [responses.FileChange(**each._asdict()) for each in files]
        return responses.Diff(against=earlier and earlier.id, files=shown, left_out=left_out)

    async def _submission(self, call: Call, job_id: str) -> Submission:
        found = await self._store.submissions.get(id=job_id) if re.fullmatch("[a-z0-9]{1,64}", job_id) else None
        if not found or found.course != call.course.name or found.rerun_of:
            raise Refusal(404, f"There is no submission {job_id[:64]!r} in {call.course.name}. Check its id.")
        return found

    async def _before(self, call: Call, submission: Submission) -> Submission | None:
        assignment = await self._actor(call).assignment(submission.assignment)
        member = submission.owner if submission.owner in submission.members else submission.members[0]
        credited = await self._store.submissions.credited_to(member, assignment)
        earlier = (each for each in credited if each.submitted_at < submission.submitted_at and not each.rerun_of)
        return max(earlier, key=lambda each: each.submitted_at, default=None)

    async def _entries(self, submission: Submission) -> list[Entry]:
        with contextlib.suppress(MissingBlob):
            if job := await self._store.jobs.get(submission.id):
                return await SourceReader(self._archiver).entries(job.source)
        raise Refusal(410, f"The files of submission {submission.id} are no longer kept. Look in an earlier export.")


def _files_among(entries: list[Entry]) -> list[Entry]:
    return sorted(each for each in entries if each.kind == "file")

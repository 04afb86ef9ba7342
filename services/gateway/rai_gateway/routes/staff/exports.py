"""An assignment's grades, on their way out of the service."""

import asyncio

from aiohttp import web
from pydantic import Field

from rai_course.results import canvas
from rai_course.results.export import Export
from rai_course.results.overrides import score_of
from rai_gateway.api.responses import staff as responses
from rai_gateway.api.route import Call, route
from rai_gateway.archiver_client import ArchiverClient
from rai_gateway.auth.policy import Action
from rai_gateway.routes.staff.requests import ASSIGNMENT, COURSE, MAX_BODY_WITH_A_TABLE, Line, SentTable, StaffRoutes
from rai_gateway.streaming.formats import STREAM_HEADERS
from rai_gateway.streaming.zip import MOST_FILES, send_zip
from rai_shared.http.parameters import json_of
from rai_shared.settings import Settings
from rai_shared.store import Store


class CanvasRequest(SentTable):
    column: Line | None = Field(None, description="Its heading, title or number. By default, the assignment's name.")


class ExportRoutes(StaffRoutes):
    def __init__(self, settings: Settings, store: Store, archiver: ArchiverClient) -> None:
        super().__init__(settings, store)
        self._archiver = archiver

    @route("GET", f"{ASSIGNMENT}/grades.csv", Action.EXPORT, produces={"text/csv": "A row for each student."})
    async def grades(self, call: Call) -> web.Response:
        """The grades, for a spreadsheet."""
        headers = {"Content-Disposition": 'attachment; filename="grades.csv"'} | STREAM_HEADERS
        body = await (await self._export(call)).grades()
        return web.Response(body=body, content_type="text/csv", charset="utf-8", headers=headers)

    @route("GET", f"{ASSIGNMENT}/export.zip", Action.EXPORT, produces={"application/zip": "The export."})
    async def export(self, call: Call) -> web.StreamResponse:
        """The grades, and the source and output of each submission that counts.

        If some could not be read, `incomplete.txt` in it says which.
        """
        export = await self._export(call)
        return await send_zip(call.request, f"{call['name'].lower()}-export.zip", export.files(MOST_FILES))

    @route("POST", f"{COURSE}/canvas/columns", Action.EXPORT, accepts={"application/json": SentTable})
    async def canvas_columns(self, call: Call) -> responses.Columns:
        """The columns of Canvas's gradebook that can take a score."""
        gradebook = await _read(await json_of(call.request, SentTable, MAX_BODY_WITH_A_TABLE))
        return responses.Columns(columns=gradebook.columns)

    @route("POST", f"{ASSIGNMENT}/canvas", Action.EXPORT, accepts={"application/json": CanvasRequest})
    async def fill_canvas(self, call: Call) -> responses.FilledGradebook:
        """Fill one column of Canvas's gradebook with the scores. Nothing is stored."""
        asked, actor = await json_of(call.request, CanvasRequest, MAX_BODY_WITH_A_TABLE), self._actor(call)
        standings, gradebook = await actor.standings(call["name"]), await _read(asked)
        students = [each for each in await actor.people() if not each.role.is_staff]
        filled = await asyncio.to_thread(gradebook.filled, standings, students, asked.column)
        unmatched = [
            responses.Unmatched(user=each.name, name=each.user.full_name, score=score_of(each.name, standings))
            for each in filled.not_in_canvas
        ]
        return responses.FilledGradebook(**filled._asdict() | {"not_in_canvas": unmatched})

    async def _export(self, call: Call) -> Export:
        actor = self._actor(call)
        return Export(self._store, self._archiver, await actor.standings(call["name"]), await actor.people())


async def _read(sent: SentTable) -> canvas.Gradebook:
    return await asyncio.to_thread(canvas.Gradebook, sent.file.name, sent.file.content, sent.encoding)

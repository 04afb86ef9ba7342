"""The stream that keeps a list of jobs, or the queue, up to date."""

import contextlib

from aiohttp import web
from pydantic import BaseModel, Field

from rai_gateway.api.route import Call, route
from rai_gateway.auth.policy import Action
from rai_gateway.streaming.changes import ChangeFeed, Topics
from rai_gateway.streaming.formats import STREAM_HEADERS
from rai_shared.http.server import stream


class ChangesQuery(BaseModel):
    queue: bool = Field(False, description="Send `queue` events too.")
    fleet: bool = Field(False, description="Send `fleet` events too.")


class ChangeRoutes:
    def __init__(self, feed: ChangeFeed) -> None:
        self._feed = feed

    @route("GET", "/v1/changes", Action.READ, produces={"text/event-stream": "The events."})
    async def changes(self, call: Call, query: ChangesQuery) -> web.StreamResponse:
        """Changes to your jobs and to the queue, as server-sent events.

        Each kind comes at the start, and then about once a second at most, so a reader that comes back has missed
        nothing. The stream ends after about five minutes; ask again then.

        | event | data |
        |---|---|
        | `jobs` | nothing: one of your jobs is new or has changed, so read those that you show again |
        | `places` | by id, `place` and `reason` of your queued jobs that have a place |
        | `queue` | `waiting` and `totals`, as in `/v1/queue` |
        | `fleet` | nothing: the `executors` of `/v1/queue` have changed |
        """
        async with contextlib.aclosing(self._feed.events(call.user.name, Topics(**dict(query)))) as events:
            await anext(events)
            headers = {"Content-Type": "text/event-stream; charset=utf-8", **STREAM_HEADERS}
            return await stream(call.request, web.StreamResponse(headers=headers), events)

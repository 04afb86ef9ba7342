"""The stream that keeps a list of jobs, the queue or a course's views up to date."""

import contextlib

from aiohttp import web
from pydantic import BaseModel, Field

from rai_gateway.api.route import Call, route
from rai_gateway.auth.policy import Action
from rai_gateway.streaming.changes import ChangeFeed, Topics
from rai_gateway.streaming.courses import Interest
from rai_gateway.streaming.formats import STREAM_HEADERS
from rai_shared.http.server import stream


class ChangesQuery(BaseModel):
    queue: bool = Field(False, description="Send `queue` events too.")
    fleet: bool = Field(False, description="Send `fleet` events too.")
    standings: bool = Field(False, description="Send a `course` event when anyone's standing changes.")


class ChangeRoutes:
    def __init__(self, feed: ChangeFeed) -> None:
        self._feed = feed

    @route("GET", "/v1/changes", Action.READ, takes_course=True, produces={"text/event-stream": "The events."})
    async def changes(self, call: Call, query: ChangesQuery) -> web.StreamResponse:
        """Changes to your jobs, to the queue and to a course that you name, as server-sent events.

        Each kind comes at the start, and then about once a second at most, so a reader that comes back has missed
        nothing. The stream ends after about five minutes; ask again then.

        | event | data |
        |---|---|
        | `jobs` | nothing: one of your jobs is new or has changed, so read those that you show again |
        | `places` | by id, `place` and `reason` of your queued jobs that have a place |
        | `queue` | `waiting` and `totals`, as in `/v1/queue` |
        | `fleet` | nothing: the `executors` of `/v1/queue` have changed |
        | `course` | nothing: its assignments or your standing have changed. A large class is told a few at a time |
        """
        named = call.named
        course = named and Interest(named.course.name, named.name, named.role.is_staff, query.standings)
        topics = Topics(query.queue, query.fleet, course)
        async with contextlib.aclosing(self._feed.events(call.user.name, topics)) as events:
            await anext(events)
            headers = {"Content-Type": "text/event-stream; charset=utf-8", **STREAM_HEADERS}
            return await stream(call.request, web.StreamResponse(headers=headers), events)

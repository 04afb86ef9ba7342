"""The fleet: what it is doing, what waits for it, and how busy it has been."""

import time

from pydantic import BaseModel, Field

from rai_gateway.api import responses
from rai_gateway.api.queue import queue_in
from rai_gateway.api.route import Call, route
from rai_gateway.auth.policy import Action
from rai_gateway.streaming.watcher import Watcher
from rai_shared.store import Store
from rai_shared.units import HOUR

_MOST_POINTS = 360  # few enough to plot


class Span(BaseModel):
    hours: float = Field(24, gt=0, le=7 * 24)


class FleetRoutes:
    def __init__(self, store: Store, watcher: Watcher) -> None:
        self._store, self._watcher = store, watcher

    @route("GET", "/v1/queue", Action.READ)
    async def queue(self, call: Call) -> responses.Queue:
        """The fleet and what waits for it, at most a second old."""
        return queue_in(await self._watcher.read_snapshot(), tells_trouble=call.may(Action.SEE_FLEET))

    @route("GET", "/v1/load", Action.SEE_FLEET)
    async def load(self, call: Call, query: Span) -> responses.Load:
        """The fleet's load and the wait over time, for the staff of the course `default`."""
        samples = await self._store.samples.since(time.time() - query.hours * HOUR)
        stride = len(samples) // _MOST_POINTS + 1
        spans = (samples[start : start + stride] for start in range(0, len(samples), stride))
        fields = responses.Sample.model_fields
        peaks = ({name: max(getattr(each, name) for each in span) for name in fields} for span in spans)
        return responses.Load(samples=[responses.Sample(**each) for each in peaks])

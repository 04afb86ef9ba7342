"""The service itself: its description, its health and its metrics. None needs keys."""

from collections.abc import Callable, Sequence

from aiohttp import web

from rai_gateway.api import responses
from rai_gateway.api.route import Call, route
from rai_gateway.auth.policy import Action
from rai_shared.http.server import HealthCheck, health, metrics


class AboutRoutes:
    def __init__(self, openapi: Callable[[], bytes], checks: Sequence[HealthCheck]) -> None:
        self._openapi, self._checks = openapi, checks

    @route("GET", "/v1/openapi.yaml", Action.VISIT, produces={"application/yaml": "OpenAPI 3.1."})
    async def openapi(self, call: Call) -> web.Response:
        """This file."""
        return web.Response(body=self._openapi(), content_type="application/yaml")

    @route("GET", "/healthz", Action.VISIT, produces={"application/json": responses.Health})
    async def health(self, call: Call) -> web.Response:
        """Whether this service can do its work."""
        return await health(self._checks)

    @route("GET", "/metrics", Action.VISIT, produces={"text/plain": "In Prometheus's format."})
    async def metrics(self, call: Call) -> web.StreamResponse:
        """The service's metrics."""
        return await metrics(call.request)

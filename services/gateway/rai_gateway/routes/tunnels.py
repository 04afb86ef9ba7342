"""Tunnels into one's own running job."""

from aiohttp import web

from rai_gateway.api.route import Call, route
from rai_gateway.auth.policy import Action
from rai_gateway.jobs.lookup import job_named
from rai_gateway.streaming.relay import Relay
from rai_gateway.streaming.watcher import Watcher
from rai_shared.admission import SHELL_IS_OFF
from rai_shared.errors import Refusal
from rai_shared.models.features import Feature
from rai_shared.models.jobs import Job, State
from rai_shared.models.tunnels import TICKET_HEADER
from rai_shared.settings import Settings
from rai_shared.store import Store


class TunnelRoutes:
    def __init__(self, settings: Settings, store: Store, watcher: Watcher, relay: Relay) -> None:
        self._settings, self._store, self._watcher, self._relay = settings, store, watcher, relay

    @route("GET", "/v1/jobs/{job}/tunnel", Action.ENTER, status=101, produces={"*/*": "A WebSocket."})
    async def tunnel(self, call: Call) -> web.StreamResponse:
        """A WebSocket into your running job, to a command, a port or its shell.

        The manual's page on the HTTP API has its messages.
        """
        call.require(Action.ENTER, job := await job_named(self._store, call, call["job"]))
        if not self._settings.shell:
            raise Refusal(403, SHELL_IS_OFF)
        if "Origin" in call.request.headers:  # any site could open one, with the keys that a browser has remembered
            raise Refusal(403, "No web page may open a tunnel. Send no Origin header.")
        self._check_executor(job)
        with self._watcher.watch(job, call.user.name) as watch:
            return await self._relay.connect(call.request, watch)

    @route("GET", "/v1/tunnels", Action.VISIT)
    async def executors_end(self, call: Call) -> web.StreamResponse:
        return await self._relay.accept(call.request, call.request.headers.get(TICKET_HEADER, ""))

    def _check_executor(self, job: Job) -> None:
        for row in self._watcher.snapshot.executors if job.state is State.RUNNING else ():
            if row.name == job.placements[0].executor and Feature.SHELL not in row.machine.features:
                raise Refusal(422, f"The executor {row.name} is too old to let you in. Have the operator upgrade it.")

"""The gateway: its routes, and the loops that keep its waiting requests informed, grade, and save the standings."""

import functools
import secrets
from typing import NoReturn

import aiohttp
from aiohttp import web
from prometheus_client import Counter

from rai_course.grading.graders import Graders
from rai_course.grading.loop import GradingLoop
from rai_course.grading.marking import Marker
from rai_course.results.tallies import Tallies
from rai_course.stamps import forget_old_stamps
from rai_gateway import page
from rai_gateway.api.openapi import openapi_of
from rai_gateway.api.presenter import Presenter
from rai_gateway.api.route import Route, routes_of
from rai_gateway.archiver_client import ArchiverClient
from rai_gateway.auth.authentication import Authenticator
from rai_gateway.jobs.drafting import Drafter
from rai_gateway.jobs.intake import Intake
from rai_gateway.jobs.pacing import Pacer
from rai_gateway.routes.about import AboutRoutes
from rai_gateway.routes.account import AccountRoutes
from rai_gateway.routes.assignments import AssignmentRoutes
from rai_gateway.routes.campus_sign_in import CampusSignInRoutes
from rai_gateway.routes.changes import ChangeRoutes
from rai_gateway.routes.client import ClientFiles, ClientRoutes
from rai_gateway.routes.courses import CourseRoutes
from rai_gateway.routes.credentials import CredentialRoutes
from rai_gateway.routes.downloads import DownloadRoutes
from rai_gateway.routes.fleet import FleetRoutes
from rai_gateway.routes.gradebook import GradebookRoutes
from rai_gateway.routes.groups import GroupRoutes
from rai_gateway.routes.invitations import InvitationRoutes
from rai_gateway.routes.jobs import JobRoutes
from rai_gateway.routes.leaderboard import LeaderboardRoutes
from rai_gateway.routes.receipts import ReceiptRoutes
from rai_gateway.routes.reports import ReportRoutes
from rai_gateway.routes.secrets import SecretRoutes
from rai_gateway.routes.sessions import SessionRoutes
from rai_gateway.routes.staff.assignments import PublishingRoutes
from rai_gateway.routes.staff.audit import AuditRoutes
from rai_gateway.routes.staff.exports import ExportRoutes
from rai_gateway.routes.staff.grades import GradeRoutes
from rai_gateway.routes.staff.roster import RosterRoutes
from rai_gateway.routes.staff.sources import SourceRoutes
from rai_gateway.routes.staff.trials import TrialRoutes
from rai_gateway.routes.stamps import StampRoutes
from rai_gateway.routes.submit import SubmitRoutes
from rai_gateway.routes.tunnels import TunnelRoutes
from rai_gateway.routes.volumes import VolumeRoutes
from rai_gateway.streaming.changes import ChangeFeed
from rai_gateway.streaming.courses import CourseFeed
from rai_gateway.streaming.grades import GradeWatcher
from rai_gateway.streaming.job_events import JobEvents
from rai_gateway.streaming.relay import Relay
from rai_gateway.streaming.watcher import Watcher
from rai_shared.bus import Bus
from rai_shared.crypto.links import Signer
from rai_shared.http.server import HealthCheck, application_without_routes
from rai_shared.loops import alongside, every
from rai_shared.models.messages import ForGateways
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import HOUR

RESPONSES = Counter("rai_http_responses", "The gateway's answers", ["route", "status"])


class Gateway:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        bus: Bus,
        signer: Signer,
        session: aiohttp.ClientSession,
        client: ClientFiles,
        certificate: str | None = None,
    ) -> None:
        self._relay = Relay(settings, bus, certificate)
        self._client, self._session = client, session
        self._settings, self._store, self._bus, self._signer = settings, store, bus, signer
        self._watcher = Watcher(store, settings.max_streams)
        self._tallies, self._pacer = Tallies(store), Pacer()
        self._grades, self._courses = GradeWatcher(store), CourseFeed(store, self._tallies, self._pacer.has_a_line)
        self._changes = ChangeFeed(self._watcher, self._courses)
        self._archiver = ArchiverClient(session, settings.archiver_url, signer)
        graders = Graders(settings, store, bus, self._archiver.source_from_zip_of, self._watcher.fleet)
        output_of = JobEvents(store, self._archiver, self._watcher).stored_output
        self._marker = Marker(graders, output_of, self._archiver.file_of)

    def app(self, *checks: HealthCheck) -> web.Application:
        settings, store, bus, watcher, archiver = self._settings, self._store, self._bus, self._watcher, self._archiver
        key, show = self._signer.sealing_key, Presenter(settings, self._signer, watcher)
        drafter, intake = Drafter(settings, store, watcher, key), Intake(settings, store, bus, self._pacer)
        openapi = functools.cache(lambda: openapi_of(routes))
        routes: list[Route] = [
            *routes_of(
                SubmitRoutes(settings, store, drafter, intake, archiver, show),
                StampRoutes(settings, store),
                JobRoutes(store, bus, archiver, watcher, show),
                TunnelRoutes(settings, store, watcher, self._relay),
                DownloadRoutes(archiver),
                GroupRoutes(settings, store, drafter, intake, archiver, show),
                VolumeRoutes(settings, store, archiver),
                SecretRoutes(store, key),
                CourseRoutes(settings, store, show),
                RosterRoutes(settings, store),
                PublishingRoutes(settings, store, archiver),
                TrialRoutes(settings, store, drafter, intake, archiver, self._marker),
                GradeRoutes(settings, store),
                SourceRoutes(settings, store, archiver),
                ExportRoutes(settings, store, archiver),
                AuditRoutes(settings, store),
                AssignmentRoutes(store, self._tallies),
                ReceiptRoutes(store, self._tallies, watcher, self._grades),
                ReportRoutes(store, self._tallies),
                LeaderboardRoutes(store, self._tallies, key),
                GradebookRoutes(store, self._tallies),
                FleetRoutes(store, watcher),
                ChangeRoutes(self._changes),
                AccountRoutes(store, key, show),
                SessionRoutes(store, show),
                CampusSignInRoutes(settings, store, self._session, key, show),
                InvitationRoutes(settings, store, show),
                CredentialRoutes(settings, store, show),
                ClientRoutes(self._client, show),
                AboutRoutes(openapi, (store.check, bus.check, *checks)),
            ),
            *page.routes(),
        ]
        authenticator = Authenticator(store, key, settings.max_failed_logins)
        app = application_without_routes(settings.idle_timeout)
        app.add_routes(route.served(authenticator, store) for route in routes)
        app.on_response_prepare.append(_count_response)
        return app

    async def run(self) -> NoReturn:
        def receive(message: ForGateways) -> None:
            self._watcher.receive(message)
            self._grades.receive(message)
            grading.receive(message)

        async def forget_stamps() -> None:
            await forget_old_stamps(self._store)

        # With SQLite there is no second gateway, so a restart need not wait for its own old lease.
        name = secrets.token_hex(8) if self._settings.mongo_url else "serve"
        grading = GradingLoop(self._store, self._bus, self._marker, name)
        loops = grading.run(), self._tallies.run(), every(HOUR, forget_stamps)
        feeds = self._changes.run(), self._courses.run(), self._grades.run()
        async with self._bus.as_gateway(receive), alongside(*loops, *feeds):
            await self._watcher.run()


async def _count_response(request: web.Request, response: web.StreamResponse) -> None:
    resource = request.match_info.route.resource
    RESPONSES.labels(resource.canonical if resource else "none", response.status).inc()

"""Signing a browser in by way of the OpenID Connect provider, which sends it back to the page."""

import time
from typing import TYPE_CHECKING

import aiohttp
from pydantic import BaseModel, Field

from rai_gateway.api.presenter import Presenter
from rai_gateway.api.responses.credentials import Departure, Session, SignInOptions
from rai_gateway.api.route import Call, route
from rai_gateway.auth import identities
from rai_gateway.auth.flows import Flow
from rai_gateway.auth.identities import Identity
from rai_gateway.auth.policy import Action
from rai_gateway.routes.sessions import new_session
from rai_shared.errors import Refusal
from rai_shared.http.rate_limits import AddressLimit
from rai_shared.models.credentials import PROVIDER
from rai_shared.settings import Settings
from rai_shared.store import Store

if TYPE_CHECKING:
    from rai_gateway.auth.provider import Provider


class Return(BaseModel):
    flow: str = Field(max_length=4096)
    state: str = Field(max_length=4096)
    code: str = Field(min_length=1, max_length=8192)


class CampusSignInRoutes:
    def __init__(
        self, settings: Settings, store: Store, session: aiohttp.ClientSession, sealing_key: bytes, show: Presenter
    ) -> None:
        self._settings, self._store, self._key, self._show = settings, store, sealing_key, show
        self._configured, self._limit = _provider_of(settings, session), AddressLimit(settings.max_sign_ins)

    @route("GET", "/v1/sign-in", Action.VISIT)
    async def options(self, call: Call) -> SignInOptions:
        """How one can sign in here."""
        return SignInOptions(has_provider=self._configured is not None)

    @route("POST", "/v1/sign-in/provider", Action.VISIT)
    async def begin(self, call: Call) -> Departure:
        """Begin a campus sign-in."""
        return await self._departure(call)

    @route("POST", "/v1/account/provider", Action.MANAGE_ACCOUNT)
    async def link(self, call: Call) -> Departure:
        """Begin a campus sign-in that will be bound to your account, whatever its claims say."""
        return await self._departure(call, call.user.access_key)

    @route("POST", "/v1/sign-in/provider/return", Action.VISIT, status=201)
    async def finish(self, call: Call, body: Return) -> Session:
        """Trade the `code` and `state` from the provider for a session's token."""
        provider, flow = self._provider, Flow.resumed(self._key, body.flow, body.state)
        self._limit.use(call.request)
        if not await self._store.claim(flow.state, time.time(), until=flow.expires_at):
            raise Refusal(403, "This sign-in has been used. Sign in again.")
        identity = Identity.of(await provider.claims_for(flow, body.code), self._settings)
        if flow.account:
            user = await identities.link(self._store, identity, flow.account)
        else:
            user = await identities.account_of(self._store, identity)
        return await new_session(self._store, call.request, user, parent=PROVIDER)

    async def _departure(self, call: Call, account: str = "") -> Departure:
        flow = Flow(redirect_uri=f"{self._show.public_url(call.request)}/", account=account)
        return Departure(url=await self._provider.login_url(flow), flow=flow.sealed(self._key))

    @property
    def _provider(self) -> "Provider":
        if not self._configured:
            raise Refusal(404, "This service has no campus sign-in. Use your keys, or ask for an invitation.")
        return self._configured


def _provider_of(settings: Settings, session: aiohttp.ClientSession) -> "Provider | None":
    if not (settings.oidc_issuer or settings.oidc_client_id):
        return None
    from rai_gateway.auth.provider import Provider  # whose libraries no other gateway needs to load

    return Provider(settings, session)

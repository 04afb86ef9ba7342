"""Signing a browser in with keys or with the link of `rai web`, and signing it out."""

import time

from aiohttp import web
from pydantic import BaseModel, Field

from rai_gateway.api.presenter import Presenter
from rai_gateway.api.responses.credentials import Done, Session, SignInLink
from rai_gateway.api.route import Call, route
from rai_gateway.auth import credentials
from rai_gateway.auth.policy import TICKET_RULE, Action
from rai_shared.errors import Refusal
from rai_shared.models.credentials import BrowserScope
from rai_shared.models.users import User
from rai_shared.store import Store

# The first of each list that a User-Agent holds is the true one: Edge's also says Chrome, and Chrome's says Safari.
_BROWSERS = {"Firefox": "Firefox", "Edg": "Edge", "Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = "Android", "iPhone", "iPad", "Windows", "Mac", "Linux"


class ScopeQuery(BaseModel):
    scope: BrowserScope = Field("read", description="`read` can read and cancel; `full` can do all that the page does.")


class SessionRoutes:
    def __init__(self, store: Store, show: Presenter) -> None:
        self._store, self._show = store, show

    @route("POST", "/v1/tickets", Action.INVITE_BROWSER, status=201)
    async def ticket(self, call: Call, query: ScopeQuery) -> SignInLink:
        """A link that signs a browser in, once and within two minutes."""
        facts = {"scope": query.scope, "parent": call.credential.id}
        ticket, secret = await credentials.issue(self._store, "ticket", call.user, **facts)
        # After the #, so that the browser sends it to no server and no proxy's log.
        return SignInLink(url=f"{self._show.public_url(call.request)}/#ticket={ticket.token(secret)}")

    @route("POST", "/v1/session", Action.SIGN_IN, status=201)
    async def sign_in(self, call: Call, query: ScopeQuery) -> Session:
        """Trade the keys, or a link's ticket as a bearer token, for a session's token.

        It lasts 12 hours, or until it or those keys are revoked. A ticket gives the scope that it was made with.
        """
        if (given := call.credential).kind == "key":
            return await new_session(self._store, call.request, call.user, query.scope, parent=given.id)
        if not await credentials.use_up(self._store, given):
            raise Refusal(401, TICKET_RULE)
        return await new_session(self._store, call.request, call.user, given.scope, parent=given.parent)

    @route("DELETE", "/v1/session", Action.SIGN_OUT)
    async def sign_out(self, call: Call) -> Done:
        """Revoke the token that this request comes with."""
        if call.credential.kind != "session":
            raise Refusal(400, "This ends a session, and you have sent keys. Send the session's token.")
        await credentials.revoke(self._store, call.credential)
        return Done()


async def new_session(
    store: Store, request: web.Request, user: User, scope: BrowserScope = "full", *, parent: str = ""
) -> Session:
    facts = {"scope": scope, "parent": parent, "name": _browser(request), "used_at": time.time()}
    session, secret = await credentials.issue(store, "session", user, **facts)
    return Session(token=session.token(secret), expires_at=session.expires_at)


def _browser(request: web.Request) -> str:
    agent = request.headers.get("User-Agent", "")
    browser = next((name for mark, name in _BROWSERS.items() if mark in agent), "A browser")
    return next((f"{browser} on {system}" for system in _SYSTEMS if system in agent), browser)

"""A route is a method with a declaration. Serving it and describing it in OpenAPI both go by that declaration.

The method's docstring describes it. Its parameters `query` and `body`, if it has them, arrive as the models that they
are annotated with, and a model that it returns leaves as JSON. A course that the request names is looked up, and
the policy asked about it, before the method runs.
"""

import inspect
import time
import typing
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from aiohttp import web
from pydantic import BaseModel

from rai_gateway.auth import policy
from rai_gateway.auth.authentication import Authenticator
from rai_gateway.auth.policy import Action, Caller, Resource
from rai_shared.courses import participant_in
from rai_shared.http.parameters import json_of, query_of
from rai_shared.http.server import last_arrival
from rai_shared.models.courses import Course, Participant
from rai_shared.models.credentials import Credential
from rai_shared.models.users import User
from rai_shared.store import Store

Handler = Callable[..., Awaitable[BaseModel | web.StreamResponse]]
H = TypeVar("H", bound=Handler)
Content = Mapping[str, type[BaseModel] | str]  # by media type: its model, or a description of its bytes

_RECEIVED_AT = web.RequestKey("received_at", float)


@dataclass(frozen=True)
class Call:
    request: web.Request
    caller: Caller | None  # None on a route that needs no keys
    headers: dict[str, str] = field(default_factory=dict)  # for the answer
    named: Participant | None = None  # the caller in the course that the path or the query names

    @property
    def user(self) -> User:
        assert self.caller
        return self.caller.user

    @property
    def credential(self) -> Credential:
        assert self.caller
        assert self.caller.credential
        return self.caller.credential

    @property
    def participant(self) -> Participant:
        """Where the path has a `{course}`."""
        assert self.named
        return self.named

    @property
    def course(self) -> Course:
        return self.participant.course

    @property
    def received_at(self) -> float:
        """When the request's last byte came, however long we have taken since."""
        return self.request.get(_RECEIVED_AT) or time.time()

    def __getitem__(self, path_parameter: str) -> str:
        return self.request.match_info[path_parameter]

    def may(self, action: Action, resource: Resource | None = None) -> bool:
        return policy.allows(self.caller, action, resource)

    def require(self, action: Action, resource: Resource | None = None) -> None:
        if refusal := policy.refusal(self.caller, action, resource):
            raise refusal


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    action: Action
    handler: Handler
    status: int = 200
    takes_course: bool = False  # in its query
    # These describe what the handler reads or writes by itself.
    query: type[BaseModel] | None = None
    accepts: Content = field(default_factory=dict)
    produces: Content = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)  # of the request, each with its meaning

    @property
    def annotations(self) -> dict[str, Any]:
        return typing.get_type_hints(self.handler)

    def served(self, authenticator: Authenticator, store: Store) -> web.RouteDef:
        query, body = self.annotations.get("query"), self.annotations.get("body")

        async def serve(request: web.Request) -> web.StreamResponse:
            request.content.on_eof(lambda: request.__setitem__(_RECEIVED_AT, last_arrival(request)))
            call = Call(request, None if self.action is Action.VISIT else await authenticator.caller_of(request))
            if call.caller and (name := self._course_named_by(request)):
                call = await _in_course(call, name, store)
            call.require(self.action, call.named and call.named.course)
            given = {"query": query_of(request, query)} if query else {}
            answer = await self.handler(call, **given | ({"body": await json_of(request, body)} if body else {}))
            if isinstance(answer, BaseModel):
                return web.json_response(answer.model_dump(mode="json"), status=self.status, headers=call.headers)
            return answer

        return web.route(self.method, self.path, serve)

    def _course_named_by(self, request: web.Request) -> str | None:
        return request.query.get("course") if self.takes_course else request.match_info.get("course")


async def _in_course(call: Call, name: str, store: Store) -> Call:
    if not (participant := await participant_in(store, call.user, name.lower())):
        raise policy.not_in_course(call.user, name)
    return replace(call, named=participant)


def route(method: str, path: str, action: Action, **details: Any) -> Callable[[H], H]:
    """The policy is asked for `action` before the method runs. One that looks a thing up asks again, about that."""

    def declare(handler: H) -> H:
        handler.__dict__["route"] = Route(method, path, action, handler, **details)
        return handler

    return declare


def routes_of(*owners: object) -> Iterator[Route]:
    for owner in owners:
        for name, method in vars(type(owner)).items():
            if inspect.isfunction(method) and (declared := method.__dict__.get("route")):
                yield replace(declared, handler=getattr(owner, name))

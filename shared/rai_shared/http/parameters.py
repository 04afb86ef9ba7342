"""Reads a request's query or JSON body into a model, or refuses it in a sentence."""

from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel, ValidationError

from rai_shared.errors import Refusal
from rai_shared.http.server import MAX_DOCUMENT_SIZE, whole_body

M = TypeVar("M", bound=BaseModel)


def query_of(request: web.Request, model: type[M]) -> M:
    """Without `course`, which any route may be sent, and which the gateway reads before the route does."""
    try:
        return model.model_validate({name: value for name, value in request.query.items() if name != "course"})
    except ValidationError as error:
        raise _refusal("query", error) from None


async def json_of(request: web.Request, model: type[M], limit: int = MAX_DOCUMENT_SIZE) -> M:
    return parsed(await whole_body(request, limit), model)


def parsed(body: bytes | str, model: type[M], *within: str | int) -> M:
    """`within` is the way to this part of a request's body."""
    try:
        return model.model_validate_json(body, strict=True)
    except ValidationError as error:
        raise _refusal("body", error, *within) from None


def _refusal(part: str, error: ValidationError, *within: str | int) -> Refusal:
    problem = error.errors()[0]
    where = ".".join(map(str, (*within, *problem["loc"])))[:100] or "as a whole"
    cause = problem["msg"].removeprefix("Value error, ")[:300]
    return Refusal(400, f"The request's {part} is not valid ({where}: {cause}). See /v1/openapi.yaml.")

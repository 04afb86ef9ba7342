"""The OpenAPI description, written from the routes' declarations and their models."""

import inspect
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import yaml
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, models_json_schema

from rai_gateway.api.responses import Problem
from rai_gateway.api.route import Content, Route
from rai_gateway.auth.policy import Action
from rai_shared.models.courses import COURSE_NAME
from rai_shared.models.jobs import VARIABLE_NAME
from rai_shared.models.users import NAME_PATTERN
from rai_shared.models.volumes import VOLUME_NAME

Json = dict[str, Any]

_JSON = "application/json"
_PATH_PARAMETER = re.compile(r"\{(\w+)(?::(?:[^{}]|\{[^{}]*})*)?}")
_PATH_SCHEMAS = {
    "job": {"type": "string", "pattern": "^[a-z0-9]+$"},
    "name": {"type": "string", "pattern": "^[a-z0-9][a-z0-9._-]*$"},
    "course": {"type": "string", "pattern": f"^{COURSE_NAME}$"},
    "user": {"type": "string", "pattern": f"^{NAME_PATTERN}$"},
    "volume": {"type": "string", "pattern": f"^{VOLUME_NAME}$"},
    "pack": {"type": "string", "pattern": "^[a-f0-9]+$"},
    "secret": {"type": "string", "pattern": f"^{VARIABLE_NAME}$"},
    "credential": {"type": "string", "pattern": "^[a-z0-9]+$"},
    "stamp": {"type": "string", "pattern": "^[a-z0-9]+$"},
    "code": {"type": "string", "pattern": "^[A-Z]{4}-[A-Z]{4}$"},
    "wheel": {"type": "string", "pattern": r"^[\w.-]+\.whl$"},
    "group": {"type": "integer", "minimum": 1, "maximum": 999_999_999},
    "index": {"type": "integer", "minimum": 0, "maximum": 999_999},
    "attempt": {"type": "integer", "minimum": 1, "maximum": 999},
}
_COURSE_IN_QUERY = {
    "name": "course",
    "in": "query",
    "description": "One of your courses. Without it, `default` if that fits, else the only one that does.",
    "schema": _PATH_SCHEMAS["course"],
}
_HEAD = {
    "openapi": "3.1.0",
    "info": {
        "title": "RAI",
        "version": "1",
        "description": "Run a folder in a container on another machine. "
        "Sizes are bytes, durations seconds, instants UTC.",
    },
    "security": [{"keys": []}, {"session": []}],
}
_SECURITY_SCHEMES = {
    "keys": {"type": "http", "scheme": "basic", "description": "The access key and the secret key."},
    "session": {"type": "http", "scheme": "bearer", "description": "From `/v1/session`."},
}


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def openapi_of(routes: Sequence[Route]) -> bytes:
    """Of those whose handlers have a docstring."""
    paths: defaultdict[str, Json] = defaultdict(dict)
    used: list[tuple[type[BaseModel], JsonSchemaMode]] = []
    for route in routes:
        if route.handler.__doc__:
            paths[_PATH_PARAMETER.sub(r"{\1}", route.path)][route.method.lower()] = _operation(route, used)
    _, schemas = models_json_schema(used, ref_template="#/components/schemas/{model}", schema_generator=_WithoutTitles)
    components = {"securitySchemes": _SECURITY_SCHEMES, "schemas": schemas["$defs"]}
    dumper = type("WithoutAliases", (yaml.SafeDumper,), {"ignore_aliases": lambda self, data: True})
    return yaml.dump(_HEAD | {"paths": dict(paths), "components": components}, Dumper=dumper, sort_keys=False).encode()


def _operation(route: Route, used: list[tuple[type[BaseModel], JsonSchemaMode]]) -> Json:
    def content(kinds: Content, mode: JsonSchemaMode) -> Json:
        used.extend((kind, mode) for kind in kinds.values() if not isinstance(kind, str))
        return {media: {"schema": _schema(kind, mode)} for media, kind in kinds.items()}

    summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
    annotations = route.annotations
    accepts = {_JSON: annotations["body"]} if "body" in annotations else route.accepts
    answer = content(route.produces or {_JSON: annotations["return"]}, "serialization")
    problem = content({"application/problem+json": Problem}, "serialization")
    operation: Json = {
        "summary": summary.removesuffix("."),
        "description": description,
        "parameters": _parameters(route),
        "requestBody": accepts and {"required": True, "content": content(accepts, "validation")},
        "responses": {
            str(route.status): {"description": "It succeeded.", "content": answer},
            "default": {"description": Problem.__doc__, "content": problem},
        },
    }
    if "Range" in route.headers:
        operation["responses"]["206"] = {"description": "That range of it.", "content": answer}
    security: Json = {"security": []} if route.action is Action.VISIT else {}
    return {key: value for key, value in operation.items() if value} | security


def _schema(kind: type[BaseModel] | str, mode: JsonSchemaMode) -> Json:
    if isinstance(kind, str):
        return {"description": kind} | ({"type": "string", "format": "binary"} if mode == "validation" else {})
    return {"$ref": f"#/components/schemas/{kind.__name__}"}


def _parameters(route: Route) -> list[Json]:
    model = route.query or route.annotations.get("query")
    query = model.model_json_schema(schema_generator=_WithoutTitles) if model else {"properties": {}}
    in_path = _PATH_PARAMETER.findall(route.path)
    return [
        *({"name": name, "in": "path", "required": True, "schema": _PATH_SCHEMAS[name]} for name in in_path),
        *[_COURSE_IN_QUERY] * route.takes_course,
        *(
            {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": _not_null(schema)}
            for name, schema in query["properties"].items()
        ),
        *(
            {"name": name, "in": "header", "description": meaning, "schema": {"type": "string"}}
            for name, meaning in route.headers.items()
        ),
    ]


def _not_null(schema: Json) -> Json:
    """A query cannot say null; it leaves the parameter out."""
    first, *_ = schema.get("anyOf", [{}])
    return {key: value for key, value in (first | schema).items() if key != "anyOf" and value is not None}

"""What all answers are made of."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PlainSerializer, WithJsonSchema


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def about(description: str) -> Any:
    return Field(description=description)


Instant = Annotated[float, PlainSerializer(iso), WithJsonSchema({"type": "string", "format": "date-time"})]


class Problem(BaseModel):
    """A refusal (4xx) or a fault of the service (5xx). 429 and 503 carry Retry-After."""

    title: str
    status: int
    detail: str = about("The cause and the next step.")


class Health(BaseModel):
    status: Literal["ok"]

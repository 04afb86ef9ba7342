"""Secrets, without their values."""

from pydantic import BaseModel

from rai_gateway.api.responses.base import Instant


class Secret(BaseModel):
    name: str
    set_at: Instant


class Secrets(BaseModel):
    secrets: list[Secret]

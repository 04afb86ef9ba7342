"""Volumes."""

from pydantic import BaseModel, Field

from rai_gateway.api.responses.base import Instant, about


class Version(BaseModel):
    number: int
    files: int = about("With folders and links.")
    size: int
    saved_at: Instant
    saved_by: str
    job: str | None = about("That saved it.")
    kept_until: Instant | None = Field(None, description="Null for the current one.")


class Share(BaseModel):
    kind: str = about("`user`, `team` or `course`.")
    grantee: str
    course: str | None = about("Of a team.")
    write: bool


class Volume(BaseModel):
    owner: str
    name: str
    version: int = about("The current one; 0 until something is saved.")
    files: int = about("With folders and links.")
    size: int
    saved_at: Instant
    write: bool = about("Whether you may.")
    unfinished: int = about("Bytes of uploads that are under way or broke off.")
    shares: list[Share] = about("Only its owner sees them.")


class VolumeHistory(Volume):
    versions: list[Version] = about("Up to 1,000, newest first.")


class Volumes(BaseModel):
    volumes: list[Volume]


class Received(BaseModel):
    """It is stored."""

"""What the staff's requests have in common."""

from typing import Annotated, Self

from pydantic import Base64Bytes, BaseModel, Field, model_validator

from rai_course.actor import Actor
from rai_course.roster import table
from rai_gateway.api.route import Call
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import MIB

COURSE = "/v1/courses/{course}"
ASSIGNMENT = COURSE + "/assignments/{name}"
MAX_BODY_WITH_A_TABLE = table.MAX_SIZE * 4 // 3 + MIB

Line = Annotated[str, Field(max_length=300, pattern=r"^[^\x00-\x1f\x7f]*$")]


class SentFile(BaseModel):
    name: Line = Field(description="For messages.")
    content: Base64Bytes = Field(description="Its bytes as they were saved, in base64.")


class SentTable(BaseModel):
    file: SentFile
    encoding: str | None = Field(None, pattern=r"^[\w-]{1,40}$", description="Such as cp1252, if it is not Unicode.")


class ForSomeone(BaseModel):
    user: Line | None = None
    team: Line | None = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if bool(self.user) == bool(self.team):
            raise ValueError("name either a user or a team")
        return self

    @property
    def whom(self) -> tuple[str, str]:
        """The kind and the name."""
        return ("team", self.team) if self.team else ("user", self.user or "")


class StaffRoutes:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store

    def _actor(self, call: Call) -> Actor:
        return Actor(call.user.name, call.course, self._store, self._settings)

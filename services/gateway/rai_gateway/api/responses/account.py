"""The caller."""

from typing import Literal

from pydantic import BaseModel

from rai_gateway.api.responses.base import Instant, about
from rai_gateway.api.responses.courses import CourseSummary
from rai_gateway.api.responses.submitting import Limits
from rai_shared.models.users import Role


class Usage(BaseModel):
    gpu_hours: float = about("In this week, against `max_gpu_hours`.")
    week_ends_at: Instant
    storage: int = about("Bytes in your volumes, against `max_storage`.")


class Account(BaseModel):
    username: str
    course: str | None = about("Which the next three, `limits` and `gpu_hours` are of. Null if none or several fit.")
    team: str | None
    role: Literal["student", "staff"]
    course_role: Role | None
    courses: list[CourseSummary]
    sees_fleet: bool = about("Whether you may read `/v1/load`.")
    access_key: str
    scope: Literal["keys", "full", "read"] = about("What this request came with: keys, or a session of that scope.")
    limits: Limits
    usage: Usage

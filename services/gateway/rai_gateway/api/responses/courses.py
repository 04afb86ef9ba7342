"""Courses, as the caller is in them."""

from pydantic import BaseModel

from rai_gateway.api.responses.base import about
from rai_gateway.api.responses.submitting import Limits
from rai_shared.models.users import Role


class CourseSummary(BaseModel):
    name: str
    title: str
    role: Role = about("Yours.")
    team: str | None
    archived: bool = about("It can be read, and takes no jobs and no changes.")


class Courses(BaseModel):
    courses: list[CourseSummary] = about("By name.")


class Course(CourseSummary):
    limits: Limits = about("Of your jobs in it.")
    queues: tuple[str, ...] = about("Its jobs go to these alone, and by default to the first. Empty for any.")
    free_days: int = about("Late days without a penalty, for each student over the whole term.")
    chosen: dict[str, str] = about("The limits that its instructors have set, as text.")
    ceilings: dict[str, str] = about("The most that they may set, as text. One that is left out has no ceiling.")

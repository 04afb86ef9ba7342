"""A course, and one person's part in it."""

import shlex
from typing import Literal, NamedTuple, Self

from rai_shared.models.record import Revised
from rai_shared.models.users import DEFAULT_COURSE, STAFF_USER, Grants, Membership, Role, User

COURSE_NAME, COURSE_NAME_RULE = "[a-z0-9][a-z0-9._-]{0,63}", "up to 64 letters, digits and . _ -"


class Course(Revised):
    version: Literal[1] = 1
    name: str
    title: str = ""
    limits: Grants = Grants()  # its instructors' choice, which counts only as far as the ceilings go
    free_days: int = 0  # late days without a penalty, for each student over all its assignments
    archived: bool = False  # it can be read, and takes no jobs and no changes by its staff
    created_at: float = 0

    # The operator's.
    ceilings: Grants = Grants()
    share: float = 1  # of a busy fleet, against the shares of the other courses that want it
    queues: tuple[str, ...] = ()  # its jobs go to these alone, and by default to the first

    @property
    def flag(self) -> str:
        """For a command that a message suggests."""
        return "" if self.name == DEFAULT_COURSE else f" --course {self.name}"


class Participant(NamedTuple):
    """A user in one of their courses."""

    user: User
    course: Course
    membership: Membership

    @classmethod
    def staff_of(cls, course: Course) -> Self:
        """For the staff's specs and graders, which only the course's ceilings limit."""
        return cls(STAFF_USER, course.but(limits=Grants()), Membership(course=course.name))

    @property
    def name(self) -> str:
        return self.user.name

    @property
    def role(self) -> Role:
        return self.membership.role

    @property
    def team(self) -> str | None:
        return self.membership.team

    @property
    def email(self) -> str:
        return self.membership.email or self.user.email

    @property
    def grant_command(self) -> str:
        """How the operator begins to give them more."""
        if self.user is STAFF_USER:
            return f"raid course set {self.course.name}"
        return f"raid user set {shlex.quote(self.name)}{self.course.flag}"

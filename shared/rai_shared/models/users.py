"""Users, their keys, the courses that they are in, and what the operator has granted them there."""

import hashlib
import hmac
import secrets
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import model_validator

from rai_shared.models.record import Record, Revised
from rai_shared.units import duration_text, size_text

NAME_PATTERN, NAME_RULE = "[A-Za-z0-9][A-Za-z0-9._@'+-]{0,63}", "up to 64 letters, digits and . _ @ ' + -"
# No user can have these names.
STAFF = "+staff"  # owns the jobs that grade or rerun submissions
REMOVED = "+removed"  # owns what a user who has been removed had handed in for a team
SERVICE_OWNERS = STAFF, REMOVED

DEFAULT_COURSE = "default"  # every store has it, and it holds all that was stored before there were courses


class Grants(Record):
    """Limits, each in place of the setting of the same name. One that is None changes nothing."""

    max_time: float | None = None
    max_memory: int | None = None
    max_disk: int | None = None
    max_cores: int | None = None
    max_nodes: int | None = None
    max_running: int | None = None
    max_waiting: int | None = None
    max_rate: int | None = None
    max_storage: int | None = None
    max_gpu_hours: float | None = None
    network: bool | None = None
    build: bool | None = None
    profiling: bool | None = None

    @property
    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    def as_text(self) -> dict[str, str]:
        return {name: _limit_text(name, value) for name, value in self.given.items()}


def _limit_text(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    shown = {"max_time": duration_text, "max_memory": size_text, "max_disk": size_text, "max_storage": size_text}
    return shown.get(name, "{:.15g}".format)(value)


class Role(StrEnum):
    INSTRUCTOR = "instructor"
    TA = "ta"
    STUDENT = "student"

    @property
    def is_staff(self) -> bool:
        return self is not Role.STUDENT

    @property
    def kind(self) -> Literal["student", "staff"]:
        """All that a released client knows of roles."""
        return "staff" if self.is_staff else "student"


class Membership(Record):
    """What a user is in one course."""

    course: str
    role: Role = Role.STUDENT
    team: str | None = None
    email: str = ""  # as this course's roster gives it
    section: str = ""
    lms_id: str = ""  # what Canvas calls ID
    sis_id: str = ""  # their number at the school
    grants: Grants = Grants()  # from the operator, so they win over the course's limits and ceilings


class Binding(Record):
    """The campus sign-in that gets into an account."""

    issuer: str
    subject: str
    address: str = ""  # in lower case, if the provider had verified one
    is_linked: bool = False  # by someone who was in the account, and not by a claim


class User(Revised):
    version: Literal[1] = 1
    name: str
    access_key: str
    secret_hash: str
    memberships: tuple[Membership, ...]
    full_name: str = ""
    email: str = ""
    disabled: bool = False
    salt: str = ""  # random; none for a user whom an earlier release has added
    binding: Binding | None = None

    # An instructor can make an account of any free name, and enter it. So other courses cannot trust it by its name.
    made_by: str = ""  # the course whose roster made it; none if the operator did
    confirmed_in: tuple[str, ...] = ()  # the courses whose invitations its holder has accepted
    is_confirmed: bool = False  # for all courses, by the operator or the provider

    @classmethod
    def new(cls, name: str, **facts: Any) -> Self:
        """To which nobody has a key."""
        return cls(name=name, access_key=new_keys()[0], secret_hash="", salt=secrets.token_hex(8), **facts)

    @model_validator(mode="before")
    @classmethod
    def _from_before_courses(cls, stored: Any) -> Any:
        """Such a record has a role, a team and grants of its own, be it in a store or in a backup."""
        if not isinstance(stored, dict) or "memberships" in stored:
            return stored
        role = Role.INSTRUCTOR if stored.get("role") == "staff" else Role.STUDENT
        kept = {field: stored[field] for field in ("team", "grants") if field in stored}
        return stored | {"memberships": [{"course": DEFAULT_COURSE, "role": role, **kept}]}

    @property
    def identity(self) -> str:
        """For what is derived from a user and outlasts them, so that a later user of the name inherits none of it."""
        return f"{self.name} {self.salt}" if self.salt else self.name

    @property
    def namespace(self) -> str:
        """Of their images."""
        return hashlib.sha256(self.identity.encode()).hexdigest()[:32]

    def membership_in(self, course: str) -> Membership | None:
        return next((each for each in self.memberships if each.course == course), None)

    def with_membership(self, membership: Membership) -> Self:
        memberships = (*self.without_membership(membership.course).memberships, membership)
        return self.but(memberships=tuple(sorted(memberships, key=lambda each: each.course)))

    def without_membership(self, course: str) -> Self:
        return self.but(memberships=tuple(each for each in self.memberships if each.course != course))

    @property
    def is_vouched_for(self) -> bool:
        return self.is_confirmed or not self.made_by

    @property
    def is_unclaimed(self) -> bool:
        """A roster has made it, and nobody has been in it."""
        return not (self.is_vouched_for or self.confirmed_in)

    def has_joined(self, course: str) -> bool:
        """Whether its holder is known to be the person whom that course's roster means."""
        if self.is_vouched_for or course in self.confirmed_in:
            return True
        membership, address = self.membership_in(course), self.binding and self.binding.address
        return bool(membership and address and membership.email.lower() == address)

    def vouched_for(self) -> Self:
        """As it is handed to its true owner, with nothing left by which an earlier holder could get in."""
        return self if self.is_vouched_for else self.without_credentials().but(is_confirmed=True, binding=None)

    def without_credentials(self) -> Self:
        """Every key, session and invitation names the access key, and ends with it."""
        binding = None if self.binding and self.binding.is_linked else self.binding
        return self.but(access_key=new_keys()[0], secret_hash="", binding=binding)

    def holds(self, secret_key: str) -> bool:
        return hmac.compare_digest(self.secret_hash, hash_secret(secret_key))


STAFF_USER = User(name=STAFF, access_key="", secret_hash="", memberships=())  # is not stored


def new_keys() -> tuple[str, str]:
    """An access key and a secret key. The prefixes keep YAML from reading either as a number."""
    return f"ak{secrets.token_hex(9)}", f"sk{secrets.token_hex(24)}"


def hash_secret(secret_key: str) -> str:
    # 192 random bits cannot be guessed, so a slow password hash would only slow every request.
    return hashlib.sha256(secret_key.encode()).hexdigest()

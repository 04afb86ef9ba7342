"""The audit log of a course: who changed what, when, and what it was before."""

from typing import Literal

from rai_shared.models.record import Record

OPERATOR = "+operator"  # the actor of what `raid` does; no user can have this name

Values = dict[str, str | float | bool | None]  # as people read them, by the name of each


class AuditEntry(Record):
    """It is about one person at most, so that their removal can take it along."""

    version: Literal[1] = 1
    id: str
    course: str
    at: float
    actor: str
    action: str  # one word, such as `extend`
    summary: str  # a sentence, without the actor
    assignment: str = ""
    user: str = ""
    before: Values | None = None  # None for what is new
    after: Values | None = None

"""The time at which someone began to hand in, fixed before their files have come."""

from rai_shared.models.record import Record
from rai_shared.units import MINUTE

HOLDS_FOR = 10 * MINUTE


class Stamp(Record):
    id: str
    course: str
    assignment: str
    owner: str
    entrant: str
    digest: str  # the exact one of the source that is to come
    extras: str  # a digest of what the request will say beside that source
    at: float
    renewed_from: float | None = None  # its first time
    is_withdrawn: bool = False

    @property
    def first_at(self) -> float:
        return self.renewed_from or self.at

    @property
    def holds_until(self) -> float:
        return self.at + HOLDS_FOR

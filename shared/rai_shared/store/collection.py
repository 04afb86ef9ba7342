"""Records of one kind. Each adapter implements this once, so a new kind needs only its `Schema`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from rai_shared.models.record import Record

R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Schema(Generic[R]):
    """Records are looked up by the fields that it names, and by no others."""

    name: str  # of the table or collection
    record: type[R]
    key: tuple[str, ...]
    order: str | None = None  # of lists; by default the key's last field
    unique: tuple[str, ...] = ()  # other fields that each identify a record
    indexes: tuple[tuple[str, ...], ...] = ()

    @property
    def ordered_by(self) -> str:
        return self.order or self.key[-1]

    def key_of(self, record: R) -> dict[str, object]:
        return {field: getattr(record, field) for field in self.key}


class Collection(ABC, Generic[R]):
    @abstractmethod
    async def create(self) -> None:
        """Makes what is missing of its table and indexes."""

    @abstractmethod
    async def add(self, record: R) -> bool:
        """False, and nothing changes, if its key is taken."""

    @abstractmethod
    async def put(self, record: R) -> None:
        """Replaces any with the same key."""

    @abstractmethod
    async def replace(self, record: R) -> bool:
        """Writes the next revision of a `Revised` record. False if someone has written since this one was read."""

    @abstractmethod
    async def get(self, **identity: object) -> R | None:
        """By its key, or by a unique field."""

    @abstractmethod
    async def get_many(self, keys: Sequence[str]) -> list[R]:
        """Those that exist, in any order. Only where the key is one field."""

    @abstractmethod
    async def find(self, **equal: object) -> list[R]:
        """In order."""

    @abstractmethod
    async def latest(self, limit: int, **equal: object) -> list[R]:
        """The last ones in order, the very last first."""

    @abstractmethod
    async def highest(self, **equal: object) -> float | None:
        """Of the field that orders them. It reads no record."""

    @abstractmethod
    async def since(self, start: float) -> list[R]:
        """In order, from this value of the field that orders them."""

    @abstractmethod
    async def delete(self, **equal: object) -> None:
        """All that `find` would return."""

    @abstractmethod
    async def delete_many(self, keys: Sequence[str]) -> None:
        """All that `get_many` would return."""

    @abstractmethod
    async def delete_before(self, start: float) -> None:
        """All that `since` would leave out."""

    async def update(self, change: Callable[[R], R], **key: object) -> R | None:
        """Reads and changes it anew for as long as someone else writes first. None if there is no such record."""
        while stored := await self.get(**key):
            if await self.replace(record := change(stored)):
                return record
        return None

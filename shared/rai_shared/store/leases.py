"""A duty that one process at a time does, and that another takes over when it stops or dies."""

import time

from rai_shared.models.record import Revised
from rai_shared.store.collection import Collection


class LeaseRecord(Revised):
    duty: str
    holder: str
    until: float


class Lease:
    """It only spares work. Clocks differ and processes stall, so the duty must be safe for two at once."""

    def __init__(self, records: Collection[LeaseRecord], duty: str, holder: str, seconds: float) -> None:
        self._records, self._duty, self._holder, self._seconds = records, duty, holder, seconds
        self._renew_at = 0.0

    async def hold(self) -> bool:
        """Takes or renews it, unless another process has it. Call it several times within its `seconds`."""
        if (now := time.time()) < self._renew_at:
            return True
        ours = LeaseRecord(duty=self._duty, holder=self._holder, until=now + self._seconds)
        if not (stored := await self._records.get(duty=self._duty)):
            is_held = await self._records.add(ours)
        else:
            is_free = stored.holder == self._holder or stored.until <= now
            is_held = is_free and await self._records.replace(ours.but(revision=stored.revision))
        self._renew_at = now + self._seconds / 4 if is_held else 0
        return is_held

    async def release(self) -> None:
        """So that the next holder need not wait for it to run out."""
        self._renew_at = 0
        if (stored := await self._records.get(duty=self._duty)) and stored.holder == self._holder:
            await self._records.replace(stored.but(until=0))

    async def offer(self) -> None:
        """Lets another process take it. `hold` stays true until its next renewal, so a lone holder never pauses."""
        stored, now = await self._records.get(duty=self._duty), time.time()
        if stored and stored.holder == self._holder and stored.until > now:
            await self._records.replace(stored.but(until=0))
            self._renew_at = now + self._seconds / 4

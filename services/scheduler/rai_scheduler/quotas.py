"""What is left of this week's GPU-hours, for the owners whose jobs wait for GPUs."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass

from rai_shared.admission import settings_for
from rai_shared.gpu_quota import gpu_hours_used
from rai_shared.models.jobs import Job
from rai_shared.models.usage import JobUsage, Period, week_of
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import HOUR

_GRANTS_READ_EVERY = 5  # seconds


@dataclass
class _Account:
    read_at: float = 0
    allowed: float | None = None  # GPU-seconds, as is the next
    used: float | None = None  # by ended attempts: read once, and then counted here, since only we end them


class GpuQuotas:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._week = Period(0, 0)
        self._accounts: dict[str, _Account] = {}

    async def seconds_left(self, owners: Collection[str], now: float) -> dict[str, float]:
        """For those of them who have a quota. What still runs is not taken off."""
        if week_of(now) != self._week:
            self._week, self._accounts = week_of(now), {}
        self._accounts = {owner: self._accounts.get(owner) or _Account() for owner in owners}
        stale = [owner for owner, account in self._accounts.items() if abs(now - account.read_at) >= _GRANTS_READ_EVERY]
        await asyncio.gather(*(self._read(owner, now) for owner in stale))
        accounts = self._accounts.items()
        return {owner: each.allowed - (each.used or 0) for owner, each in accounts if each.allowed is not None}

    def note_change(self, before: Job, after: Job) -> None:
        if (account := self._accounts.get(after.owner)) and account.used is not None:
            earlier, later = (JobUsage.of(job).gpu_seconds(self._week, None) for job in (before, after))
            account.used += later - earlier

    async def _read(self, owner: str, now: float) -> None:
        account, user = self._accounts[owner], await self._store.users.get(name=owner)
        hours = settings_for(user, self._settings).max_gpu_hours if user else None
        account.read_at, account.allowed = now, None if hours is None else hours * HOUR
        if hours is not None and account.used is None:
            account.used = await gpu_hours_used(self._store, owner, now, with_running=False) * HOUR

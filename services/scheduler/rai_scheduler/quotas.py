"""What is left of this week's GPU-hours, for those whose jobs wait for GPUs."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass

from rai_shared.admission import settings_for
from rai_shared.courses import participant_in
from rai_shared.gpu_quota import gpu_hours_used
from rai_shared.models.jobs import Job
from rai_shared.models.usage import JobUsage, Period, QuotaHolder, week_of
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
        self._accounts: dict[QuotaHolder, _Account] = {}

    async def seconds_left(self, holders: Collection[QuotaHolder], now: float) -> dict[QuotaHolder, float]:
        """For those of them who have a quota. What still runs is not taken off."""
        if week_of(now) != self._week:
            self._week, self._accounts = week_of(now), {}
        self._accounts = {holder: self._accounts.get(holder) or _Account() for holder in holders}
        stale = [holder for holder, each in self._accounts.items() if abs(now - each.read_at) >= _GRANTS_READ_EVERY]
        await asyncio.gather(*(self._read(holder, now) for holder in stale))
        accounts = self._accounts.items()
        return {holder: each.allowed - (each.used or 0) for holder, each in accounts if each.allowed is not None}

    def note_change(self, before: Job, after: Job) -> None:
        if (account := self._accounts.get(QuotaHolder.of(after))) and account.used is not None:
            earlier, later = (JobUsage.of(job).gpu_seconds(self._week, None) for job in (before, after))
            account.used += later - earlier

    async def _read(self, holder: QuotaHolder, now: float) -> None:
        account, user = self._accounts[holder], await self._store.users.get(name=holder.owner)
        participant = user and await participant_in(self._store, user, holder.course)
        allowed = settings_for(participant, self._settings) if participant else self._settings  # they have left it
        hours = allowed.max_gpu_hours if user else None
        account.read_at, account.allowed = now, None if hours is None else hours * HOUR
        if hours is not None and account.used is None:
            account.used = await gpu_hours_used(self._store, holder, now, with_running=False) * HOUR

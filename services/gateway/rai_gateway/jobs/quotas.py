"""How much a user may submit. Jobs of all their courses count, against the limits of the one that is submitted to."""

import asyncio
import time
from collections.abc import Sequence
from weakref import WeakValueDictionary

from rai_shared.admission import settings_for
from rai_shared.errors import Refusal
from rai_shared.gpu_quota import check_gpu_quota
from rai_shared.http.rate_limits import wait_needed
from rai_shared.loops import both
from rai_shared.models.courses import Participant
from rai_shared.models.jobs import Job
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import MINUTE


class Quotas:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._accepting: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def turn_of(self, submitter: Participant) -> asyncio.Lock:
        """Held from a check of the user's limits until the write, or a burst would pass the check together."""
        return self._accepting.setdefault(submitter.name, asyncio.Lock())

    async def check_one_more(self, submitter: Participant) -> None:
        await both(self.check_rate(submitter), self.check_waiting(submitter))

    async def check_rate(self, submitter: Participant) -> None:
        most, now = settings_for(submitter, self._settings).max_rate, time.time()
        if wait := wait_needed(await self._store.jobs.submission_times(submitter.name, since=now - MINUTE), most, now):
            raise Refusal(429, f"You may submit {most} jobs a minute. Wait {wait}s.", retry_after=wait)

    async def check_waiting(self, submitter: Participant, group: int | None = None, added_to_it: int = 0) -> None:
        allowed, waiting = settings_for(submitter, self._settings), await self._store.jobs.count_waiting(submitter.name)
        groups = {number: count for number, count in waiting.items() if number}
        if waiting.get(None, 0) + len(groups.keys() - {group}) >= allowed.max_waiting:
            detail = f"You have {sum(waiting.values())} jobs waiting, which is the limit."
        elif sum(groups.values()) + added_to_it > (most := 3 * allowed.max_group):
            detail = f"Your groups have {sum(groups.values()):,} jobs waiting, and may have {most:,}."
        else:
            return
        raise Refusal(429, f"{detail} Cancel some, or wait for them.", retry_after=10)

    async def check_gpu_hours(self, submitter: Participant, jobs: Sequence[Job]) -> None:
        await check_gpu_quota(self._store, self._settings, submitter, jobs)

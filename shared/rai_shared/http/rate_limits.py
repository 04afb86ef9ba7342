"""Limits on how often something may happen in a minute."""

import math
import time
from collections import OrderedDict, deque
from collections.abc import Sequence

from aiohttp import web

from rai_shared.courses import settings_in_each_course
from rai_shared.errors import Refusal
from rai_shared.models.users import User
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import MINUTE


def wait_needed(times: Sequence[float], limit: int, now: float) -> int:
    """Seconds until one more is allowed, given the last minute's times, oldest first."""
    return max(1, math.ceil(times[-limit] + MINUTE - now)) if len(times) >= limit else 0


class RateWindow:
    """Counts in this process, for things that leave no trace in the store."""

    def __init__(self) -> None:
        self._times: OrderedDict[str, deque[float]] = OrderedDict()  # least recently counted first

    def count(self, key: str, limit: int) -> int:
        """Counts one and returns 0, or returns the seconds to wait."""
        now = time.monotonic()
        while self._times and next(iter(self._times.values()))[-1] <= now - MINUTE:
            self._times.popitem(last=False)
        times = self._times.setdefault(key, deque())
        while times and times[0] <= now - MINUTE:
            times.popleft()
        if not (wait := wait_needed(times, limit, now)):
            times.append(now)
            self._times.move_to_end(key)
        return wait


class RateLimit:
    """For a step on the way to a job. It is twice the rate of jobs, since some such steps lead to none."""

    def __init__(self, settings: Settings, store: Store, action: str) -> None:
        self._settings, self._store, self._action, self._window = settings, store, action, RateWindow()

    async def use(self, user: User) -> None:
        limit = 2 * max(each.max_rate for each in await settings_in_each_course(self._store, user, self._settings))
        if wait := self._window.count(user.name, limit):
            raise Refusal(429, f"You may {self._action} {limit} times a minute. Wait {wait}s.", retry_after=wait)


class AddressLimit:
    """For the steps of signing in, which need no keys."""

    def __init__(self, limit: int) -> None:
        self._limit, self._window = limit, RateWindow()

    def use(self, request: web.Request) -> None:
        if wait := self._window.count(request.remote or "", self._limit):
            raise Refusal(429, f"There were too many sign-ins from your address. Wait {wait}s.", retry_after=wait)

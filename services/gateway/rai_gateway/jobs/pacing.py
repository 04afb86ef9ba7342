"""Lets new work in no faster than the service gets through what it has, so that grades and pages stay quick."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator

from prometheus_client import Gauge

WAITING = Gauge("rai_submissions_paced", "Stamped submissions that wait for a busy gateway to take them")

_GAP_FOR_DELAY = 0.5  # tuned on the benchmark's deadline night
_LONGEST_DELAY = 2  # seconds; so one huge project holds nobody up for long
_WEIGHT_OF_A_SAMPLE = 1 / 8


class Pacer:
    """The longer recent turns took than the quickest, the further apart the next ones begin.

    A turn passes through this process, the store and the archiver, so it tells of whichever is busy.
    """

    def __init__(self) -> None:
        self._line, self._last_began_at = asyncio.Lock(), 0.0
        self._quickest, self._delay = math.inf, 0.0

    def has_a_line(self) -> bool:
        return self._line.locked()

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        with WAITING.track_inprogress():
            async with self._line:
                await asyncio.sleep(self._last_began_at + _GAP_FOR_DELAY * self._delay - time.monotonic())
                self._last_began_at = began_at = time.monotonic()
        yield
        took = time.monotonic() - began_at
        self._quickest = min(self._quickest, took)
        self._delay += _WEIGHT_OF_A_SAMPLE * (min(took - self._quickest, _LONGEST_DELAY) - self._delay)

"""Lets new work in no faster than a gateway gets through what it has, so that it stays quick for those who read."""

import asyncio
import time

from prometheus_client import Gauge

WAITING = Gauge("rai_submissions_paced", "Stamped submissions that wait for a busy gateway to take them")

_GAP_FOR_LAG = 3  # found with the benchmark's deadline night: more leaves the gateway idle, and less makes it slow
_LONGEST_GAP = 0.5  # seconds
_WEIGHT_OF_A_SAMPLE = 1 / 32


class Pacer:
    """How late the event loop wakes a sleeper tells how busy the process is, whatever with."""

    def __init__(self) -> None:
        self._line, self._last_at, self._lag = asyncio.Lock(), 0.0, 0.0

    def has_a_line(self) -> bool:
        return self._line.locked()

    async def wait_turn(self) -> None:
        with WAITING.track_inprogress():
            async with self._line:
                now = time.monotonic()
                due_at = max(self._last_at + min(_GAP_FOR_LAG * self._lag, _LONGEST_GAP), now)
                await asyncio.sleep(due_at - now)
                self._last_at = time.monotonic()
                self._lag += _WEIGHT_OF_A_SAMPLE * (self._last_at - due_at - self._lag)

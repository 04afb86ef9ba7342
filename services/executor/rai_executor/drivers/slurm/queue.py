"""Our jobs in Slurm's queue. One `squeue` serves them all, and one `sbatch` or `scancel` runs at a time.

A job is known by its name, since its id may have been lost with an answer, or with an earlier boot of the executor.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Sequence
from typing import NoReturn

import structlog

from rai_executor.drivers import OnPending
from rai_executor.drivers.slurm import commands
from rai_executor.drivers.slurm.commands import Entry, NoAnswer, NoRoom
from rai_shared.errors import Unavailable
from rai_shared.loops import Changes, wait_for
from rai_shared.units import MINUTE

log = structlog.get_logger()

FORGOTTEN = "FORGOTTEN"  # stands for the state of a job that Slurm no longer lists
ENDED = {"COMPLETED", "FAILED", "CANCELLED", "PREEMPTED", "TIMEOUT", "DEADLINE", "OUT_OF_MEMORY", FORGOTTEN}
ENDED |= {"NODE_FAIL", "BOOT_FAIL"}
_TIME_TO_COMPLETE = 10  # seconds
_IDLE_INTERVAL = 5 * MINUTE
_LONGEST_BACK_OFF = 6  # intervals


class Queue:
    def __init__(self, prefix: str, interval: float) -> None:
        self.prefix, self._interval = prefix, interval
        self.trouble: str | None = None
        self._entries: list[Entry] = []
        self._by_name: dict[str, Entry] = {}
        self._looked_at, self._busy_at = -math.inf, -math.inf
        self._looks, self._has_work = Changes(), asyncio.Event()
        self._held: dict[str, float] = {}  # since when Slurm should know each
        self._ids: dict[str, int] = {}
        self._submitting, self._cancelling = asyncio.Lock(), asyncio.Lock()
        self._submitters: list[OnPending] = []
        self._holdup: str | None = None  # of them all
        self._unwanted: set[int] = set()
        self._strays: set[int] = set()

    # Looking

    async def run(self) -> NoReturn:
        pause = self._interval
        while True:
            await asyncio.sleep(pause)
            if not (self._held or self._strays or self.trouble or time.monotonic() < self._busy_at + MINUTE):
                self._has_work.clear()
                await wait_for(self._has_work, _IDLE_INTERVAL)
            try:
                await self.look()
                self.trouble, pause = None, self._interval
            except Unavailable as error:
                self.trouble, pause = str(error), min(2 * pause, _LONGEST_BACK_OFF * self._interval)

    async def look(self) -> None:
        began = time.monotonic()
        self._entries = [entry for entry in await commands.entries() if entry.name.startswith(self.prefix)]
        # Of two with one name, the one that has not ended counts, or else the later.
        ranked = sorted(self._entries, key=lambda entry: (entry.state not in ENDED, entry.id))
        self._by_name, self._looked_at = {entry.name: entry for entry in ranked}, began
        self._looks.announce()

    async def _next_look(self) -> None:
        now = time.monotonic()
        await self._looks.until(lambda: self._looked_at > now)

    def entry(self, name: str) -> Entry | None:
        """None until there has been a look since it was submitted."""
        if self._looked_at < self._held[name]:
            return None
        return self._by_name.get(name) or Entry(0, FORGOTTEN, None, "", name)

    async def final_state(self, name: str) -> str:
        """Of a job that is ending. Empty if Slurm takes long over it, as with a slow epilog."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._interval + _TIME_TO_COMPLETE):
                while not ((entry := self.entry(name)) and entry.state in ENDED):
                    await self._looks.next.wait()
                return entry.state
        return ""

    def id_of(self, name: str) -> int | None:
        """Of a job that is held, and is not known to have ended."""
        if name not in self._held:
            return None
        if entry := self.entry(name):  # a controller that has lost a job gives its id to another
            return entry.id if entry.state not in ENDED else None
        return self._ids.get(name)

    def lists(self, name: str) -> bool:
        return name in self._by_name

    # Submitting

    def adopt(self, name: str) -> None:
        self._held[name] = -math.inf
        self._has_work.set()

    async def submit(self, name: str, options: Sequence[str], script: str, on_pending: OnPending) -> None:
        """The caller releases the name, even if this fails."""
        self._held[name] = math.inf
        self._submitters.append(on_pending)
        try:
            if self._holdup:
                on_pending(self._holdup)
            async with self._submitting:
                await self._persist(name, [*options, f"--job-name={name}"], script)
        finally:
            self._submitters.remove(on_pending)
        self._held[name] = time.monotonic()

    async def _persist(self, name: str, options: Sequence[str], script: str) -> None:
        pause = self._interval / 4
        try:
            while True:
                try:
                    self._ids[name] = await commands.submit(options, script)
                    return
                except NoRoom:
                    self._hold_up("waiting for room in Slurm's queue, where the service has as many jobs as it may")
                except NoAnswer:
                    self._hold_up("waiting for Slurm's controller, which does not answer")
                    await self._next_look()
                    if self.lists(name):
                        return
                await asyncio.sleep(pause := min(2 * pause, _LONGEST_BACK_OFF * self._interval))
        finally:
            self._holdup = None
            self._has_work.set()

    def _hold_up(self, reason: str) -> None:
        self._holdup = reason
        self._has_work.set()
        for on_pending in self._submitters:
            on_pending(reason)

    # Cancelling

    async def release(self, name: str, *, ends_by_itself: bool) -> None:
        if name not in self._held:
            return
        job_id = self.id_of(name)
        self._ids.pop(name, None)
        del self._held[name]
        self._busy_at = time.monotonic()
        if job_id and not ends_by_itself:
            with contextlib.suppress(Unavailable):  # then it is a stray
                await self._cancel({job_id})

    async def cancel_strays(self) -> None:
        """Those that nobody holds, after two looks. At the first, a job that has been released may be cleaning up."""
        await self._next_look()
        live = (entry for entry in self._entries if entry.state not in {*ENDED, "COMPLETING"})
        earlier, self._strays = self._strays, {entry.id for entry in live if entry.name not in self._held}
        if strays := earlier & self._strays:
            log.info("cancelling stray jobs in Slurm", ids=sorted(strays))
            await self._cancel(strays)

    async def _cancel(self, job_ids: set[int]) -> None:
        self._unwanted |= job_ids
        async with self._cancelling:  # whoever is next takes all that have gathered meanwhile
            batch, self._unwanted = self._unwanted, set()
            if batch:
                await commands.cancel(batch)

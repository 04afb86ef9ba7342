import asyncio
import contextlib
import time

from rai_scheduler import service
from rai_shared.bus.memory import MemoryBus
from rai_shared.loops import alongside
from rai_shared.settings import Settings


async def test_a_scheduler_keeps_its_lease_while_it_reads_a_long_queue(world, monkeypatch):
    store, renewals = world.store, asyncio.Queue()
    lead = store.deployment.lead

    async def noted(name, now, until):
        try:
            return await lead(name, now, until)
        finally:
            renewals.put_nowait(until)

    monkeypatch.setattr(service, "RECONCILE_INTERVAL", 0.01)
    monkeypatch.setattr(service, "long_lived_objects", contextlib.nullcontext)  # it would freeze the other tests'
    monkeypatch.setattr(store.deployment, "lead", noted)
    monkeypatch.setattr(store.jobs, "live", asyncio.Event().wait)

    async with alongside(service.Scheduler(Settings(), store, MemoryBus(), None, "first").run()), asyncio.timeout(30):
        first_end, _ = await renewals.get(), await renewals.get()
        assert not await lead("standby", now=first_end, until=time.time() + 60)

"""Erasing one person's data, whether or not the services run.

Each thing goes before the record by which it is found, and the account last. So an erasure that was interrupted is
simply run again, and nobody can take the name meanwhile.
"""

import asyncio
from collections.abc import Callable

from rai_admin.bootstrap.adapters import make_data_folder
from rai_admin.commands.fleet import has_scheduler
from rai_admin.erasure import records
from rai_admin.erasure.belongings import Belongings, belongings_of
from rai_admin.erasure.files import Files
from rai_admin.erasure.images import erase_images
from rai_shared.blobs import Blobs
from rai_shared.models.users import User
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import counted


async def erase(store: Store, blobs: Blobs, settings: Settings, user: User, say: Callable[[str], None]) -> None:
    # Out of the team too, whose next submission would credit them.
    await store.users.update(lambda stored: stored.but(disabled=True, team=None), name=user.name)
    make_data_folder(settings)
    files, found = Files(store, blobs, scratch=settings.data), await belongings_of(store, user)
    while True:
        if found.live_jobs:
            say(f"Cancelling {counted(len(found.live_jobs), 'job')}, and waiting for the end.")
            await _cancel(store, found)
        if found.has_images:
            say(await erase_images(settings, user))
        await files.erase(found)
        await records.erase(store, found)
        await files.erase_results(found)  # an archiver may have stored a log in between
        # A request that was under way, or the grading loop, may have added something.
        if (found := await belongings_of(store, user)).is_empty:
            break
    if not await has_scheduler(store):  # one that runs forgets the name by itself
        await store.deployment.post_snapshot((await store.deployment.snapshot()).without(user.name))
    await store.users.delete(name=user.name)
    await store.drop_journal()


async def _cancel(store: Store, found: Belongings) -> None:
    """With no scheduler there is nothing to wait for: the next one stops whatever the store does not know."""
    for group in found.groups:
        await store.jobs.request_cancel_of(group)
    for job in await store.jobs.get_many(found.live_jobs):
        if not job.cancel_requested:
            await store.jobs.request_cancel(job.id)
    while await store.jobs.live_among(found.live_jobs) and await has_scheduler(store):  # noqa: ASYNC110
        await asyncio.sleep(0.2)

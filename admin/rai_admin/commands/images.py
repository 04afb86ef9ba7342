"""`raid image`: puts an image, or a new version of its tag, on every executor, also on those that join later."""

import argparse
import asyncio
import secrets
import sys
import time

from rai_admin.bootstrap.adapters import has_archivers_blobs, open_blobs
from rai_admin.commands.fleet import has_scheduler
from rai_admin.commands.users import user_named
from rai_executor.drivers import Image
from rai_executor.drivers.factory import LocalImages, open_local_images
from rai_shared.errors import Misconfigured
from rai_shared.models.features import Feature
from rai_shared.models.fleet import ExecutorRow, SharedImage
from rai_shared.models.images import canonical, image_named, own_name
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import DAY


async def pull(store: Store, settings: Settings, arguments: argparse.Namespace) -> int:
    return await _share(store, settings, SharedImage(name=_named(arguments.name), stamp=secrets.token_hex(16)))


async def publish(store: Store, settings: Settings, arguments: argparse.Namespace) -> int:
    """From this machine's engine, through the blobs, so it needs no registry."""
    name = _named(arguments.name)
    async with open_local_images(settings) as engine:
        image = await _find(engine, store, name, arguments.user)
        shared = SharedImage(
            name=_named(arguments.new_name or name),
            stamp=secrets.token_hex(16),
            image_id=image.id,
            architecture=image.architecture,
        )
        if not has_archivers_blobs(settings):  # no refusal, since executors on this engine need no copy
            print(
                f"No archiver uses {settings.data}, so executors on other engines cannot get the image. "
                "For those, run this on the archiver's machine, with its RAID_DATA or RAID_S3_*.",
                file=sys.stderr,
            )
        await store.expiry.keep([shared.blob_key], time.time() + DAY)
        await open_blobs(settings).put(shared.blob_key, engine.export_image(image.id))
        await store.expiry.keep([shared.blob_key], time.time() + 36500 * DAY)
    return await _share(store, settings, shared)


def _named(text: str) -> str:
    try:
        return canonical(image_named(text))
    except ValueError as error:
        raise Misconfigured(f"{error}.") from None


async def _find(engine: LocalImages, store: Store, name: str, user: str | None) -> Image:
    builder = await user_named(store, user) if user else None
    if image := await engine.image(own_name(builder.namespace, name) if builder else name):
        return image
    # Never a user's image unasked: anyone who may build can take any name.
    builders = [each.name for each in await store.users.find() if await store.jobs.last_build(each.name, name)]
    if builders and not user:
        raise Misconfigured(f"The engine has no shared {name}. For one that a user built, add --user {builders[0]}.")
    raise Misconfigured(f"This machine's engine has no image {name}. Run this where it was built, or set DOCKER_HOST.")


async def _share(store: Store, settings: Settings, image: SharedImage) -> int:
    replaced = [each for each in await store.shared_images.find() if each.name == image.name and each.image_id]
    await store.shared_images.put(image)
    if replaced:  # the archiver deletes them, since its folder may be on another machine
        await store.expiry.end([each.blob_key for each in replaced])
    statuses: dict[str, str] = {}
    while await has_scheduler(store):
        present = [row for row in (await store.deployment.snapshot()).executors if row.status in ("ready", "draining")]
        rows = [row for row in present if image.is_for(row.machine)]
        for row in rows:
            if image.stamp in row.shared_images and row.name not in statuses:
                statuses[row.name] = row.shared_images[image.stamp]
                print(f"{row.name}: {_status_text(row, statuses[row.name])}", flush=True)
        if all(row.name in statuses for row in rows):
            for row in present:
                if (pool := row.machine.pool) and image.is_beyond(row.machine):
                    print(f"{row.name}: a {pool.title} cannot take it, so jobs that name it need a Docker executor")
            break
        await asyncio.sleep(0.2)
    if not any(statuses.values()):
        reaches_all = not image.image_id or has_archivers_blobs(settings)
        print(f"{image.name} is shared." + " Executors that join later get it too." * reaches_all)
    return int(any(statuses.values()))


def _status_text(row: ExecutorRow, trouble: str) -> str:
    if trouble:
        return f"failed, and tries again each minute. {trouble}"
    return "has it" if Feature.PUBLISHED_IMAGE in row.machine.features else "its machines pull it when a job needs it"

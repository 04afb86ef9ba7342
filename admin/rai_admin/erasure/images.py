"""Erasing the images that a person has built. `raid` reaches only one engine; the others' images expire."""

from rai_executor.drivers.factory import open_local_images
from rai_shared.errors import Misconfigured, Unavailable
from rai_shared.models.images import own_repository
from rai_shared.models.users import User
from rai_shared.settings import Settings
from rai_shared.units import duration_text


async def erase_images(settings: Settings, user: User) -> str:
    """Returns what the operator should know of those that are left."""
    expiry = f"Executors delete any that are left within {duration_text(settings.keep_images)}."
    if settings.engine != "docker" or (settings.mongo_url and not settings.docker_host):
        return f"Nobody can use their images any more. {expiry}"
    try:
        async with open_local_images(settings) as engine:
            for name in await engine.image_names():
                if name.startswith(f"{own_repository(user.namespace)}:"):
                    await engine.remove_image(name)
    except (Misconfigured, Unavailable) as error:
        return f"Their images could not all be removed ({str(error).rstrip('.')}). {expiry}"
    return f"Their images are removed from this machine's Docker. {expiry}"

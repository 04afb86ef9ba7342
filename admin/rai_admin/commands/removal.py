"""`raid user remove`."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rai_admin.bootstrap.adapters import open_archivers_blobs
from rai_admin.commands.declaration import Commands, add_command, on_store
from rai_admin.commands.users import user_named
from rai_shared.errors import Misconfigured
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import counted, size_text

if TYPE_CHECKING:
    from rai_admin.erasure.belongings import Belongings


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "remove", "erase a user and all their data, for good", on_store(remove))
    parser.add_argument("name")
    parser.add_argument("--yes", "-y", action="store_true", help="do not ask first")


async def remove(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    from rai_admin.erasure import erase
    from rai_admin.erasure.belongings import belongings_of

    user, blobs = await user_named(store, arguments.name), open_archivers_blobs(settings)
    found = await belongings_of(store, user)
    print(f"This erases, of {user.name}:", *_what_goes(found), sep="\n  ")
    if staying := sum(not each.rerun_of for each in found.team_submissions):
        print(f"Teammates keep {counted(staying, 'submission')} of the team, with files, output and grade.")
    if not (arguments.yes or _is_confirmed()):
        raise Misconfigured("Nothing was erased. Answer yes, or add --yes.")
    await erase(store, blobs, settings, user, say=print)
    print(f"{user.name} is erased. Earlier backups still hold the data, and executors may have files in their caches.")


def _what_goes(found: "Belongings") -> Iterator[str]:
    yield "the account, its keys, and its access to others' volumes"
    if found.jobs:
        unfinished = f"; {len(found.live_jobs):,} not yet ended" * bool(found.live_jobs)
        yield f"{counted(len(found.jobs), 'job')}, with logs and zips{unfinished}"
    for volume in found.volumes:
        yield f"the volume {volume.name} ({size_text(volume.current.size)}), also for those it is shared with"
    if own := sum(not each.rerun_of for each in found.submissions):
        yield f"{counted(own, 'submission')}, with grades"
    for things, noun in (found.groups, "group"), (found.sources, "upload"), (found.secrets, "secret"):
        if things:
            yield counted(len(things), noun)
    if found.has_images:
        yield "the images that their jobs have built"


def _is_confirmed() -> bool:
    try:
        return input("It cannot be undone. Go on? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        print()
        return False

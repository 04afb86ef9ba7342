"""How the operator lets someone into an account without a profile, and how a campus sign-in is parted from one."""

import argparse
import sys
from typing import TextIO

from rai_admin.commands.declaration import Commands, add_command, on_store
from rai_admin.commands.users import service_address, user_named
from rai_shared.models.credentials import LIFETIMES
from rai_shared.models.users import User
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import DAY


def add_commands(commands: Commands) -> None:
    for name, summary, command in (
        ("invite", "print a link that lets its holder into the account, once", invite_user),
        ("unbind", "part the account from its campus sign-in, and end its keys and sessions", unbind),
    ):
        add_command(commands, name, summary, on_store(command)).add_argument("name")


async def invite_user(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    await print_invitation(store, settings, await user_named(store, arguments.name), sys.stdout)


async def print_invitation(store: Store, settings: Settings, user: User, link_to: TextIO) -> None:
    from rai_gateway.auth.invitations import invite  # with aiohttp, which would slow every command by a third

    url, _ = await invite(store, user, (await service_address(store, settings)).url)
    notes = [f"Give this link to {user.name}. It signs them in, once, within {LIFETIMES['invitation'] / DAY:g} days."]
    if not user.is_vouched_for:
        notes.append(f"A roster of {user.made_by} made this account. The link ends the keys that anyone has to it now.")
    if user.disabled:
        notes.append(f"It works only after `raid user enable {user.name}`.")
    print(*notes, sep="\n", file=sys.stderr, flush=True)
    print(url, file=link_to)


async def unbind(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    user = await user_named(store, arguments.name)
    if not user.binding:
        print(f"{user.name} has no campus sign-in, so nothing was changed.")
        return
    await store.users.update(lambda stored: stored.without_credentials().but(binding=None), name=user.name)
    print(f"{user.name} has no campus sign-in, keys or sessions now. If signing in fails, run `raid user invite`.")

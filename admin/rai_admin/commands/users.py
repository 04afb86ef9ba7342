"""`raid user`: each change is a write to the store, so it works whether or not the service runs."""

import argparse
import re
import secrets
import shlex
import sys
from typing import Any

import yaml

from rai_admin.bootstrap.configuration import checked, flag_of
from rai_admin.bootstrap.listeners import default_address, public_address
from rai_admin.commands.declaration import Commands, add_command, on_store
from rai_client.formatting import table
from rai_shared.errors import Misconfigured
from rai_shared.models.users import NAME_PATTERN, NAME_RULE, Grants, User, hash_secret, new_keys
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import duration_text, size_text


def add_commands(commands: Commands) -> None:
    for name, summary, command in (
        ("add", "add a user and print the profile", add),
        ("set", "change a user's team, role or limits; `default` takes a grant back", change),
    ):
        parser = add_command(commands, name, summary, on_store(command), leave_out=Grants.model_fields)
        parser.add_argument("name")
        parser.add_argument("--team", help="a team's members count as one when the fleet is shared out")
        parser.add_argument("--role", choices=("student", "staff"), help="staff read every job and submission")
        for grant, field in Grants.model_fields.items():
            description = Settings.model_fields[grant].description
            if field.annotation == bool | None:
                parser.add_argument(flag_of(grant), action=argparse.BooleanOptionalAction, help=description)
            else:
                parser.add_argument(flag_of(grant), metavar="X", help=description)
    add_command(commands, "list", "list the users", on_store(show_all))
    add_command(commands, "rotate", "replace a user's keys and print the profile", on_store(rotate)).add_argument(
        "name"
    )
    for name, summary in (("disable", "refuse a user's keys"), ("enable", "accept them again")):
        parser = add_command(commands, name, summary, on_store(switch))
        parser.add_argument("name")
        parser.set_defaults(disabled=name == "disable")


async def add(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    print(
        await add_user(
            store,
            settings,
            arguments.name,
            team=arguments.team,
            role=arguments.role or "student",
            grants=_granted(Grants(), arguments),
        ),
        end="",
    )


async def add_user(store: Store, settings: Settings, name: str, **facts: Any) -> str:
    user, profile = await new_user(store, settings, name, **facts)
    if not await store.users.add(user):
        raise Misconfigured(f"The user {name} exists. For new keys, run `raid user rotate {name}`.")
    return profile


async def new_user(store: Store, settings: Settings, name: str, **facts: Any) -> tuple[User, str]:
    """With the profile, which is the only place where the secret key is ever written."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise Misconfigured(f"{name!r} cannot be a user's name. Use {NAME_RULE}")
    (access_key, secret_key), salt = new_keys(), secrets.token_hex(8)
    user = User(name=name, access_key=access_key, secret_hash=hash_secret(secret_key), salt=salt, **facts)
    return user, await _profile(store, settings, user, secret_key)


async def rotate(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    access_key, secret_key = new_keys()
    keys = {"access_key": access_key, "secret_hash": hash_secret(secret_key)}
    profile = await _profile(store, settings, (await user_named(store, arguments.name)).but(**keys), secret_key)
    user = await _changed(store, arguments.name, **keys)
    print(profile, end="")
    if user.disabled:
        enable = f"raid user enable {shlex.quote(user.name)}"
        print(f"{user.name} is still disabled. `{enable}` lets the new keys in.", file=sys.stderr)


async def switch(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    await _changed(store, arguments.name, disabled=arguments.disabled)
    print(f"{arguments.name} is {'disabled' if arguments.disabled else 'enabled'}.")


async def change(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    def changed(user: User) -> User:
        team = user.team if arguments.team is None else arguments.team or None
        return user.but(grants=_granted(user.grants, arguments), team=team, role=arguments.role or user.role)

    user = await store.users.update(changed, name=arguments.name) or await user_named(store, arguments.name)
    who = f"{user.name} ({user.role}, team {user.team})" if user.team else f"{user.name} ({user.role})"
    print(f"{who} has {_grants_text(user.grants) or 'the limits that all have'}.")


async def show_all(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    rows = [
        (
            user.name,
            user.team or "",
            user.role,
            user.access_key,
            "disabled" if user.disabled else "active",
            _grants_text(user.grants),
        )
        for user in await store.users.find()
    ]
    print(table(("NAME", "TEAM", "ROLE", "ACCESS KEY", "STATE", "GRANTS"), rows))


async def _changed(store: Store, name: str, **facts: Any) -> User:
    return await store.users.update(lambda user: user.but(**facts), name=name) or await user_named(store, name)


async def user_named(store: Store, name: str) -> User:
    if not (user := await store.users.get(name=name)):
        raise Misconfigured(f"There is no user {name}. `raid user list` shows who there is.")
    return user


def _granted(grants: Grants, arguments: argparse.Namespace) -> Grants:
    """A grant is checked as the setting that it overrides. `default` takes it back."""
    given = {name: value for name in Grants.model_fields if (value := getattr(arguments, name)) is not None}
    valid = checked({name: value for name, value in given.items() if value != "default"})
    return grants.but(**{name: None if value == "default" else getattr(valid, name) for name, value in given.items()})


def _grants_text(grants: Grants) -> str:
    values = grants.model_dump(exclude_none=True)
    return ", ".join(f"{name.replace('_', '-')} {_grant_text(name, value)}" for name, value in values.items())


def _grant_text(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    shown = {"max_time": duration_text, "max_memory": size_text, "max_disk": size_text, "max_storage": size_text}
    return shown.get(name, "{:.15g}".format)(value)


async def _profile(store: Store, settings: Settings, user: User, secret_key: str) -> str:
    address = public_address(settings, settings.listen or default_address("gateway"))
    # The gateway knows best, unless this command was told an address: it may have been started with flags.
    if posted := await store.deployment.address():
        told = settings.public_url or (settings.listen and settings.listen.port and not posted.certificate)
        address = address.but(certificate=address.certificate or posted.certificate) if told else posted
    profile = {"username": user.name, "access_key": user.access_key, "secret_key": secret_key, "url": address.url}
    text = yaml.safe_dump({"profile": profile | ({"team": {"name": user.team}} if user.team else {})}, sort_keys=False)
    if address.certificate:
        text += "  certificate: |\n" + "".join(f"    {line}\n" for line in address.certificate.splitlines())
    return text

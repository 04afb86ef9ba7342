"""`raid user`: each change is a write to the store, so it works whether or not the service runs."""

import argparse
import re
import shlex
import sys
from typing import Any

from rai_admin.bootstrap.listeners import default_address, public_address
from rai_admin.commands.declaration import Commands, add_command, on_store
from rai_admin.commands.grants import add_grant_flags, granted, grants_text
from rai_client.formatting import table
from rai_course.lookup import course_named
from rai_shared.courses import participations_of, the_one_meant
from rai_shared.errors import Misconfigured
from rai_shared.models.fleet import Address
from rai_shared.models.users import (
    DEFAULT_COURSE,
    NAME_PATTERN,
    NAME_RULE,
    Grants,
    Membership,
    Role,
    User,
    hash_secret,
    new_keys,
)
from rai_shared.profiles import profile_text
from rai_shared.settings import Settings
from rai_shared.store import Store

_ROLES = {role.value: role for role in Role} | {"staff": Role.INSTRUCTOR}


def add_commands(commands: Commands) -> None:
    for name, summary, command in (
        ("add", "add a user and print the profile", add),
        ("set", "change a user's course, team, role or limits; `default` takes a grant back", change),
    ):
        parser = add_command(commands, name, summary, on_store(command), leave_out=Grants.model_fields)
        parser.add_argument("name")
        parser.add_argument("--team", help="a team's members count as one when the fleet is shared out")
        parser.add_argument("--role", choices=_ROLES, help="staff means instructor")
        parser.add_argument("--course", metavar="NAME", help="the one that all this is about; a user may be in several")
        add_grant_flags(parser)
    parser = add_command(commands, "leave", "take a user out of a course; their work stays", on_store(leave))
    parser.add_argument("name")
    parser.add_argument("--course", metavar="NAME", required=True)
    add_command(commands, "list", "list the users", on_store(show_all)).add_argument(
        "--course", metavar="NAME", help="only those who are in it"
    )
    add_command(commands, "rotate", "replace a user's keys and print the profile", on_store(rotate)).add_argument(
        "name"
    )
    for name, summary in (("disable", "refuse a user's keys"), ("enable", "accept them again")):
        parser = add_command(commands, name, summary, on_store(switch))
        parser.add_argument("name")
        parser.set_defaults(disabled=name == "disable")


async def add(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    course = await course_named(store, arguments.course or DEFAULT_COURSE)
    user = new_user(arguments.name, _as_asked(Membership(course=course.name), arguments))
    print(await add_user(store, settings, user), end="")


async def add_user(store: Store, settings: Settings, user: User) -> str:
    user, profile = await with_new_keys(store, settings, user)
    if not await store.users.add(user):
        cause = f"The user {user.name} exists. For new keys, run `raid user rotate {user.name}`."
        raise Misconfigured(f"{cause} To put them in another course, run `raid user set {user.name} --course NAME`.")
    return profile


def new_user(name: str, *memberships: Membership) -> User:
    """Who has no keys yet."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise Misconfigured(f"{name!r} cannot be a user's name. Use {NAME_RULE}")
    return User.new(name, memberships=memberships)


async def with_new_keys(store: Store, settings: Settings, user: User) -> tuple[User, str]:
    """With the profile."""
    access_key, secret_key = new_keys()
    user = user.but(access_key=access_key, secret_hash=hash_secret(secret_key))
    team = user.memberships[0].team if len(user.memberships) == 1 else None
    return user, profile_text(user.name, access_key, secret_key, await service_address(store, settings), team)


async def rotate(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    def rotated(stored: User) -> User:
        return stored.vouched_for().without_credentials().but(access_key=user.access_key, secret_hash=user.secret_hash)

    user, profile = await with_new_keys(store, settings, await user_named(store, arguments.name))
    await store.users.update(rotated, name=user.name)
    print(profile, end="")
    if user.disabled:
        enable = f"raid user enable {shlex.quote(user.name)}"
        print(f"{user.name} is still disabled. `{enable}` lets the new keys in.", file=sys.stderr)


async def switch(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    await _changed(store, arguments.name, disabled=arguments.disabled)
    print(f"{arguments.name} is {'disabled' if arguments.disabled else 'enabled'}.")


async def change(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    """A user who is not in the course yet joins it."""

    def membership_of(user: User) -> Membership:
        return _as_asked(user.membership_in(course.name) or Membership(course=course.name), arguments)

    user = await user_named(store, arguments.name)
    if arguments.course or not (theirs := await participations_of(store, user)):
        course = await course_named(store, arguments.course or DEFAULT_COURSE)
    else:
        course = the_one_meant(theirs, f"{user.name} is").course
    user = (
        await store.users.update(lambda stored: stored.with_membership(membership_of(stored)), name=user.name) or user
    )
    membership = membership_of(user)
    role = f"{membership.role} in {course.name}" if course.flag else membership.role.kind
    who = f"{user.name} ({role}, team {membership.team})" if membership.team else f"{user.name} ({role})"
    print(f"{who} has {grants_text(membership.grants) or 'the limits that all have'}.")
    if user.made_by != course.name and not user.has_joined(course.name):
        cause = f"A roster of {user.made_by} made this account, so {course.name} is still shut to it."
        print(f"{cause} Give its owner the link of `raid user invite {shlex.quote(user.name)}`.", file=sys.stderr)


def _as_asked(membership: Membership, arguments: argparse.Namespace) -> Membership:
    return membership.but(
        role=_ROLES.get(arguments.role, membership.role),
        team=membership.team if arguments.team is None else arguments.team or None,
        grants=granted(membership.grants, arguments),
    )


async def leave(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    user, course = await user_named(store, arguments.name), await course_named(store, arguments.course)
    await store.users.update(lambda stored: stored.without_membership(course.name), name=user.name)
    print(f"{user.name} is not in {course.name}.")


async def show_all(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    """A row for each course that a user is in. A service of one course is shown without the last two columns."""
    wanted = arguments.course and (await course_named(store, arguments.course)).name
    headings = "NAME", "TEAM", "ROLE", "ACCESS KEY", "STATE", "GRANTS", "COURSE", "COURSE ROLE"
    rows = [
        (
            user.name,
            each.team or "",
            each.role.kind,
            user.access_key,
            "disabled" if user.disabled else "active",
            grants_text(each.grants),
            each.course,
            each.role if each.course else "",
        )
        for user in await store.users.find()
        for each in user.memberships or [Membership(course="")]
        if wanted in (None, each.course)
    ]
    shown = slice(None if wanted or len(await store.courses.find()) > 1 else -2)
    print(table(headings[shown], [row[shown] for row in rows]))


async def _changed(store: Store, name: str, **facts: Any) -> User:
    return await store.users.update(lambda user: user.but(**facts), name=name) or await user_named(store, name)


async def user_named(store: Store, name: str) -> User:
    if not (user := await store.users.get(name=name)):
        raise Misconfigured(f"There is no user {name}. `raid user list` shows who there is.")
    return user


async def service_address(store: Store, settings: Settings) -> Address:
    address = public_address(settings, settings.listen or default_address("gateway"))
    # The gateway knows best, unless this command was told an address: it may have been started with flags.
    if posted := await store.deployment.address():
        told = settings.public_url or (settings.listen and settings.listen.port and not posted.certificate)
        address = address.but(certificate=address.certificate or posted.certificate) if told else posted
    return address

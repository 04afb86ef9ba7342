"""How a command joins `raid`. Every command's module is loaded at each start, so it imports slow libraries late."""

import argparse
from collections.abc import Awaitable, Callable, Collection
from typing import Any, TypeAlias

from rai_admin.bootstrap.adapters import open_store
from rai_admin.bootstrap.configuration import add_setting_flags
from rai_course.actor import Actor
from rai_course.lookup import course_named
from rai_shared.models.audit import OPERATOR
from rai_shared.models.users import DEFAULT_COURSE
from rai_shared.settings import Settings
from rai_shared.store import Store

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"
Command = Callable[[Settings, argparse.Namespace], Awaitable[int | None]]
CourseCommand = Callable[[Actor, argparse.Namespace], Awaitable[int | None]]
StoreCommand = Callable[[Store, Settings, argparse.Namespace], Awaitable[int | None]]


class Parser(argparse.ArgumentParser):
    """Every command takes a hundred settings, so only the one that is run is given their flags."""

    add_late_flags: Callable[[], None] | None = None

    def parse_known_args(self, *arguments: Any, **options: Any) -> Any:
        if self.add_late_flags:
            self.add_late_flags()
            self.add_late_flags = None
        return super().parse_known_args(*arguments, **options)


def add_command(
    commands: Commands,
    name: str,
    summary: str,
    command: Command,
    *,
    serves: bool = False,
    leave_out: Collection[str] = (),
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(command=command, log_level="info" if serves else "warning")
    parser.add_late_flags = lambda: add_setting_flags(parser, listed=serves, leave_out=leave_out)
    return parser


def add_course_flag(parser: argparse.ArgumentParser) -> None:
    """It has no default here, which would undo a flag that stands before the command."""
    parser.add_argument("--course", default=argparse.SUPPRESS, metavar="NAME", help="by default `default`")


def on_store(command: StoreCommand) -> Command:
    """Such a command reaches a service of either size, whether or not it runs."""

    async def run(settings: Settings, arguments: argparse.Namespace) -> int | None:
        async with open_store(settings) as store:
            return await command(store, settings, arguments)

    return run


def as_operator(command: CourseCommand) -> Command:
    """Such a command does a staff's work, in the course that `add_course_flag` asks for."""

    async def run(store: Store, settings: Settings, arguments: argparse.Namespace) -> int | None:
        course = await course_named(store, getattr(arguments, "course", DEFAULT_COURSE).lower())
        return await command(Actor(OPERATOR, course, store, settings), arguments)

    return on_store(run)

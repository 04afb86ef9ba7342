"""All of `raid`'s commands."""

from rai_admin.bootstrap.configuration import add_setting_flags
from rai_admin.commands import access, assignments, backup, courses, fleet, removal, roster, services, usage, users
from rai_admin.commands.declaration import Parser
from rai_client import __version__


def new_parser() -> Parser:
    parser = Parser("raid", description="Run and manage a RAI service.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"raid {__version__}")
    parser.set_defaults(log_level="warning")
    add_setting_flags(parser, listed=False)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    services.add_commands(commands)
    user_commands = commands.add_parser("user", help="add, change and remove users").add_subparsers(required=True)
    users.add_commands(user_commands)
    access.add_commands(user_commands)
    roster.add_commands(user_commands)
    removal.add_commands(user_commands)
    courses.add_commands(commands)
    assignments.add_commands(commands)
    fleet.add_commands(commands)
    usage.add_commands(commands)
    backup.add_commands(commands)
    return parser

"""The command line's grammar."""

import re

import pytest

from rai_client.cli import parser
from rai_client.cli.commands import run

TALKING = {"--help", "--color", "--verbose", "--debug"}


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        ("logs", {"--follow", *TALKING}),
        ("download", {"--link", "--output", "--json", *TALKING}),
        ("check", {"--path", "--build", "--arch", "--queue", "--course", "--json", *TALKING}),
        ("init", {"--help", "--path"}),
        ("condor", {"--help"}),
        (
            "condor submit",
            {"--dry-run", "--detach", "--name", "--env", "--path", "--arch", "--queue", "--course", "--json", *TALKING},
        ),
    ],
)
def test_a_commands_help_lists_only_the_flags_that_it_uses(command, flags, capsys):
    with pytest.raises(SystemExit):
        parser.parse([*command.split(), "--help"])
    assert set(re.findall("--[a-z-]+", capsys.readouterr().out)) == flags


def test_a_flag_that_a_command_does_not_use_is_still_accepted_on_either_side():
    arguments = parser.parse(["-p", "lab", "logs", "abc", "--submit", "lab1", "--json"])
    assert (arguments.load_handler(), arguments.path, arguments.submit) == (run.logs, "lab", "lab1")


def test_every_commands_module_can_be_loaded():
    loaders = [command.load_handler for command in parser.COMMANDS.values() if command.load_handler]
    assert all(callable(load()) for load in loaders)


def test_a_volume_is_shared_with_a_user_who_is_named_without_the_flag():
    arguments = parser.parse(["volume", "share", "data", "bo", "--write"])
    assert (arguments.volume, arguments.named_user, arguments.write) == ("data", "bo", True)

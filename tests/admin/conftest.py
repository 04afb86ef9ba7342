import pytest

from rai_admin.commands.parser import new_parser


@pytest.fixture
def raid(settings, capsys):
    """Runs a command in this process, and returns what it has printed."""

    async def run(*words):
        arguments = new_parser().parse_args(list(map(str, words)))
        await arguments.command(settings, arguments)
        return capsys.readouterr().out

    return run

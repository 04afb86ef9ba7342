import secrets

import pytest

from rai_admin.bootstrap.adapters import open_store
from rai_admin.commands.parser import new_parser
from rai_shared.settings import Settings


@pytest.fixture(params=["sqlite", "mongodb"])
def settings(request, tmp_path):
    if request.param == "sqlite":
        return Settings(data=tmp_path)
    (tmp_path / "spool").mkdir()  # as an archiver has
    return Settings(data=tmp_path, mongo_url=f"{request.getfixturevalue('mongo_url')}/rai-{secrets.token_hex(4)}")


@pytest.fixture
async def store(settings):
    async with open_store(settings) as store:
        yield store


@pytest.fixture
def raid(settings, capsys):
    """Runs a command in this process, and returns what it has printed."""

    async def run(*words):
        arguments = new_parser().parse_args(list(map(str, words)))
        await arguments.command(settings, arguments)
        return capsys.readouterr().out

    return run

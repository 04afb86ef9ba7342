"""`rai secret`: values that one's jobs find in variables, and that nobody reads back."""

from __future__ import annotations

import contextlib
import getpass
import re
import sys
from argparse import Namespace

from rai_client import formatting
from rai_client.api.client import Client
from rai_client.cli.console import Console
from rai_client.cli.handlers import print_answer, with_client
from rai_client.errors import Failure
from rai_client.textfile import text_from


@with_client
def put(client: Client, arguments: Namespace, console: Console) -> int:
    name = arguments.secret_name
    if arguments.value:
        raise Failure(f"A value here would stay in your shell's history. Run `rai secret set {name}`, and type it.")
    client.set_secret(name, _typed(name) if sys.stdin.isatty() else _piped())
    console.say(f"The secret {name} is set. A job gets it if its spec has `secrets: [{name}]`.")
    return 0


@with_client
def names(client: Client, arguments: Namespace, console: Console) -> int:
    secrets = client.secrets()
    table = formatting.table(
        ("NAME", "SET"), ((each["name"], formatting.local_time(each["set_at"])) for each in secrets)
    )
    return print_answer(
        arguments, secrets, table if secrets else "You have no secrets. `rai secret set NAME` adds one."
    )


@with_client
def remove(client: Client, arguments: Namespace, console: Console) -> int:
    client.remove_secret(arguments.secret_name)
    console.say(f"The secret {arguments.secret_name} is removed.")
    return 0


def _typed(name: str) -> str:
    with contextlib.suppress(EOFError):
        return getpass.getpass(f"Value of {name} (one line, not shown): ")
    return ""


def _piped() -> str:
    """Less the newline that `echo` or an editor has added."""
    return re.sub(r"\r?\n\Z", "", text_from(sys.stdin.buffer, "The secret"))

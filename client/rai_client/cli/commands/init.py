"""`rai init`."""

from argparse import Namespace
from pathlib import Path

from rai_client.cli.console import Console
from rai_client.project.starter import write_starter


def init(arguments: Namespace, console: Console) -> int:
    path = write_starter(Path(arguments.path).expanduser(), console)
    console.say(f"Wrote {path}. Put your commands in it, then run `rai -p {arguments.path}`.")
    return 0

"""The commands about the client itself, which need no service."""

import json
import platform
from argparse import Namespace
from importlib.resources import files

from rai_client import __version__


def version(arguments: Namespace) -> int:
    facts = {"version": __version__, "python": platform.python_version(), "system": platform.system()}
    text = "rai {version} (Python {python} on {system})".format(**facts)
    print(json.dumps(facts | {"built": _built()}) if arguments.json else text)
    return 0


def buildtime(arguments: Namespace) -> int:
    print(json.dumps({"built": _built()}) if arguments.json else _built())
    return 0


def _built() -> str:
    stamp = files("rai_client") / "buildtime.txt"
    return stamp.read_text() if stamp.is_file() else "not built: running from a checkout"

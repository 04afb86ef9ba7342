"""`rai init`: a first spec."""

from argparse import Namespace
from pathlib import Path

from rai_client.console import Console
from rai_client.errors import Failure
from rai_client.project import specs_in

_SPEC = """\
rai:
  version: 0.2
  # With no image, the job runs in the service's default one.
  # image: nvidia/cuda:12.4.1-devel-ubuntu22.04
resources:
  gpu:
    count: 0
commands:
  # This folder is /src. The commands run in /build, which comes back to you.
  build:
"""
_COMMANDS_FOR = {"CMakeLists.txt": ["cmake /src", "make"], "Makefile": ["cp -a /src/. .", "make"]}


def init(arguments: Namespace, console: Console) -> int:
    folder = Path(arguments.path).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    if found := specs_in(folder):
        raise Failure(f"{folder / found[0]} exists already. Edit it, or remove it first.")
    commands = next((lines for name, lines in _COMMANDS_FOR.items() if (folder / name).is_file()), ["ls -l /src"])
    path = folder / "rai_build.yml"
    path.write_bytes((_SPEC + "".join(f"    - {command}\n" for command in commands)).encode())
    console.say(f"Wrote {path}. Put your commands in it, then run `rai -p {arguments.path}`.")
    return 0

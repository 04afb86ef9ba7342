"""`rai.pyz`: the client and its pure-Python libraries as one zip that Python runs."""

import functools
import io
import json
import zipfile
from collections.abc import Iterator
from importlib import metadata
from importlib.resources import files
from importlib.resources.abc import Traversable

# And who distributes each.
LIBRARIES = {"yaml": "pyyaml", "pathspec": "pathspec", "websocket": "websocket-client"}
_PACKAGES = {"rai_client": "rai-service", **LIBRARIES}

# Any Python must be able to read this, Python 2 included.
_MAIN = """\
import sys

if sys.version_info < (3, 9):
    sys.stderr.write("rai needs Python 3.9 or newer, and this is %d.%d. " % sys.version_info[:2])
    sys.stderr.write("Install a newer one, or ask for the standalone rai.\\n")
    sys.exit(125)

from rai_client.cli import main

main()
"""


def client_for(url: str, certificate: str | None = None) -> bytes:
    return extended(plain_client(), address_file(url, certificate))


def address_file(url: str, certificate: str | None) -> dict[str, bytes]:
    """The address that the client uses when neither RAI_URL nor the profile has one."""
    address = {"url": url} | ({"certificate": certificate} if certificate else {})
    return {"rai_client/address.json": json.dumps(address).encode()}


@functools.cache
def plain_client() -> bytes:
    entries = {"__main__.py": _MAIN.encode(), "LICENSES.txt": licenses().encode()}
    for package in _PACKAGES:
        entries |= sources_of(package)
    return extended(b"#!/usr/bin/env python3\n", entries)


def licenses() -> str:
    return "\n".join(
        f"==== {name} {metadata.version(name)} ====\n\n{path.read_text('utf-8')}"
        for name in _PACKAGES.values()
        for path in metadata.files(name) or []
        if path.name.startswith("LICENSE")
    )


def sources_of(package: str) -> dict[str, bytes]:
    return dict(_sources(files(package), package))


def _sources(folder: Traversable, prefix: str) -> Iterator[tuple[str, bytes]]:
    """Without PyYAML's compiled part, which fits one CPU and which it can do without."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir() and entry.name != "tests":
            yield from _sources(entry, f"{prefix}/{entry.name}")
        elif entry.name.endswith((".py", ".sh", ".txt")):
            yield f"{prefix}/{entry.name}", entry.read_bytes()


def extended(start: bytes, entries: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO(start)
    with zipfile.ZipFile(buffer, "a") as archive:
        for name, content in entries.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # undated, so always the same bytes
    return buffer.getvalue()

"""Renews the libraries that ship with the web page, from the versions and checksums below. It needs npm.

To upgrade one, change its version, and its checksum to what `npm view NAME@VERSION dist.integrity` prints.
"""

import base64
import hashlib
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

VENDOR = Path(__file__).parents[1] / "services/gateway/rai_gateway/page/static/vendor"


class Library(NamedTuple):
    name: str
    version: str
    checksum: str
    modules: dict[str, str]  # our name for each, and its path in the package
    licence: str = "LICENSE"


LIBRARIES = [
    Library(
        "preact",
        "11.3.0",
        "sha512-wVrk8JgYg6prRFvdGssPI+ZDFNKc5sAlihtovQ/9ZiLYgqctQMGCzlXuPUeYuAO7WwjTPLhvsrD+xMrHZqdKfg==",
        {"preact.js": "dist/preact.mjs", "hooks.js": "hooks/dist/hooks.mjs"},
    ),
    Library(
        "htm",
        "3.1.1",
        "sha512-983Vyg8NwUE7JkZ6NmOqpCZ+sh1bKv2iYTlUkzlWmA5JD2acKoxd4KVxbMmxX/85mtfdnDmTFoNKcg5DGAvxNQ==",
        {"htm.js": "dist/htm.mjs"},
    ),
    Library(
        "ignore",
        "7.0.18",
        "sha512-bI/oTzsM5+A0ZoAToYlhqkGAsbmxf8P2umUxhZXW12h2OzBYmy5BqRITFzd7FIzbS7fK15X4t6JmyzXgzdel+g==",
        {"ignore.js": "index.js"},
        "LICENSE-MIT",
    ),
]


def renew(library: Library) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["npm", "pack", "--silent", f"{library.name}@{library.version}"], cwd=folder, check=True)
        [package] = Path(folder).iterdir()
        checksum = "sha512-" + base64.b64encode(hashlib.sha512(package.read_bytes()).digest()).decode()
        if checksum != library.checksum:
            sys.exit(f"{package.name} has the checksum {checksum}, not {library.checksum}. It was not used.")
        with tarfile.open(package) as archive:
            licence = f"{library.name}.LICENSE.txt"
            (VENDOR / licence).write_text(_text_of(archive, library.licence))
            for name, path in library.modules.items():
                heading = f"// {library.name} {library.version}, written by scripts/vendor_page.py. See {licence}.\n"
                (VENDOR / name).write_text(heading + _for_a_browser(_text_of(archive, path)))


def _text_of(archive: tarfile.TarFile, path: str) -> str:
    file = archive.extractfile(f"package/{path}")
    assert file
    return file.read().decode()


def _for_a_browser(module: str) -> str:
    if "\nmodule.exports = " in module:
        return f"const module = {{}};\n{module}export default module.exports;\n"
    # A bare name needs an import map, which is an inline script that the page's policy forbids.
    return re.sub(r"//# sourceMappingURL=.*\n?", "", module).replace('from"preact"', 'from"./preact.js"')


if __name__ == "__main__":
    for each in LIBRARIES:
        renew(each)

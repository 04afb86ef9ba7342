"""A first .raiignore. It also lists what comes and goes, since a file that vanishes makes the next job start clean."""

from __future__ import annotations

import os
import re
from pathlib import Path

from rai_client.project.raiignore import INCLUDE_GITIGNORE, includes_gitignore, raiignores_in
from rai_client.project.starter.survey import Survey
from rai_client.reporter import Reporter
from rai_client.textfile import read_text

_RULES = f"""\
# What rai does not send, written as in .gitignore. A line such as !data/ brings something back.

# All that git ignores. The other lines of this file win over it.
{INCLUDE_GITIGNORE}

# Passwords, and Python's environments and caches.
.env
.env.local
.venv
venv/
__pycache__
.ipynb_checkpoints

# What editors and systems leave behind.
.*.sw?
*~
.#*
\\#*#
.cache/
.idea/
.vs/
.vscode/
.DS_Store
._*
Thumbs.db
"""
_BUILT_HERE = "\n# What your own machine builds.\n"
_CMAKE = ["CMakeCache.txt", "CMakeFiles/", "cmake-build-*/"]
_MAKE = ["*.d", "!*.d/", "*.dSYM/", "*.o", "# An object that you were given needs a line such as !/given.o"]


def write_raiignore(folder: Path, found: Survey, reporter: Reporter) -> None:
    """The rules of one that is there come last, where they win."""
    text = _RULES + _products(folder, found)
    existing = raiignores_in(folder)
    path = existing[0] if existing else folder / ".raiignore"
    if existing:
        if includes_gitignore(earlier := read_text(path)):
            return
        text = (text + "\n").replace("\n", "\r\n" if "\r\n" in earlier else "\n") + earlier
    path.write_bytes(text.encode())
    done = f"Added to {path}, above your own rules" if existing else f"Wrote {path}"
    reporter.say(f"{done}. What git ignores is not sent, and neither are .env and .venv.")


def _products(folder: Path, found: Survey) -> str:
    if found.has_cmake:
        build = folder / "build"
        holds_sources = build.is_dir() and os.listdir(build) and not any(build.glob("**/CMakeCache.txt"))
        lines = _CMAKE if holds_sources else [*_CMAKE, "/build/"]
    elif found.makefile:
        given = [re.sub(r"[][*?\\]", r"\\\g<0>", name) for name in found.objects_without_source if name.isprintable()]
        lines = _MAKE + [f"!/{name}" for name in given]
    else:
        return ""
    return _BUILT_HERE + "".join(f"{line}\n" for line in lines)

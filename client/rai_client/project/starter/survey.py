"""What a folder holds, as far as that decides its starter."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # in the order in which make looks for them
_NOT_THE_USERS = ("CMakeFiles", "site-packages", "node_modules")
_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".s", ".asm", ".f", ".f90")
_MOST_FOLDERS = 10_000


class Survey(NamedTuple):
    has_cmake: bool
    makefile: Path | None  # never beside a CMakeLists.txt, where CMake may have written it
    has_cuda: bool
    has_python: bool
    has_requirements: bool
    objects_without_source: list[str]  # as a course hands them out


def survey(folder: Path) -> Survey:
    has_cmake, files = (folder / "CMakeLists.txt").is_file(), list(_files_in(folder))
    suffixes = {file.suffix for file in files}
    compiled = {_stem(file) for file in files if file.suffix.lower() in _SOURCES}
    return Survey(
        has_cmake=has_cmake,
        makefile=None if has_cmake else _makefile_in(folder),
        has_cuda=".cu" in suffixes,
        has_python=not suffixes.isdisjoint((".py", ".ipynb")),
        has_requirements=(folder / "requirements.txt").is_file(),
        objects_without_source=sorted(
            str(file) for file in files if file.suffix == ".o" and _stem(file) not in compiled
        ),
    )


def _files_in(folder: Path) -> Iterator[PurePosixPath]:
    for parent, folders, files in islice(os.walk(folder), _MOST_FOLDERS):
        if "pyvenv.cfg" in files and Path(parent) != folder:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_THE_USERS]
        place = Path(parent).relative_to(folder).as_posix()
        yield from (PurePosixPath(place, name) for name in files if not name.startswith("."))


def _stem(file: PurePosixPath) -> str:
    """The same for main.c, main.o and main.c.o."""
    return file.name.partition(".")[0]


def _makefile_in(folder: Path) -> Path | None:
    """macOS and Windows let make find a `MakeFile` too."""
    names = os.listdir(folder)
    usual = [name for name in MAKEFILES if name in names]
    others = sorted(name for name in names if name.lower() in ("gnumakefile", "makefile"))
    return next((folder / name for name in usual + others if (folder / name).is_file()), None)

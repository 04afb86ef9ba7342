"""Tells a folder in which the user's own CMake builds from one that holds an earlier job's /build."""

from __future__ import annotations

import re
from pathlib import Path

from rai_client.reporter import Reporter

_MADE_IN_A_JOB = re.compile(rb"^CMAKE_CACHEFILE_DIR:INTERNAL=/(build|src)(/|\r?$)", re.MULTILINE)


def warn_of_local_build(output: Path, reporter: Reporter) -> None:
    try:
        cache = (output / "CMakeCache.txt").read_bytes()
    except OSError:
        return
    if not _MADE_IN_A_JOB.search(cache):
        reporter.warn(
            f"{output} is a CMake build folder of this machine, and the job's files will replace those in it. "
            "To build there again, you would have to delete CMakeCache.txt and CMakeFiles, and run cmake. "
            "Give --output a folder of its own, such as results."
        )

"""A first spec, which builds on the last run, and never on what the user's own machine has built."""

from __future__ import annotations

import re
from pathlib import Path

from rai_client.project.scanner import REUSE_SCRIPT
from rai_client.project.starter.survey import MAKEFILES, Survey

_SPEC = """\
rai:
  version: 0.2
{image}
resources:
  gpu:
    count: {gpus}
{env}commands:
  # Any command that fails ends the job, also inside a block or before a pipe.
  strict: true
  # Start with the /build of your last run. `rai --clean` starts with an empty one.
  incremental: true
{setup}  # This folder is /src. The commands run in /build, which comes back to you.
  build:
{commands}"""
_DEFAULT_IMAGE = """\
  # With no image, the job runs in the service's default one.
  # image: nvidia/cuda:12.4.1-devel-ubuntu22.04"""
_NVCC_IMAGE = """\
  # This image has nvcc and make.
  image: nvidia/cuda:12.4.1-devel-ubuntu22.04"""
_NVCC_AND_CMAKE_IMAGE = """\
  # This image has nvcc and CMake, which nvidia/cuda lacks.
  image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-devel"""

_UNBUFFERED = """\
env:
  # Python prints each line at once, also into a pipe or a log.
  PYTHONUNBUFFERED: "1"
"""

_SETUP = """\
  # A job has no network. These commands do: they run once, and what they install is kept. Ask for the grant to build.
  # setup:
  #   - pip install -r requirements.txt
"""

_FORGET_PATHS = r"""    # Forget, in the job's copy, the paths of your own machine.
    - find /src -type f \( -name '._*' -o -name '*.d' -o -name CMakeCache.txt -o -path '*/CMakeFiles/*' \) -delete
"""
_CMAKE = r"""    # CMake's cache would keep the old value of an option that you have edited.
    - test ! -e CMakeCache.txt ||
      find /src \( -name CMakeLists.txt -o -name '*.cmake' \) -newer CMakeCache.txt -exec rm -f CMakeCache.txt \;
    - cmake -S /src -B .
    - make
"""


def spec_for(found: Survey) -> str:
    if found.has_cmake:
        commands, cuda_image = _FORGET_PATHS + _CMAKE, _NVCC_AND_CMAKE_IMAGE
    elif found.makefile:
        commands, cuda_image = _FORGET_PATHS + _make(found.makefile), _NVCC_IMAGE
    else:
        commands, cuda_image = "    - ls -l /src\n", _NVCC_IMAGE
    return _SPEC.format(
        image=cuda_image if found.has_cuda else _DEFAULT_IMAGE,
        gpus=int(found.has_cuda),
        env=_UNBUFFERED * found.has_python,
        setup=_SETUP * found.has_requirements,
        commands=commands,
    )


def _make(makefile: Path) -> str:
    name = makefile.name
    named = f" -f {name}" * (name not in MAKEFILES)
    lines = [
        "# Keep, of the last run, only the objects that your edits cannot have changed.",
        f"- reuse=$(sh /src/{REUSE_SCRIPT}{named})",
        "- cp -a /src/. .",
    ]
    if re.search(rb"\bmkdir +[^-\s]", makefile.read_bytes()):
        lines += [
            "# The folders that it makes may be here already.",
            f"- sed -i 's/mkdir /mkdir -p /g' {name}; touch -r /src/{name} {name}",
        ]
    lines += [
        "# -B builds all the rest anew, since what your own machine built may not run here.",
        f"- make -B{named} $reuse",
        "- touch .made",
    ]
    return "".join(f"    {line}\n" for line in lines)

"""The default image, with a C++ compiler, make, CMake, gdb and Python, for a machine that reaches no registry."""

import asyncio
import contextlib
import os
import platform
import shutil
import signal
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import IO

from rai_executor.drivers.docker.api import Engine
from rai_executor.drivers.docker.root_helper import try_to_remove
from rai_executor.large_files import large_file
from rai_shared.errors import Unavailable
from rai_shared.models.images import STOCK_IMAGE
from rai_shared.scratch import blocks_of

_PACKAGES = "g++,make,cmake,gdb,python3"


async def build_from_packages(engine: Engine, scratch: Path, report: Callable[[str], None]) -> None:
    """From the release and the mirror that this machine itself uses."""
    if not shutil.which("mmdebstrap"):
        raise Unavailable(
            "the default image can be neither pulled nor built; "
            "the operator can run `apt-get install mmdebstrap`, or set RAID_DEFAULT_IMAGE"
        )
    release = platform.freedesktop_os_release().get("VERSION_CODENAME", "stable")
    command = ["mmdebstrap", "--variant=essential", f"--include={_PACKAGES}", release, "-", *await _mirror_of(release)]
    with large_file(scratch) as root:
        async with _temporary_folder() as folder:
            await _bootstrap(command, root, folder, report)
        report("importing it into the engine")
        await engine.import_image(STOCK_IMAGE, blocks_of(root))


async def _bootstrap(command: list[str], root: IO[bytes], folder: str, report: Callable[[str], None]) -> None:
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=root,
        stderr=asyncio.subprocess.PIPE,
        env=os.environ | {"TMPDIR": folder},
        start_new_session=True,
    )
    assert process.stderr
    said = ""
    try:
        async for line in process.stderr:
            report(said := line.decode(errors="replace").strip().removeprefix("I: "))
    except asyncio.CancelledError:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)  # it unmounts and removes what it has made
        raise
    finally:
        await process.communicate()
    if process.returncode:
        raise Unavailable(f"the default image could not be built (mmdebstrap: {said})")


@contextlib.asynccontextmanager
async def _temporary_folder() -> AsyncIterator[str]:
    """For mmdebstrap, which leaves files if it is interrupted before it handles signals."""
    folder = tempfile.mkdtemp(prefix="rai-image-")
    os.chmod(folder, 0o755)  # apt works in it as another user
    try:
        yield folder
    finally:
        await try_to_remove(Path(folder))  # a killed build may have left /dev mounted in it


async def _mirror_of(release: str) -> list[str]:
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", f"Release: {release}", "Component: main"]
    process = await asyncio.create_subprocess_exec(*query, "Origin: " + _vendor(), stdout=asyncio.subprocess.PIPE)
    return (await process.communicate())[0].decode().split()[:1]


def _vendor() -> str:
    return platform.freedesktop_os_release()["ID"].capitalize()

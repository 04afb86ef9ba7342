"""Measures, opens up and removes what jobs wrote.

coreutils do the walking: they follow no link and handle any depth. An executor that is not root cannot
enter all that a job's root made, and then runs the same tools in a container. That container's image is
empty and the tools are the host's own, mounted read-only, so nothing in it comes from a job.
"""

import asyncio
import os
import secrets
from pathlib import Path

from rai_executor.drivers.docker.api import Engine
from rai_shared.errors import Unavailable

_SYSTEM_FOLDERS = ("/usr", "/bin", "/lib", "/lib64")
_BYTES_PER_FILE = 4096  # at least, so that empty files cannot use up the disk's inodes for free
_MEASURE = "{ du -sxB1 .; du -sx --inodes .; } 2>&1 | grep -m3 -E '^[0-9]|: Permission denied$'"
_FIND_CLOSED = "( -type f ! -readable -o -type d ( ! -readable -o ! -executable ) ) -print -quit"
_RECLAIM = "chown -hR --reference=. . && chmod -R u+rwX ."


class RootHelper:
    def __init__(self, engine: Engine, labels: dict[str, str]) -> None:
        self._engine, self._labels = engine, labels
        self.containers: set[str] = set()

    async def measure(self, folder: Path) -> int:
        _, said = await _run_here(["sh", "-c", _MEASURE], folder)
        if "Permission denied" in said:
            said = await self._run_as_root(_MEASURE, folder)
        try:
            size, files = (int(line.split()[0]) for line in said.splitlines())
        except ValueError:
            raise Unavailable(f"a job's disk use could not be measured: {said[:200]}") from None
        return max(size, files * _BYTES_PER_FILE)

    async def can_read(self, folder: Path) -> bool:
        """All that is in it."""
        return await _run_here(["find", folder.name, *_FIND_CLOSED.split()], folder.parent) == (0, "")

    async def reclaim(self, folder: Path) -> None:
        """Makes everything in the folder ours to read and remove."""
        await self._run_as_root(_RECLAIM, folder)

    async def remove(self, folder: Path) -> None:
        if not await try_to_remove(folder):
            await self.reclaim(folder)
            if not await try_to_remove(folder):
                raise Unavailable(f"{folder} could not be removed")

    async def _run_as_root(self, script: str, folder: Path) -> str:
        tools = [
            {"Type": "bind", "Source": path, "Target": path, "ReadOnly": True} for path in _existing(_SYSTEM_FOLDERS)
        ]
        config = {
            "Image": await self._engine.empty_image(),
            "Entrypoint": ["/bin/sh", "-c", f"{{ {script}; }} 2>&1 | tail -n 3"],
            "WorkingDir": "/work",
            "NetworkDisabled": True,
            "Labels": self._labels,
            "HostConfig": {
                "Mounts": [*tools, {"Type": "bind", "Source": str(folder), "Target": "/work"}],
                "NetworkMode": "none",
                "CapDrop": ["ALL"],
                "CapAdd": ["CHOWN", "DAC_OVERRIDE", "FOWNER"],
                "SecurityOpt": ["no-new-privileges"],
                "LogConfig": {"Type": "none"},
            },
        }
        name = f"rai-janitor-{secrets.token_hex(6)}"
        self.containers.add(name)
        try:
            container = await self._engine.start(name, config)
            try:
                said = b""
                while message := await container.read():
                    said += message[1]
                return said.decode(errors="replace")
            finally:
                await container.detach()
        finally:
            self.containers.remove(name)
            await self._engine.remove(name)


async def try_to_remove(folder: Path) -> bool:
    """As this process's own user. Unlike shutil.rmtree, it stays out of what is mounted in the folder."""
    status, _ = await _run_here(["rm", "-rf", "--one-file-system", "--", folder.name], folder.parent)
    return status == 0


def _existing(paths: tuple[str, ...]) -> list[str]:
    return [path for path in paths if os.path.exists(path)]


async def _run_here(command: list[str], folder: Path) -> tuple[int, str]:
    process = await asyncio.create_subprocess_exec(
        *command,
        cwd=folder,
        env={"PATH": os.defpath, "LC_ALL": "C"},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        start_new_session=True,  # out of reach of the operator's Ctrl-C
    )
    said, _ = await asyncio.shield(process.communicate())  # a cancelled wait would leave a zombie and its pipe
    return process.returncode or 0, said.decode(errors="replace")

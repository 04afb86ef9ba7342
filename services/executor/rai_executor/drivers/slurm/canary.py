"""A job of our own that looks around its sandbox. No user's job runs until it has found nothing that it should not.

A site's apptainer.conf, or a wrapper around Apptainer, can undo any flag of ours without a word.
"""

import asyncio
import contextlib
import io
import os
import re
import secrets
import shutil
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from rai_executor.drivers import SandboxConfig, Script
from rai_executor.drivers.slurm.images import Images, Sif
from rai_executor.drivers.slurm.node import container
from rai_executor.drivers.slurm.programs import ProgramFailed, output_of
from rai_executor.drivers.slurm.sandbox import BatchSandbox
from rai_executor.drivers.slurm.site import Site
from rai_executor.output.build_zip import Choice
from rai_executor.verdict import Evicted, JobOver
from rai_shared.errors import Unavailable
from rai_shared.loops import Changes
from rai_shared.models.jobs import Limits, Needs
from rai_shared.mounts import mounts_in
from rai_shared.units import DAY, MIB, MINUTE

_PROGRAMS = {"sh": "bash", "cat": "cat", "readlink": "readlink"}
_LIMITS = Limits(time=MINUTE, memory=64 * MIB, disk=64 * MIB, cores=1, processes=4096, output=MIB, files=10)
_QUESTIONS = {
    "inside": "readlink /proc/self/ns/net /proc/self/ns/pid /proc/self/ns/ipc",
    "outside": "cat /.rai/namespaces-of-the-node",
    "routes": "cat /proc/net/route",
    "mounts": "cat /proc/self/mountinfo",
    "status": "cat /proc/self/status",
    "variables": "compgen -e",
    "writable": 'for folder in / /.rai /sys/fs; do (: >"$folder/probe") 2>/dev/null && echo "$folder"; done',
}
_USUAL_MOUNTS = re.compile(
    r"/|/(proc|sys|dev|\.singularity\.d)(/.*)?|/etc/(hosts|hostname|resolv\.conf|localtime|passwd|group)"
    r"|/usr/share/zoneinfo/.*"
)
_SHARED = {"net": "has the node's network", "pid": "sees other processes", "ipc": "shares the node's IPC"}
_CONFINED = "CapEff:\t000000000000000b", "NoNewPrivs:\t1", "Seccomp:\t2"


class Canary:
    def __init__(self, site: Site, images: Images) -> None:
        self._site, self._images = site, images
        self._changes = Changes()
        self.sandbox: BatchSandbox | None = None
        self.trouble: str | None = "its canary job has not run yet"
        self.has_run = False

    async def run(self) -> NoReturn:
        """Again each day, since a site's staff change things."""
        pause = MINUTE / 2
        while True:
            try:
                self.trouble = await self._trouble()
            except Evicted as eviction:
                self._note_pending(f"starting again, as {eviction}")
                continue
            self.has_run = True
            self._changes.announce()
            await asyncio.sleep((pause := min(2 * pause, 15 * MINUTE)) if self.trouble else DAY)

    async def settled(self) -> None:
        await self._changes.until(lambda: self.has_run)

    async def passed(self) -> None:
        await self._changes.until(lambda: not self.trouble)

    async def _trouble(self) -> str | None:
        try:
            answers = await self._ask()
        except Evicted:
            raise
        except (ProgramFailed, JobOver) as error:
            return f"its canary job failed: {error}. Put what the site demands of every job into RAID_SLURM_ARGS"
        except (Unavailable, OSError) as error:
            needs = "Apptainer, /dev/fuse, and user and network namespaces for ordinary users"
            return f"its canary job failed: {error}. If that does not tell, ask the cluster's staff for {needs}"
        if breach := next(breaches(answers, self._site.operators_folders), None):
            return f"its canary job {breach}. Ask the cluster's staff for an Apptainer that obeys its flags"
        return None

    async def _ask(self) -> dict[str, str]:
        limits = _LIMITS.memory, _LIMITS.disk, _LIMITS.cores, _LIMITS.processes
        config = SandboxConfig(await self._image(), "canary", *limits, False, False, False, (), False, None, Needs())
        self.sandbox = sandbox = BatchSandbox(self._site, f"canary-{secrets.token_hex(4)}", config, self._note_pending)
        try:
            await sandbox.create()
            questions = (f"printf '\\0%s\\n' {name}; {question}" for name, question in _QUESTIONS.items())
            await sandbox.start(Script({"supervisor": "\n".join(questions)}))
            said = os.fsdecode(b"".join([data async for _, data in sandbox.output()]))
            await sandbox.collect(Choice(), _LIMITS, io.BytesIO())
        finally:
            await sandbox.destroy()
            self.sandbox = None
        return {name: answer for name, _, answer in (part.partition("\n") for part in said.split("\0")[1:])}

    def _note_pending(self, reason: str) -> None:
        if reason and not self.has_run:
            self.trouble = f"its canary job is {reason}"

    async def _image(self) -> Sif:
        """Of this machine's own programs, so that it needs no registry."""
        with TemporaryDirectory() as root:
            for name, program in _PROGRAMS.items():
                path = shutil.which(program, path=os.defpath) or program
                _copy(path, Path(root, "bin", name))
                with contextlib.suppress(Unavailable):  # it is static
                    for library in re.findall(r"/\S+", await output_of(["ldd", path], {"PATH": os.defpath})):
                        _copy(library, Path(root + library))
            return await self._images.of_folder("the canary", Path(root))


def breaches(answers: Mapping[str, str], operators_folders: Collection[str]) -> Iterator[str]:
    """Each ends the sentence "its canary job"."""
    inside, outside = (answers.get(side, "").split() for side in ("inside", "outside"))
    if answers.keys() != _QUESTIONS.keys() or not len(inside) == len(outside) == len(_SHARED):
        yield "could not look around"
        return
    yield from (_SHARED[name.partition(":")[0]] for name in inside if name in outside)
    if re.search(r"\n(?!lo\s)\S", answers["routes"]):
        yield "has a network"
    ours = {*container.USUAL_MOUNTS, *operators_folders}
    for point, file_system in mounts_in(os.fsencode(answers["mounts"])):
        is_usual = _USUAL_MOUNTS.fullmatch(str(point)) and (str(point), file_system) != ("/dev", "devtmpfs")
        if not (is_usual or any(map(point.is_relative_to, ours))):
            yield f"sees the node's {point}"
    if leaked := re.search(r"^(SLURM|RAID)_\w+", answers["variables"], re.MULTILINE):
        yield f"has the variable {leaked[0]}"
    if not all(line in answers["status"] for line in _CONFINED):
        yield "keeps privileges, or has no seccomp filter"
    if (writable := answers["writable"].split()) != ["/"]:
        yield f"can write to {writable[-1]}" if writable else "cannot write to its image"


def _copy(file: str, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file, place)
    place.chmod(0o755)

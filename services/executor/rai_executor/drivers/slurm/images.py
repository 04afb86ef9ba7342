"""The images of jobs as .sif files on the shared folder, each converted once.

Each has a record, named by a hash of its key, whose time is its last use. The key of a public image is its name. That
of a private one holds its digest, which a job learns only from the registry, with its own login.
"""

import asyncio
import contextlib
import functools
import hashlib
import secrets
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Set
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from rai_executor.drivers import Image, Notify, RegistryAuth, registry
from rai_executor.drivers.slurm.apptainer import Apptainer
from rai_executor.drivers.slurm.programs import ProgramFailed
from rai_executor.verdict import JobOver
from rai_shared.errors import Misconfigured
from rai_shared.models.fleet import SharedImage
from rai_shared.models.images import canonical, repository_of, upstream_of, version_of
from rai_shared.models.output import Kind
from rai_shared.scratch import fill
from rai_shared.settings import Settings

Conversion = Callable[[Path], Awaitable[None]]  # makes that file

_CONVERSIONS_AT_ONCE = 2  # a login node is everybody's


@dataclass(frozen=True)
class Sif(Image):
    file: Path
    is_kept: bool  # the operator has shared it, so it never expires


_RECORD = TypeAdapter(Sif)


def sif_of(image: Image) -> Sif:
    assert isinstance(image, Sif)
    return image


class Images:
    def __init__(self, settings: Settings, apptainer: Apptainer, folder: Path, architecture: str) -> None:
        self._apptainer, self._folder, self._architecture = apptainer, folder, architecture
        self._keep_for = settings.keep_images
        self._operators = {canonical(name): file for name, file in settings.slurm_images.items()}
        self._conversions: dict[str, asyncio.Task[Sif]] = {}
        self._finished = 0  # conversions
        self._room = asyncio.Semaphore(_CONVERSIONS_AT_ONCE)
        folder.mkdir(exist_ok=True)
        if missing := [file for file in self._operators.values() if not file.is_file()]:
            raise Misconfigured(f"RAID_SLURM_IMAGES names {missing[0]}, which is not a file. Give the path of a .sif.")

    async def get(self, name: str, notify: Notify, auth: RegistryAuth | None) -> Sif:
        key = canonical(name)
        if file := self._operators.get(key):
            key = f"{file} of {(await asyncio.to_thread(file.stat)).st_mtime}"
            return await self._stored(key) or await self._convert(key, lambda link: _link(link, file))
        if image := await self._stored(key):
            return image
        pulled = _as_apptainer_takes(name)
        if auth:
            pulled = f"{repository_of(pulled)}@{await self._digest_of(pulled, auth)}"
            if image := await self._stored(key := f"private {pulled}"):
                return image
        notify(f"Fetching the image {name}, and converting it. This is not counted in the job's time.", Kind.NOTE)
        try:
            return await self._convert(key, functools.partial(self._apptainer.pull, pulled, auth))
        except ProgramFailed as failure:
            if any(words in failure.said.lower() for words in ("no space left", "quota exceeded")):
                raise
            raise JobOver(f"the image {name} could not be pulled: {failure.said}; check its name") from None

    async def share(self, image: SharedImage, exported: Callable[[], AsyncIterable[bytes]]) -> None:
        convert_export = functools.partial(self._convert_export, exported)
        pull = functools.partial(self._apptainer.pull, _as_apptainer_takes(image.name), None)
        with contextlib.suppress(KeyError):  # a job's pull of the old version
            await asyncio.wait([self._conversions[image.name]])
        await self._convert(image.name, convert_export if image.image_id else pull, is_kept=True)

    async def imported(self, namespace: str, name: str, exported: Callable[[], AsyncIterable[bytes]]) -> Sif:
        key = f"own {namespace} {name}"
        return await self._stored(key) or await self._convert(key, functools.partial(self._convert_export, exported))

    async def of_folder(self, key: str, root: Path) -> Sif:
        return await self._convert(key, functools.partial(self._apptainer.convert, str(root)))

    async def expire(self, in_use: Set[Path]) -> None:
        finished = self._finished
        files = await asyncio.to_thread(lambda: set(self._folder.iterdir()))
        if not self._conversions and finished == self._finished:  # or a file may be listed without its record
            await asyncio.to_thread(self._remove_unused, files, in_use)

    async def close(self) -> None:
        for conversion in self._conversions.values():
            conversion.cancel()
        await asyncio.gather(*self._conversions.values(), return_exceptions=True)

    async def _convert_export(self, exported: Callable[[], AsyncIterable[bytes]], into: Path) -> None:
        with into.with_suffix(".tar").open("wb") as tar:
            await fill(tar, exported())
        await self._apptainer.convert(f"docker-archive:{tar.name}", into)

    async def _digest_of(self, name: str, auth: RegistryAuth) -> str:
        try:
            return await registry.digest_of(name, auth, self._apptainer.forgoes_tls(name))
        except registry.Unreadable as cause:
            advice = f"check its name, and the login of {auth.username}"
            raise JobOver(f"the image {name} could not be pulled: {cause}; {advice}") from None

    async def _stored(self, key: str) -> Sif | None:
        """None also while a new version is on its way."""
        image = await asyncio.to_thread(self._use, self._record_of(key))
        return None if key in self._conversions else image

    async def _convert(self, key: str, conversion: Conversion, *, is_kept: bool = False) -> Sif:
        """It goes on when a job that waits for it is cancelled."""
        if key not in self._conversions:
            self._conversions[key] = task = asyncio.create_task(self._make(key, conversion, is_kept), name="conversion")
            task.add_done_callback(lambda _: self._note_finished(key))
        return await asyncio.shield(self._conversions[key])

    def _note_finished(self, key: str) -> None:
        del self._conversions[key]
        self._finished += 1

    async def _make(self, key: str, conversion: Conversion, is_kept: bool) -> Sif:
        file = self._folder / f"{secrets.token_hex(8)}.sif"  # a new name, since jobs may be using the old version
        async with self._room:
            await conversion(file)
        program = await self._apptainer.program_of(file)
        environment = () if file.is_symlink() else program.environment or ()  # the operator's may override it
        image_id = await asyncio.to_thread(_id_of, file)
        words = program.entrypoint or (), program.command or ()
        image = Sif(image_id, self._architecture, (), environment, *words, file, is_kept)
        (draft := file.with_suffix(".draft")).write_bytes(_RECORD.dump_json(image))
        draft.replace(self._record_of(key))
        return image

    def _record_of(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"

    def _use(self, record: Path) -> Sif | None:
        if image := _image_in(record):
            record.touch()
        return image

    def _remove_unused(self, files: set[Path], in_use: Set[Path]) -> None:
        wanted = set(in_use)
        for record in (file for file in files if file.suffix == ".json"):
            is_recent = time.time() < record.stat().st_mtime + self._keep_for
            if (image := _image_in(record)) and (is_recent or image.is_kept or image.file in in_use):
                wanted |= {record, image.file}
        for file in files - wanted:
            file.unlink()


def _image_in(record: Path) -> Sif | None:
    """A crash may have left the record empty, and a site may purge old files."""
    with contextlib.suppress(FileNotFoundError, ValidationError):
        if (image := _RECORD.validate_json(record.read_bytes())).file.exists():
            return image
    return None


def _as_apptainer_takes(name: str) -> str:
    """It refuses a tag beside a digest."""
    name = upstream_of(name)
    return repository_of(name) + version_of(name)


async def _link(link: Path, file: Path) -> None:
    await asyncio.to_thread(link.symlink_to, file)


def _id_of(file: Path) -> str:
    with file.open("rb") as content:
        return f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}"

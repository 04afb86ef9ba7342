"""The volumes of one attempt. A read-only one is mounted from the cache; a writable one is a copy, which is saved."""

from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from rai_executor import verdict
from rai_executor.archiver_link import ArchiverLink, Refused
from rai_executor.context import ExecutorContext
from rai_executor.drivers import Mount, Sandbox
from rai_executor.output.build_zip import LeftOut
from rai_executor.verdict import Evicted, JobOver
from rai_executor.volumes import wording
from rai_executor.volumes.cache import Request
from rai_executor.volumes.changes import Changes
from rai_executor.volumes.stored_tree import Manifest, StoredTree
from rai_shared.models.jobs import Outcome, State, Work
from rai_shared.models.volumes import Mounted, Saved, VolumeMount, VolumeOutcome
from rai_shared.scratch import in_thread, scratch_file
from rai_shared.units import MIB, size_text

_WORTH_TELLING = 64 * MIB  # of a fetch


@dataclass(eq=False)
class _Volume:
    wanted: VolumeMount
    route: str  # at the archiver
    mounted: Mounted
    is_writable: bool
    is_copied: bool
    stored: StoredTree | None = None
    saved: Saved | None = None

    @property
    def mount(self) -> Mount:
        cached = self.stored.files if self.stored and not self.is_copied else None
        return Mount(self.wanted.path, self.is_writable, cached)

    @property
    def manifest(self) -> str:
        return f"{self.route}/manifests/{self.mounted.tree}"

    @property
    def outcome(self) -> VolumeOutcome:
        outcome = VolumeOutcome(mounted=self.mounted.version)
        if not (saved := self.saved):
            return outcome
        return outcome.but(saved=saved.version, conflicts=saved.conflicts, conflict_count=saved.conflict_count)


class Volumes:
    def __init__(
        self, work: Work, node: int, link: ArchiverLink, context: ExecutorContext, note: Callable[[str], None]
    ) -> None:
        self._work, self._link, self._context, self._note = work, link, context, note
        self._may_write = not node  # the nodes of a job share no disk, so node 0 alone does
        self._cache, self._caching = context.volumes, context.driver.volume_caching
        self._volumes: list[_Volume] = []
        self._unsaved: list[str] = []

    @property
    def mounts(self) -> tuple[Mount, ...]:
        return tuple(volume.mount for volume in self._volumes)

    @property
    def are_writable(self) -> bool:
        return any(volume.is_writable for volume in self._volumes)

    async def fetch(self) -> None:
        await self._ask_for_versions()
        self._refuse_what_is_too_large()
        for volume in self._volumes:
            if request := self._request(volume):
                if not (found := self._cache.find(request)) and volume.mounted.size >= _WORTH_TELLING:
                    self._note(f"Fetching the volume {request.title}. This is not counted in the job's time.")
                volume.stored = found or await self._cache.fetch(request)

    async def adopt(self) -> None:
        """Holds what its sandbox has mounted."""
        await self._ask_for_versions()
        for volume in self._volumes:
            if not volume.is_copied and (request := self._request(volume)):
                volume.stored = self._cache.find(request)

    async def fill(self, sandbox: Sandbox) -> None:
        for volume in self._volumes:
            if volume.stored and volume.is_copied:
                await sandbox.put(volume.stored, volume.wanted.path)
                self._cache.release(self, volume.stored)

    async def save(self, sandbox: Sandbox) -> None:
        """However the job has ended, and also if the engine has taken its sandbox away."""
        for volume in self._volumes:
            try:
                if volume.is_writable:
                    volume.saved = await self._save(volume, sandbox)
                    for note in wording.saved(volume.wanted.title, volume.saved):
                        self._note(note)
            except (Evicted, JobOver):
                self._give_up(volume, "Its files were lost with the job's sandbox.")
            except Refused as refusal:
                self._give_up(volume, refusal.detail)

    def completed(self, outcome: Outcome) -> Outcome:
        """A job whose work is lost has not succeeded, and a pipeline must not go on after it."""
        if self._unsaved and outcome.state is State.SUCCEEDED:
            outcome = outcome.but(state=State.FAILED, reason=self._unsaved[0], exit_code=None)
        return outcome.but(volumes=tuple(volume.outcome for volume in self._volumes))

    def release(self) -> None:
        self._cache.release(self)

    async def _ask_for_versions(self) -> None:
        """The archiver gives an attempt the same ones each time."""
        for index, wanted in list(enumerate(self._work.volumes))[len(self._volumes) :]:
            try:
                mounted = await self._link.get(route := f"volumes/{index}", Mounted)
            except Refused as refusal:
                raise JobOver(wording.clause(refusal.detail)) from None
            is_writable = wanted.write and self._may_write
            is_copied = is_writable or self._caching.largest_copy is not None
            self._volumes.append(_Volume(wanted, route, mounted, is_writable, is_copied))

    def _refuse_what_is_too_large(self) -> None:
        copied, most = 0, self._caching.largest_copy
        for volume in filter(lambda each: each.is_copied, self._volumes):
            has = f"the volume {volume.wanted.title} has {size_text(volume.mounted.size)}"
            if not volume.is_writable and most is not None and volume.mounted.size > most:
                cause = f"{has}, and a cluster with no cache for volumes copies at most {size_text(most)} into a job"
                raise JobOver(f"{cause}; ask the operator for a cache on a volume claim")
            if (copied := copied + volume.mounted.size) >= self._work.limits.disk:
                cause = f"{verdict.out_of_disk(self._work.limits.disk).reason} before it began, since {has}"
                advice = "ask for more disk" + ", or mount it without `write`" * volume.is_writable
                raise JobOver(f"{cause} and is copied into the job; {advice}", state=State.OUT_OF_DISK)

    def _request(self, volume: _Volume) -> Request | None:
        if not (tree := volume.mounted.tree):
            return None
        return Request(self, volume.wanted.title, tree, self._link, volume.manifest, self._note)

    async def _save(self, volume: _Volume, sandbox: Sandbox) -> Saved:
        scratch, left_out = self._context.directory.folder, LeftOut()
        limits = self._work.limits.but(files=self._context.max_volume_files)
        async with sandbox.retrieve(volume.wanted.path, limits, left_out) as folder:
            with NamedTemporaryFile(dir=scratch) as manifest, scratch_file(scratch) as held:
                if volume.mounted.tree:
                    await self._link.download(volume.manifest, manifest)
                changes, base = Changes(folder, held), Manifest(Path(manifest.name)) if volume.mounted.tree else ()
                await in_thread(changes.find, base, limits, left_out)
                for note in wording.left_out(volume.wanted, left_out):
                    self._note(note)
                query = {"base": volume.mounted.version}
                return await self._link.post(volume.route, query, lambda: _from_thread(changes.tar()), Saved)

    def _give_up(self, volume: _Volume, why: str) -> None:
        self._note(f"The volume {volume.wanted.title} could not be saved. {why}")
        self._unsaved.append(f"the volume {volume.wanted.title} could not be saved: {wording.clause(why)}")


async def _from_thread(blocks: Iterator[bytes]) -> AsyncIterator[bytes]:
    while block := await in_thread(next, blocks, b""):
        yield block

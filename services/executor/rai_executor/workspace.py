"""The files that a job's sandbox starts with, and what is noted of its /build for the next run."""

import asyncio
import contextlib
import io
import time
from collections.abc import Callable, Set

from rai_executor.archiver_link import ArchiverLink, Expired
from rai_executor.drivers import Mount, Sandbox
from rai_executor.large_files import large_file
from rai_executor.output.build_zip import LeftOut
from rai_executor.sources import kept_build
from rai_executor.sources.autograder import fetch_autograder
from rai_executor.sources.kept_build import KeptBuild
from rai_executor.sources.pack_cache import PackCache
from rai_executor.sources.parent_builds import ParentBuilds
from rai_executor.sources.tree import Tree, fetch_tree
from rai_executor.sources.zip_tree import ZipTree, fetch_graded_build
from rai_executor.verdict import JobOver
from rai_shared.loops import both
from rai_shared.models.jobs import Outcome, Work
from rai_shared.models.sources import NANOSECONDS
from rai_shared.units import size_text

_UNKNOWN_GPU = "this cluster has several GPU generations, or does not tell which"


class Workspace:
    def __init__(self, work: Work, link: ArchiverLink, packs: PackCache, note: Callable[[str], None]) -> None:
        self._work, self._link, self._packs, self._note = work, link, packs, note
        self.source = Tree([], {})
        self._parent_builds = ParentBuilds(work, link, packs.folder)
        self._base: Tree | None = None
        self._kept = KeptBuild()  # of the base
        self._conditions: dict[str, str] | None = None  # once its sources have been dated
        self._defect: str | None = None

    @property
    def mounts(self) -> tuple[Mount, ...]:
        return tuple(Mount(build.path) for build in self._work.parent_builds)

    async def fetch(self, open_files: contextlib.ExitStack) -> None:
        """Needs no sandbox, so it can happen while that is got ready."""
        if self._work.grades and self._work.base:
            self.source = await fetch_graded_build(self._link, self._packs.folder, open_files)
            return
        await both(self.fetch_source(open_files), self._fetch_base(open_files))
        await self._parent_builds.fetch(open_files)

    async def fetch_source(self, open_files: contextlib.ExitStack) -> None:
        self.source = await fetch_tree(self._work, self._link, self._packs, open_files)

    async def fill(self, sandbox: Sandbox, gpu_kinds: Set[str] | None, open_files: contextlib.ExitStack) -> None:
        """`gpu_kinds` is None where it is not known which the sandbox gets."""
        work = self._work
        if work.incremental:
            self._defect = _UNKNOWN_GPU if gpu_kinds is None else None
            self._conditions = kept_build.conditions_of(work, sandbox.image_id, sandbox.architecture, gpu_kinds or ())
            await self._start_clean_if_due(self._conditions)
        if work.incremental or self._kept.sources:
            await self._date_sources(sandbox.file_time_step)
        starts_in_build = work.inputs is not None or (work.grades and not work.autograder)
        await sandbox.put(self.source, "/build" if starts_in_build else "/src")
        if self._base:
            await sandbox.put(self._base, "/build")
        for path, tree in self._parent_builds.trees.items():
            await sandbox.put(tree, path)
        if work.autograder:
            if not work.setup:  # which has put it into the image
                await sandbox.put(await fetch_autograder(work, self._link, self._packs, open_files), "/staff")
        elif work.grades:
            await sandbox.put(await fetch_tree(work, self._link, self._packs, open_files, "staff-manifest"), "/staff")

    async def keep(self, outcome: Outcome, left_out: LeftOut) -> None:
        """After the zip and before the outcome, so that a run that has ended has both."""
        if self._conditions is None or not self._work.max_kept:
            return
        kept = await asyncio.to_thread(KeptBuild.of, self._conditions, self.source.entries, left_out.outward_links)
        if kept_build.was_killed(outcome):
            kept = kept._replace(defect="the last run was killed")
        elif left_out.has_files:
            kept = kept._replace(defect="the last run's /build did not all fit into its zip")
        elif left_out.size_of_the_rest > self._work.max_kept:
            kept = kept._replace(defect=f"the last run's /build is over the limit of {size_text(self._work.max_kept)}")
        await self._link.send_kept(await asyncio.to_thread(kept._replace(defect=kept.defect or self._defect).encode))

    @property
    def _may_start_clean(self) -> bool:
        return self._work.incremental and not (self._work.base and self._work.base.is_resumed)

    async def _fetch_base(self, open_files: contextlib.ExitStack) -> None:
        if not (base := self._work.base):
            return
        try:
            await self._link.download("base/kept", data := io.BytesIO())
            self._kept = await asyncio.to_thread(KeptBuild.decode, data.getvalue())
        except Expired:
            self._kept = KeptBuild(defect="the last run's /build was not kept")
        if self._may_start_clean and self._kept.defect:
            return
        try:
            file = open_files.enter_context(large_file(self._packs.folder))
            await self._link.download("base/build", file)
            self._base = await asyncio.to_thread(ZipTree, file, self._kept.outward_links)
        except Expired:
            if not self._may_start_clean:
                raise JobOver(f"job {base.job} left no /build, or it is no longer kept; run that job again") from None
            self._kept = KeptBuild(defect="the last run's /build has expired")

    async def _start_clean_if_due(self, conditions: dict[str, str]) -> None:
        if not (self._work.base and self._may_start_clean):
            return
        reason = self._defect or await asyncio.to_thread(self._kept.why_unfit, conditions, self.source.entries)
        if not reason and kept_build.lies_in_the_future(self._newest_kept_time(), time.time_ns()):
            reason = "the last run has left a file that is dated in the future"
        if reason:
            self._note(f"Starting with an empty /build: {reason}.")
            self._base, self._kept = None, KeptBuild()

    async def _date_sources(self, step: int) -> None:
        changed_at = kept_build.time_of_changes(self._newest_kept_time(), time.time_ns(), step)
        self.source.entries = await asyncio.to_thread(self._kept.dated, self.source.entries, changed_at)
        if self._may_start_clean:  # or what it builds could be older than what was kept
            await asyncio.sleep((changed_at - time.time_ns()) / NANOSECONDS)

    def _newest_kept_time(self) -> int:
        return self._kept.newest_time(self._base.entries if self._base else ())

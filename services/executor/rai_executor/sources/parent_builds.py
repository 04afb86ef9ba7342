"""The /build of a parent, or of each job of a parent group, as one tree."""

import asyncio
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from rai_executor.archiver_link import ArchiverLink, Expired
from rai_executor.large_files import large_file
from rai_executor.sources.tree import Tree
from rai_executor.sources.zip_tree import ZipTree
from rai_executor.verdict import JobOver, out_of_disk
from rai_shared.models.jobs import State, Work
from rai_shared.models.sources import Entry


class JoinedTree(Tree):
    """Each of several trees in a folder of its own."""

    def __init__(self, parts: Mapping[str, Tree]) -> None:
        self._parts = parts
        super().__init__([entry for name, tree in parts.items() for entry in _moved_into(name, tree)], {})

    def content_of(self, entry: Entry) -> Iterator[bytes]:
        name, _, path = entry.path.partition("/")
        return self._parts[name].content_of(entry._replace(path=path))

    def _write(self, entry: Entry, file: IO[bytes]) -> None:
        file.writelines(self.content_of(entry))


class ParentBuilds:
    def __init__(self, work: Work, link: ArchiverLink, scratch: Path) -> None:
        self._work, self._link, self._scratch = work, link, scratch
        self.trees: dict[str, Tree] = {}  # by where each goes
        self._size = self._files = 0

    async def fetch(self, open_files: ExitStack) -> None:
        for wanted in self._work.parent_builds:
            if isinstance(wanted.id, str):
                self.trees[wanted.path] = await self._of_job(wanted.id, open_files)
            else:
                self.trees[wanted.path] = await self._of_group(wanted.id, open_files)

    async def _of_group(self, number: int, open_files: ExitStack) -> Tree:
        await self._link.download(f"parents/groups/{number}", answer := io.BytesIO())
        members = enumerate(json.loads(answer.getvalue()))
        builds = {str(index): await self._of_job(job_id, open_files) for index, job_id in members}
        return await asyncio.to_thread(JoinedTree, builds)

    async def _of_job(self, job_id: str, open_files: ExitStack) -> Tree:
        file = open_files.enter_context(large_file(self._scratch))
        try:
            await self._link.download(f"parents/jobs/{job_id}", file)
        except Expired:
            raise JobOver(f"job {job_id} left no /build, or it is no longer kept; run that job again") from None
        self._count(tree := await asyncio.to_thread(ZipTree, file))
        return tree

    def _count(self, tree: Tree) -> None:
        """After each, so that a group which is far too large is not fetched whole."""
        limits = self._work.limits
        self._size += sum(entry.size for entry in tree.entries)
        self._files += len(tree.entries)
        if self._size >= limits.disk:
            reason = f"{out_of_disk(limits.disk).reason} before it began, since its inputs are copied into it"
            raise JobOver(f"{reason}; ask for more disk", state=State.OUT_OF_DISK)
        if self._files > limits.files:
            raise JobOver(f"its inputs have more than {limits.files:,} files; have their jobs write to a volume")


def _moved_into(folder: str, tree: Tree) -> Iterator[Entry]:
    yield Entry(folder, "folder", 0o755, 0)
    yield from (entry._replace(path=f"{folder}/{entry.path}") for entry in tree.entries)

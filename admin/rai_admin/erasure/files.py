"""Erasing a person's blobs."""

import asyncio
import contextlib
import math
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from rai_admin.erasure.belongings import Belongings
from rai_archiver.sources.upload_index import entries_of
from rai_shared.blobs import Blobs, MissingBlob
from rai_shared.models.blob_keys import log_key, subject_of
from rai_shared.models.sources import manifest_key, pack_key
from rai_shared.models.users import REMOVED
from rai_shared.models.volumes import volume_id_in
from rai_shared.scratch import blocks_of, scratch_file
from rai_shared.store import Store
from rai_shared.store.ports import ALL
from rai_shared.units import MIB

_AT_ONCE = 32

Spans = set[tuple[int, int]]  # of a pack: where each file begins and ends


class Files:
    def __init__(self, store: Store, blobs: Blobs, scratch: Path) -> None:
        self._store, self._blobs, self._scratch = store, blobs, scratch
        self._unarchived: set[str] = set()  # the keys of logs that an archiver may be writing

    async def erase(self, found: Belongings) -> None:
        for output_id, attempt in await self._store.output.attempts():
            if (job_id := output_id.partition(".")[0]) in found.jobs:
                self._unarchived.add(log_key(job_id, attempt))
                await self._store.output.drop(output_id, attempt)
        await self._erase_sources(found)
        await self.erase_results(found)

    async def erase_results(self, found: Belongings) -> None:
        """Logs, zips and kept builds, the images of setups, and volumes."""
        subjects, volumes = {*found.jobs, found.user.namespace}, {each.id for each in found.volumes}
        keys = {key for key in await self._keys() if subject_of(key) in subjects or volume_id_in(key) in volumes}
        await self._delete(keys | self._unarchived)

    async def _erase_sources(self, found: Belongings) -> None:
        """A file is uploaded once, so a team's submission may lie in the same packs as files that must go."""
        teams = {job.source for job in found.team_jobs}
        staying = teams | {job.source async for job in self._store.jobs_of(REMOVED) if job.id not in found.jobs}
        stored = await self._keys()
        going = {source for source in found.sources - staying if manifest_key(source) in stored}
        needed = await asyncio.to_thread(self._spans_of, staying)
        packs = (await asyncio.to_thread(self._spans_of, going | teams)).keys() | (found.sources - staying)
        for pack in packs & needed.keys():
            await self._blank_all_but(needed[pack], pack_key(pack))
        await self._delete(stored & set(map(pack_key, packs - needed.keys())))
        await self._delete(map(manifest_key, going))

    def _spans_of(self, sources: Iterable[str]) -> dict[str, Spans]:
        spans: defaultdict[str, Spans] = defaultdict(set)
        for source in sources:
            with contextlib.suppress(MissingBlob):
                for entry in entries_of(self._blobs, source):
                    if entry.pack:
                        spans[entry.pack].add((entry.offset, entry.offset + entry.size))
        return spans

    async def _blank_all_but(self, spans: Spans, key: str) -> None:
        """What is left keeps its place, so that manifests and executors' copies stay true."""
        with contextlib.suppress(MissingBlob), scratch_file(self._scratch) as copy:
            if await self._blobs.size(key) > sum(end - start for start, end in spans):
                await asyncio.to_thread(self._copy, spans, key, copy)
                await self._blobs.put(key, blocks_of(copy))

    def _copy(self, spans: Spans, key: str, copy: IO[bytes]) -> None:
        with self._blobs.open(key) as pack:
            copy.seek(pack.seek(0, os.SEEK_END) - 1)
            copy.write(b"\0")
            for start, end in sorted(spans):
                copy.seek(pack.seek(start))
                for position in range(start, end, MIB):
                    copy.write(pack.read(min(MIB, end - position)))

    async def _keys(self) -> set[str]:
        return {key for key, _ in await self._store.expiry.due(math.inf, ALL)}

    async def _delete(self, keys: Iterable[str]) -> None:
        async def work() -> None:
            for key in remaining:
                await self._blobs.delete(key)
                await self._store.expiry.forget(key)

        remaining = iter(keys)
        await asyncio.gather(*(work() for _ in range(_AT_ONCE)))

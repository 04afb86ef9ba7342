"""Keeps a volume's packs few and full, however often it is saved."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import IO

from rai_shared.blobs import Blobs
from rai_shared.models.sources import Entry, pack_key
from rai_shared.units import GIB, MIB

MAX_SMALL_PACKS = 32
_MOVED_AT_ONCE = GIB  # later saves do the rest, so that none takes long


def use_of_packs(entries: Iterable[Entry]) -> Counter[str]:
    """In bytes, of which files with the same content take one share."""
    used: Counter[str] = Counter()
    for pack, _, size in {(each.pack, each.offset, each.size) for each in entries if each.kind == "file"}:
        used[pack] += size
    return used


def packs_to_empty(used: Counter[str], sizes: Mapping[str, int]) -> set[str]:
    """Those that are kept for less than a quarter of their bytes, and the small ones if they are many."""
    small = {pack for pack in used if sizes[pack] < max(4 * MIB, used.total() // 1024)}
    sparse = {pack for pack in used if sizes[pack] > 4 * used[pack] + MIB}
    chosen, moved = set(), 0
    for pack in sorted(sparse | small if len(small) > MAX_SMALL_PACKS else sparse, key=lambda pack: used[pack]):
        if moved < _MOVED_AT_ONCE:
            chosen.add(pack)
            moved += used[pack]
    return chosen


def repack(entries: list[Entry], emptied: set[str], blobs: Blobs, target: IO[bytes], target_id: str) -> None:
    """Moves the files of those packs to the target, and changes their entries to match. It blocks."""
    moving = sorted((each.pack, each.offset, each.size, at) for at, each in enumerate(entries) if each.pack in emptied)
    for pack, in_pack in groupby(moving, key=lambda row: row[0]):
        with blobs.open(pack_key(pack)) as origin:
            for (offset, size), twins in groupby(in_pack, key=lambda row: row[1:3]):
                for *_, at in twins:
                    entries[at] = entries[at]._replace(pack=target_id, offset=target.tell())
                origin.seek(offset)
                for start in range(0, size, MIB):
                    target.write(origin.read(min(MIB, size - start)))

"""Zips a job's /build. Every process of the job is dead by now, so nothing changes under the walk."""

import contextlib
import os
import posixpath
import shutil
import stat
import time
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import IO, NamedTuple, Self

from rai_executor.output.zip_fields import Member, mtime_ns_of, path_of
from rai_shared.models.jobs import Limits
from rai_shared.models.sources import MAX_DEPTH, MAX_PATH_BYTES, Entry
from rai_shared.units import KIB, MIB, size_text

_SAMPLE_SIZE = 64 * KIB
_MAX_HOPS = 8
_OUTWARD, _SPECIAL = "as a link that leads out of /build", "as a FIFO, socket or device"


class Item(NamedTuple):
    path: bytes
    mode: int
    size: int
    mtime_ns: int
    mtime: float  # as the system rounds it
    place: bytes  # on the host

    @classmethod
    def at(cls, place: bytes, path: bytes) -> Self:
        status = os.lstat(place)
        is_folder = stat.S_ISDIR(status.st_mode)
        size = 0 if is_folder else status.st_size
        return cls(path + b"/" * is_folder, status.st_mode, size, status.st_mtime_ns, status.st_mtime, place)

    @classmethod
    def made_up(cls, path: bytes, mode: int, size: int = 0, mtime_ns: int | None = None) -> Self:
        return cls(path, mode, size, time.time_ns() if mtime_ns is None else mtime_ns, 0, b"")

    def as_member(self) -> Member:
        return Member(self.path, self.mode, self.size, self.mtime_ns)


class Choice(NamedTuple):
    """What the zip holds. By default, all of /build."""

    named: frozenset[bytes] | None = None
    inputs: Mapping[bytes, tuple[int, float]] | None = None  # if set, only files at the top that differ from these
    additions: Mapping[bytes, IO[bytes]] = {}  # files from outside /build
    zips: Mapping[bytes, IO[bytes]] = {}  # that we have made, each to become a folder

    @classmethod
    def of(cls, outputs: Iterable[str] | None, inputs: Iterable[Entry], additions: Mapping[str, IO[bytes]]) -> Self:
        choice = cls(additions={name.encode(): file for name, file in additions.items()})
        if outputs == "changed":
            stamps = {each.path.encode(errors="surrogateescape"): (each.size, each.mtime) for each in inputs}
            return choice._replace(inputs=stamps)
        return choice if outputs is None else choice._replace(named=frozenset(path.encode() for path in outputs))


class LeftOut:
    def __init__(self) -> None:
        self._counts: defaultdict[str, int] = defaultdict(int)
        self._examples: dict[str, bytes] = {}
        self.outward_links: list[Entry] = []
        self.is_unreadable = False  # some of /build
        self.size_of_the_rest = 0

    @property
    def has_files(self) -> bool:
        return self.is_unreadable or bool(self._counts.keys() - {_OUTWARD, _SPECIAL})

    def add(self, path: bytes, why: str, count: int = 1) -> None:
        self._counts[why] += count
        self._examples.setdefault(why, path)

    def add_link(self, link: Item, target: bytes) -> None:
        self.add(link.path, _OUTWARD)
        path, leads_to = (each.decode(errors="surrogateescape") for each in (link.path, target))
        self.outward_links.append(Entry(path, "link", 0o777, 0, target=leads_to).dated(link.mtime_ns))

    def notes(self, of: str = "the zip", folder: str = "/build") -> Iterator[str]:
        for why, count in self._counts.items():
            more = f" and {count - 1:,} more" if count > 1 else ""
            yield f"Left out of {of}, {why}: {self._examples[why][:100].decode(errors='replace')!r}{more}"
        if self.is_unreadable:
            yield f"Some of {folder} could not be read."


def write_zip(
    folder: Path, file: IO[bytes], limits: Limits, choice: Choice, left_out: LeftOut | None = None
) -> LeftOut:
    """`left_out` is what has not even reached the folder."""
    root, left_out = bytes(folder) + b"/", left_out or LeftOut()
    additions = [
        Item.made_up(path, stat.S_IFREG | 0o644, content.seek(0, os.SEEK_END))
        for path, content in choice.additions.items()
    ]
    items = [item for item in _chosen(root, choice, limits.files, left_out) if item.path not in choice.additions]
    items = within_size(items, limits.disk, left_out, already=sum(item.size for item in additions))
    left_out.size_of_the_rest = sum(item.size for item in items)
    with zipfile.ZipFile(file, "w") as archive:
        for item in [*items, *additions]:
            if item.path.partition(b"/")[0] in choice.zips:
                left_out.add(item.path, "as another node's files go there")
            elif addition := choice.additions.get(item.path):
                addition.seek(0)
                _add_file(archive, item, addition)
            elif stat.S_ISDIR(item.mode):
                archive.writestr(item.as_member(), b"")
            elif stat.S_ISREG(item.mode):
                with open(os.open(item.place, os.O_RDONLY | os.O_NOFOLLOW), "rb") as content:
                    _add_file(archive, item, content)
            elif target := _inner_target(item.path, os.readlink(item.place)):
                archive.writestr(item.as_member(), target)
            else:
                left_out.add_link(item, os.readlink(item.place))
        for name, other in choice.zips.items():
            _add_zip(archive, name, other)
    return left_out


def _chosen(root: bytes, choice: Choice, max_files: int, left_out: LeftOut) -> Iterator[Item]:
    named, inputs = choice.named, choice.inputs
    if named is None and inputs is None:
        yield from walk(root, lambda path: True, max_files, left_out)
        return
    ways = {folder for path in named or () for folder in _lineage(path)}

    def is_wanted(path: bytes) -> bool:
        return named is None or path in ways or not named.isdisjoint(_lineage(path))

    for item in walk(root, is_wanted, max_files, left_out, descend=named is not None):
        item = _followed(root, item)
        if inputs is None or (stat.S_ISREG(item.mode) and inputs.get(item.path) != (item.size, item.mtime)):
            yield item


def _lineage(path: bytes) -> Iterator[bytes]:
    return accumulate(path.split(b"/"), lambda folder, name: folder + b"/" + name)


def _followed(root: bytes, link: Item) -> Item:
    """A link to a file in /build becomes that file, which may not be in the zip itself. The host follows nothing."""
    item = link
    with contextlib.suppress(OSError):
        for _ in range(_MAX_HOPS):
            if not (stat.S_ISLNK(item.mode) and (target := _inner_target(item.path, os.readlink(item.place)))):
                break
            *folders, path = _lineage(posixpath.normpath(posixpath.join(posixpath.dirname(item.path), target)))
            if not all(stat.S_ISDIR(os.lstat(root + folder).st_mode) for folder in folders):
                break
            item = Item.at(root + path, path)
    return item._replace(path=link.path) if stat.S_ISREG(item.mode) else link


def walk(
    root: bytes, is_wanted: Callable[[bytes], bool], max_files: int, left_out: LeftOut, *, descend: bool = True
) -> Iterator[Item]:
    """Breadth first, so that if there are too many, those at the top are kept."""
    folders, seen = [b""], 0
    for folder in folders:
        with os.scandir(root + folder) as entries:
            for entry in entries:
                if not is_wanted(path := folder + entry.name):
                    continue
                if (seen := seen + 1) > max_files:
                    left_out.add(path, for_their_number(max_files))
                    return
                if len(path) > MAX_PATH_BYTES or path.count(b"/") >= MAX_DEPTH:
                    left_out.add(path, "as too deep or too long a path")
                    continue
                item = Item.at(root + path, path)
                if stat.S_ISDIR(item.mode) and descend:
                    folders.append(item.path)
                if stat.S_IFMT(item.mode) in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
                    yield item
                else:
                    left_out.add(path, _SPECIAL)


def within_size(items: list[Item], budget: int, left_out: LeftOut, already: int = 0) -> list[Item]:
    """Sparse files and hard links count in full, as they would once unzipped. The largest go first."""
    items.sort(key=lambda item: (item.size, item.path))
    total = already + sum(item.size for item in items)
    while total > budget:
        largest = items.pop()
        total -= largest.size
        left_out.add(largest.path, for_its_size(budget))
    return sorted(items)


def for_its_size(budget: int) -> str:
    return f"to keep it within the disk limit of {size_text(budget)}"


def for_their_number(max_files: int) -> str:
    return f"being past the limit of {max_files:,} files, with all that follows"


def _inner_target(path: bytes, target: bytes) -> bytes | None:
    """Climbs only through real folders and then only descends, so no chain of such links can lead out."""
    folder = posixpath.dirname(b"/build/" + path)
    destination = posixpath.normpath(posixpath.join(folder, target))
    return posixpath.relpath(destination, folder) if (destination + b"/").startswith(b"/build/") else None


def _add_file(archive: zipfile.ZipFile, item: Item, content: IO[bytes]) -> None:
    info, start = item.as_member(), content.read(_SAMPLE_SIZE)
    # Models, images and archives do not shrink, and deflating them is ten times slower than copying.
    if item.size and (len(start) < _SAMPLE_SIZE or len(zlib.compress(start, 1)) < 0.9 * len(start)):
        info.compress_type = zipfile.ZIP_DEFLATED
    with archive.open(info, "w") as member:
        member.write(start)
        shutil.copyfileobj(content, member, MIB)


def _add_zip(archive: zipfile.ZipFile, folder: bytes, file: IO[bytes]) -> None:
    archive.writestr(Item.made_up(folder + b"/", stat.S_IFDIR | 0o755).as_member(), b"")
    with zipfile.ZipFile(file) as other:
        for info in other.infolist():
            path, mode = folder + b"/" + path_of(info), info.external_attr >> 16
            with other.open(info) as content:
                _add_file(archive, Item.made_up(path, mode, info.file_size, mtime_ns_of(info)), content)

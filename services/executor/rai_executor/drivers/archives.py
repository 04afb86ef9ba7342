"""The tars in which files travel to a cluster's node and back. All but `folder_of_tar` blocks."""

import contextlib
import io
import os
import re
import shutil
import tarfile
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple, Self

from rai_executor.output.build_zip import Choice, LeftOut, for_its_size, for_their_number, write_zip
from rai_executor.sources.tree import Tree
from rai_shared.models.jobs import Limits
from rai_shared.models.sources import MAX_DEPTH, MAX_PATH_BYTES, NANOSECONDS, Entry
from rai_shared.scratch import in_thread
from rai_shared.units import KIB, MIB

LAST_WORDS = re.compile(rb"tar: (\d{3})\Z")  # of pack.sh
_MESSAGE_SIZE = 256 * KIB
_TYPES = {"file": tarfile.REGTYPE, "folder": tarfile.DIRTYPE, "link": tarfile.SYMTYPE}
END_OF_TAR = bytes(2 * tarfile.BLOCKSIZE)


class Packed(NamedTuple):
    """What pack.sh writes around its tar."""

    too_large: int  # files that were left out
    example: bytes  # of those
    is_whole: bool  # apart from those

    @classmethod
    def read(cls, file: IO[bytes]) -> Self | None:
        """None if it was cut short. Leaves the file where the tar begins."""
        file.seek(max(file.seek(0, os.SEEK_END) - KIB, 0))
        if not (status := LAST_WORDS.search(file.read())):
            return None
        file.seek(0)
        return cls(int(file.readline()), file.readline().strip().removeprefix(b"./"), is_whole=not int(status[1]))


def tar_of_tree(tree: Tree) -> Iterator[bytes]:
    return in_messages(_pieces_of(tree))


def tar_of_texts(files: Mapping[str, str], private_files: Mapping[str, str]) -> Iterator[bytes]:
    pieces = []
    for name, text in {**files, **private_files}.items():
        content, mode = text.encode(), 0o600 if name in private_files else 0o644
        pieces += [
            header_of(Entry(name, "file", mode, time.time(), len(content))),
            content,
            padding_after(len(content)),
        ]
    return in_messages([*pieces, END_OF_TAR])


def zip_of_tar(
    tar: IO[bytes], packed: Packed, choice: Choice, limits: Limits, into: IO[bytes], scratch: Path
) -> LeftOut:
    """By way of a folder, so that one walk chooses what goes into the zip on every engine."""
    left_out = LeftOut()
    if choice.inputs:  # which went in with whole seconds
        choice = choice._replace(inputs={path: (size, int(mtime)) for path, (size, mtime) in choice.inputs.items()})
    with TemporaryDirectory(dir=scratch) as folder:
        _unpack(tar, packed, limits, left_out, Path(folder))
        return write_zip(Path(folder), into, limits, choice, left_out)


@contextlib.asynccontextmanager
async def folder_of_tar(
    tar: IO[bytes], packed: Packed, limits: Limits, left_out: LeftOut, scratch: Path
) -> AsyncIterator[Path]:
    folder = TemporaryDirectory(dir=scratch)
    try:
        await in_thread(_unpack, tar, packed, limits, left_out, Path(folder.name))
        yield Path(folder.name)
    finally:
        await in_thread(folder.cleanup)


def _unpack(tar: IO[bytes], packed: Packed, limits: Limits, left_out: LeftOut, folder: Path) -> None:
    left_out.is_unreadable = not packed.is_whole
    if packed.too_large:
        left_out.add(packed.example, for_its_size(limits.disk), packed.too_large)
    if excess := _extract(tar, folder, 2 * limits.files):  # of which the walk keeps those at the top
        left_out.add(os.fsencode(excess), for_their_number(limits.files))


def _pieces_of(tree: Tree) -> Iterator[bytes]:
    """Links come last, so that nothing is written through one, and then the folders again, for their times."""
    for entry in tree.entries:
        if entry.kind != "link":
            yield header_of(entry)
        if entry.kind == "file":
            yield from tree.content_of(entry)
            yield padding_after(entry.size)
    for kind in ("link", "folder"):
        yield from (header_of(entry) for entry in tree.entries if entry.kind == kind)
    yield END_OF_TAR


def header_of(entry: Entry) -> bytes:
    info = tarfile.TarInfo(entry.path)
    info.type, info.mode, info.linkname = _TYPES[entry.kind], entry.mode, entry.target
    info.mtime, fraction = divmod(entry.mtime_ns or int(entry.mtime) * NANOSECONDS, NANOSECONDS)
    info.size = entry.size if entry.kind == "file" else 0
    exact_time = _pax_header(f"mtime={info.mtime}.{fraction:09}") if fraction else b""
    return exact_time + info.tobuf(tarfile.GNU_FORMAT, "utf-8")


def _pax_header(field: str) -> bytes:
    """Only for a time, which busybox passes over. A name that is not UTF-8 is safer in GNU's own format."""
    record = f"{len(field) + 4} {field}\n".encode()  # which begins with its own length
    info = tarfile.TarInfo("pax")
    info.type, info.size = tarfile.XHDTYPE, len(record)
    return info.tobuf(tarfile.USTAR_FORMAT) + record + padding_after(len(record))


def padding_after(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)


def in_messages(pieces: Iterable[bytes]) -> Iterator[bytes]:
    message = io.BytesIO()
    for piece in pieces:
        if message.write(piece) and message.tell() >= _MESSAGE_SIZE:
            yield message.getvalue()
            message = io.BytesIO()
    if message.tell():
        yield message.getvalue()


def _extract(file: IO[bytes], root: Path, most: int) -> str | None:
    """Returns the name of the first member past `most`. The tar is the job's word, and may say anything."""
    times: dict[str, int] = {"": 0}  # of the folders that we have made, which alone are written into
    plain_files: set[str] = set()
    with tarfile.open(fileobj=file, mode="r|") as tar:
        for count, member in enumerate(iter(tar.next, None)):
            tar.members.clear()  # type: ignore[attr-defined]
            path = member.name.removeprefix("./")
            if count > most:
                return path
            parent, _, name = path.rpartition("/")
            if parent not in times or name in ("", ".", "..") or path.startswith("/"):
                continue
            with contextlib.suppress(FileExistsError):
                _make(tar, member, root, path, plain_files)
                # One level past the limits, so that the walk has something to tell of.
                if member.isdir() and len(os.fsencode(path)) <= MAX_PATH_BYTES and path.count("/") < MAX_DEPTH:
                    times[path] = _mtime_ns_of(member)
    for path, mtime_ns in times.items():
        os.utime(root / path, ns=(mtime_ns, mtime_ns))
    return None


def _make(tar: tarfile.TarFile, member: tarfile.TarInfo, root: Path, path: str, plain_files: set[str]) -> None:
    place, original = root / path, member.linkname.removeprefix("./")
    if member.isdir():
        place.mkdir()
        place.chmod(member.mode & 0o777 | 0o700)
    elif member.issym():
        place.symlink_to(member.linkname)
    elif member.islnk() and original in plain_files:
        place.hardlink_to(root / original)
    elif member.isreg() and (content := tar.extractfile(member)):
        with place.open("xb") as copy:
            shutil.copyfileobj(content, copy, MIB)
        place.chmod(member.mode & 0o777 | 0o600)
        plain_files.add(path)
    else:
        os.mkfifo(place)  # stands for all that no zip can hold
    os.utime(place, ns=(_mtime_ns_of(member),) * 2, follow_symlinks=False)


def _mtime_ns_of(member: tarfile.TarInfo) -> int:
    """tarfile makes a float of it, which is too coarse."""
    if exact := re.fullmatch(r"([0-9]{1,10})\.([0-9]{1,9})", member.pax_headers.get("mtime", "")):
        return int(exact[1] + exact[2].ljust(9, "0"))
    return int(member.mtime) * NANOSECONDS

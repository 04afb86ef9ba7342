"""Turns an upload's members into a pack and a manifest. Nothing is unpacked, so no name is ever a path here."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO

from pydantic import TypeAdapter

from rai_archiver.key_files import KEY_FILE_NAMES, TELLING_BYTES, is_key_file
from rai_archiver.sources.archive_reader import Member
from rai_archiver.sources.upload_index import Held
from rai_shared.errors import Refusal
from rai_shared.models.sources import MAX_DEPTH, MAX_NAME_BYTES, MAX_PATH_BYTES, Entry, exact_digest_of
from rai_shared.spec import is_spec_name
from rai_shared.units import MIB, size_text

_LATEST_MTIME = 2**32 - 1
_HELD_LINE = TypeAdapter(tuple[str, int, float, str])  # path, mode, mtime, digest
_LONGEST_LINE = 8 * MAX_PATH_BYTES


class Packer:
    WHAT = "project"  # as refusals call the tree

    def __init__(self, pack: IO[bytes], pack_id: str, *, max_size: int, max_files: int) -> None:
        self._pack, self._pack_id = pack, pack_id
        self._max_size, self._max_files = max_size, max_files
        self._members = 0
        self.size = 0
        self.entries: dict[str, Entry] = {}
        self.key_files: set[str] = set()  # left out: `tar .` sweeps up keys that no job or grader should see
        self._left_out: list[Entry] = []
        self._has_references = False

    def add_all(self, members: Iterable[Member]) -> None:
        for member in _with_held_files(members):
            self._members += 1
            path = _normal(member.name)
            if path and member.kind != "special":  # a FIFO or a device has no content to bring
                self._take(path, member)
            if max(self._members - 1, len(self.entries)) > self._max_files:
                raise Refusal(413, f"The {self.WHAT} has more than {self._max_files:,} files and folders. Send fewer.")

    def packs(self) -> tuple[str, ...]:
        used: Counter[str] = Counter()
        for entry in self.entries.values():
            used[entry.pack] += entry.size
        return tuple(pack for pack, _ in used.most_common() if pack)

    def digest_with_key_files(self) -> str:
        """The exact one of the upload as it came, for a sender that cannot tell which files hold keys.

        A hard link or a held file is not looked into. By those, one digest could stand for many choices of what stays.
        """
        if self._has_references or not self._left_out:
            return ""
        return exact_digest_of([*self.entries.values(), *self._left_out])

    def unsent(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.kind == "file" and not entry.pack]

    def fill_in(self, held: Held) -> None:
        for entry in self.unsent():
            if is_spec_name(entry.path):
                raise _bad(entry.path, "is a spec, which is always sent whole")
            if not (found := held.get(entry.digest)):
                raise Refusal(409, f"The service does not hold {entry.path[:200]!r}. Upload it whole.")
            self._count(found.size)
            self.entries[entry.path] = found._replace(path=entry.path, mode=entry.mode, mtime=entry.mtime)

    def _take(self, path: str, member: Member) -> None:
        self._count(member.size)
        start = member.content.read(min(member.size, TELLING_BYTES)) if member.content else b""
        self._has_references |= member.kind in ("hard link", "held files")
        if self._is_key_file(path, member, start):
            self._leave_out(path, member, start)
        else:
            self._add(self._entry(path, member, start))

    def _leave_out(self, path: str, member: Member, start: bytes) -> None:
        self.key_files.add(path)
        digest = hashlib.sha256(start)
        while member.content and (block := member.content.read(MIB)):  # the next member lies past this one's end
            digest.update(block)
        entry = Entry(path, "file", member.mode & 0o777 | 0o600, _mtime_of(member), digest=digest.hexdigest())
        self._add_parent_of(entry)
        self._left_out.append(entry)

    def _is_key_file(self, path: str, member: Member, start: bytes) -> bool:
        if member.kind == "hard link" and _normal(member.target) in self.key_files:
            return True
        return path.rpartition("/")[2] in KEY_FILE_NAMES or (is_key_file(start) and not is_spec_name(path))

    def _entry(self, path: str, member: Member, start: bytes) -> Entry:
        mode = member.mode & 0o777  # never set-uid
        mtime = _mtime_of(member)
        if member.kind == "folder":
            return Entry(path, "folder", mode | 0o700, mtime)
        if member.kind == "link":
            if not 0 < len(_raw(member.target)) <= MAX_PATH_BYTES or "\0" in member.target:
                raise _bad(path, "is a link whose target is empty or too long")
            return Entry(path, "link", 0o777, mtime, target=member.target)
        if member.kind == "hard link":
            original = self.entries.get(_normal(member.target))
            if not original or original.kind == "folder":
                raise _bad(path, "is a hard link to something that is not in the upload")
            self._count(original.size)
            return original._replace(path=path)
        if member.kind == "held files":
            return Entry(path, "file", mode | 0o600, mtime, digest=member.target[:64])
        offset = self._pack.tell()
        return Entry(path, "file", mode | 0o600, mtime, member.size, self._copy(member, start), self._pack_id, offset)

    def _count(self, size: int) -> None:
        self.size += size
        if self.size > self._max_size:
            raise Refusal(413, f"Unpacked, the {self.WHAT} is larger than {size_text(self._max_size)}. Send less.")

    def _copy(self, member: Member, start: bytes) -> str:
        assert member.content is not None
        digest, copied = hashlib.sha256(start), self._pack.write(start)
        while copied < member.size and (block := member.content.read(min(MIB, member.size - copied))):
            digest.update(block)
            copied += self._pack.write(block)
        if copied != member.size:
            raise _bad(member.name, "is shorter than its header says")
        return digest.hexdigest()

    def _add_parent_of(self, entry: Entry) -> None:
        parent = entry.path.rpartition("/")[0]
        if parent and parent not in self.entries:
            self._add(Entry(parent, "folder", 0o755, entry.mtime))
        if parent and self.entries[parent].kind != "folder":
            raise _bad(entry.path, f"lies inside {parent!r}, which is a {self.entries[parent].kind}")

    def _add(self, entry: Entry) -> None:
        self._add_parent_of(entry)
        earlier = self.entries.get(entry.path, entry)
        if (earlier.kind == "folder") != (entry.kind == "folder"):
            raise _bad(entry.path, "is there twice, once as a folder")
        self.entries[entry.path] = entry  # as in tar, the later one wins


def _with_held_files(members: Iterable[Member]) -> Iterator[Member]:
    """One member may list the files that are not sent. It becomes a member for each, with the digest as its target."""
    for member in members:
        if member.kind != "held files":
            yield member
            continue
        assert member.content
        while line := member.content.readline(_LONGEST_LINE):
            try:
                path, mode, mtime, digest = _HELD_LINE.validate_python(json.loads(line))
            except (ValueError, RecursionError):
                raise _bad(member.name, "has a line that is not [path, mode, mtime, digest]") from None
            yield Member(path, "held files", mode, mtime, target=digest)


def _mtime_of(member: Member) -> float:
    return min(max(member.mtime, 0), _LATEST_MTIME) if math.isfinite(member.mtime) else 0


def _normal(name: str) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    path = "/".join(parts)
    if name.startswith("/") or ".." in parts or "\0" in name:
        raise _bad(name, "lies outside the project")
    if len(_raw(path)) > MAX_PATH_BYTES or any(len(_raw(part)) > MAX_NAME_BYTES for part in parts):
        raise _bad(name, f"is too long: a path may have {MAX_PATH_BYTES} bytes, and a name {MAX_NAME_BYTES}")
    if len(parts) > MAX_DEPTH:
        raise _bad(name, f"is more than {MAX_DEPTH} folders deep")
    return path


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _bad(name: str, cause: str) -> Refusal:
    return Refusal(400, f"In the upload, {name[:200]!r} {cause}. Leave it out and pack the project again.")

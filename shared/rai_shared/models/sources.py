"""A source: a user's uploaded tree, stored once.

File contents lie end to end in packs, which never change. A manifest lists the tree and says where in which
pack each file is, so that a tree of any number of files costs two blobs.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import IO, Literal, NamedTuple

from pydantic import ConfigDict, Field

from rai_shared.models.record import Record
from rai_shared.units import DAY, KIB

USABLE_FOR = DAY  # how long after its upload a source can be named by a new job
MAX_PATH_BYTES = 1024
MAX_NAME_BYTES = 255
MAX_DEPTH = 128
NANOSECONDS = 10**9
_RIGHT_AFTER = 30  # seconds, from an upload's answer to the request that names it, on a busy service

_MANIFEST_HEADER = b'{"version": 1}\n'


class Entry(NamedTuple):
    path: str  # relative and normal; every parent is an earlier entry and a folder
    kind: Literal["file", "folder", "link"]
    mode: int
    mtime: float
    size: int = 0
    digest: str = ""  # SHA-256 of a file
    pack: str = ""
    offset: int = 0
    target: str = ""  # of a link
    mtime_ns: int = 0  # where the time must be exact, which no float is. No manifest holds it

    def dated(self, mtime_ns: int) -> "Entry":
        return self._replace(mtime=mtime_ns / NANOSECONDS, mtime_ns=mtime_ns)


class Source(Record):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    version: Literal[1] = 1
    id: str
    owner: str
    files: int
    size: int
    packs: tuple[str, ...]  # those that hold its files; the one that holds most comes first
    specs: tuple[tuple[str, bytes], ...] = ()  # name and content of each spec file at the top of the tree
    key_files: tuple[str, ...] = ()  # the first few that were left out
    digest_with_key_files: str = ""  # the exact one before they were
    created_at: float
    kept_until: float
    storing_seconds: float = 0  # from the upload's last byte until it was stored

    @property
    def blob_keys(self) -> list[str]:
        return [manifest_key(self.id), *map(pack_key, self.packs)]

    def delay_of_request(self, received_at: float) -> float:
        """For how long our storing has held up a request that names it. One that comes much later was not waiting."""
        stored_by = self.created_at + self.storing_seconds
        return self.storing_seconds if received_at <= stored_by + _RIGHT_AFTER else 0


class Digests(Record):
    digests: list[str] = Field(description="SHA-256, in lower-case hex.")


class Examination(Record):
    """Of a source, against the paths and patterns that an assignment requires."""

    digest: str
    exact_digest: str = ""
    missing: tuple[str, ...] = ()
    empty: tuple[str, ...] = ()  # met only by files of no bytes
    autograder_scripts: tuple[str, ...] = ()  # those of Gradescope's two that it has


def most_digest_bytes(max_files: int) -> int:
    """Of a request that asks which files are missing."""
    return KIB + 80 * max_files


def manifest_key(source_id: str) -> str:
    return f"manifests/{source_id}"


def pack_key(pack_id: str) -> str:
    return f"packs/{pack_id}"


def digest_of(entries: Iterable[Entry]) -> str:
    """SHA-256 of a line `DIGEST  PATH` for each file, in the order of the paths' bytes."""
    files = sorted((each.path.encode(errors="surrogateescape"), each.digest) for each in entries if each.kind == "file")
    return hashlib.sha256(b"".join(b"%s  %s\n" % (digest.encode(), path) for path, digest in files)).hexdigest()


def exact_digest_of(entries: Iterable[Entry]) -> str:
    """Of all that a job can see of a tree, since a link's target or a file's time could carry late work too.

    The client and the page work it out before they send the tree. `docs/api.md` says how.
    """
    texts = (
        f"{each.kind} {each.mode:o} {each.mtime:.17g} {each.digest or each.target}\0{each.path}" for each in entries
    )
    digests = sorted(hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest() for text in texts)
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def write_manifest(entries: Iterable[Entry], file: IO[bytes]) -> None:
    file.write(_MANIFEST_HEADER)
    file.writelines(json.dumps(entry[:-1]).encode() + b"\n" for entry in entries)


def read_manifest(file: IO[bytes]) -> Iterator[Entry]:
    if file.readline() != _MANIFEST_HEADER:
        raise ValueError("the source's manifest is in a format that this release cannot read")
    return (Entry(*json.loads(line)) for line in file)

"""The SHA-256 of each file of a project. A file that has not changed is not read again."""

from __future__ import annotations

import hashlib
import stat
import time
from collections.abc import Iterable, Sequence

from rai_client.cache import name_for, recall, remember
from rai_client.project.scanner import Item
from rai_client.project.tarball import content, link_target
from rai_client.reporter import Reporter

_LATEST_MTIME = 2**32 - 1


def exact_digest_of(items: Sequence[Item], project: str, reporter: Reporter) -> str:
    """Of the whole tree, as the service will hold it. It must agree with the service's function of this name."""
    files = digests_of((item for item in items if stat.S_ISREG(item.status.st_mode)), project, reporter)

    def described(item: Item) -> str:
        mtime = min(max(item.mtime, 0), _LATEST_MTIME)
        if item.name in files:
            return f"file {item.mode | 0o600:o} {mtime} {files[item.name]}"
        if stat.S_ISLNK(item.status.st_mode):
            return f"link 777 {mtime} {link_target(item)}"
        return f"folder {item.mode | 0o700:o} {mtime} "

    texts = (f"{described(item)}\0{item.name}".encode(errors="surrogateescape") for item in items)
    return hashlib.sha256("".join(sorted(hashlib.sha256(text).hexdigest() for text in texts)).encode()).hexdigest()


def digests_of(files: Iterable[Item], project: str, reporter: Reporter) -> dict[str, str]:
    """By name."""
    key, began = name_for("digests", project), time.time_ns()
    known, settled, digests = recall(key) or {}, {}, {}
    for item in files:
        status = item.status
        # The time of the last change to the inode cannot be set back, as the time of modification can.
        stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {item.name}"
        digests[item.name] = known.get(stamp) or _read(item, reporter)
        if _has_settled(max(status.st_mtime_ns, status.st_ctime_ns), began):
            settled[stamp] = digests[item.name]
    if settled != known:
        remember(key, settled)
    return digests


def _read(item: Item, reporter: Reporter) -> str:
    reporter.progress(f"Reading {item.name}")
    digest = hashlib.sha256()
    for block in content(item):
        digest.update(block)
    return digest.hexdigest()


def _has_settled(changed_ns: int, now_ns: int) -> bool:
    """Within one tick of the file system's clock, a second change would leave the same times. FAT ticks every 2 s."""
    is_coarse = changed_ns % 10**7 == 0
    return now_ns - changed_ns > (2.1e9 if is_coarse else 5e7)

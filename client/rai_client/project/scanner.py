"""A project folder: its spec, and the files that are sent."""

from __future__ import annotations

import os
import posixpath
import re
import stat
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from rai_client import formatting
from rai_client.errors import Failure
from rai_client.project.key_files import KEY_FILE_NAMES, is_key_file, start_of
from rai_client.project.raiignore import IgnoreRules
from rai_client.project.script_repair import NO_REPAIR, Repair, is_script, repair_for
from rai_client.reporter import Reporter

REUSE_SCRIPT = "rai_reuse.sh"  # which `rai init` writes for its spec to run
_SPEC_NAME = re.compile(r"(rai_build|\.?rai-build)\.ya?ml(\.txt)?", re.IGNORECASE)
_DOWNLOAD = re.compile(r"build-[a-z2-7]{14}\.zip")  # as `rai download` names it
_MOST_NAMED = 10


class Item(NamedTuple):
    name: str  # relative, with forward slashes
    path: str
    status: os.stat_result
    repair: Repair = NO_REPAIR
    given_mtime: int | None = None

    @property
    def mtime(self) -> int:
        return int(self.status.st_mtime) if self.given_mtime is None else self.given_mtime

    @property
    def mode(self) -> int:
        return self.status.st_mode & 0o777 | self.repair.added_mode

    @property
    def size(self) -> int:
        """Of what is sent."""
        return self.status.st_size - self.repair.dropped_bytes if stat.S_ISREG(self.status.st_mode) else 0


def is_spec_name(name: str) -> bool:
    return bool(_SPEC_NAME.fullmatch(name))


def is_always_sent(name: str) -> bool:
    return is_spec_name(name) or name == REUSE_SCRIPT


def specs_in(folder: Path) -> list[str]:
    return sorted(filter(is_spec_name, os.listdir(folder)))


def find_spec(folder: Path) -> Path:
    found = specs_in(folder)
    if not found:
        raise Failure(
            f"There is no rai_build.yml in {folder}. Name its folder with -p or a spec with -f, or run `rai init`."
        )
    if len(found) > 1:
        raise Failure(f"{folder} has both {found[0]} and {found[1]}. Remove one, or choose with -f.")
    return folder / found[0]


def scan(folder: Path, left_out: Collection[Path], max_files: int, reporter: Reporter) -> list[Item]:
    """Stops as soon as there are too many, so that a whole home folder is refused quickly."""
    items: list[Item] = []
    for item in walk(folder, left_out, reporter):
        items.append(item)
        if len(items) > max_files:
            raise too_many(items, max_files)
    items = by_content(items, reporter)
    own = [item for item in items if item.name != REUSE_SCRIPT]
    _say_repaired([item.name for item in own if item.repair.dropped_bytes], "with Unix line ends (LF)", reporter)
    _say_repaired([item.name for item in own if item.repair.added_mode], "as executable", reporter)
    return items


def by_content(items: list[Item], reporter: Reporter) -> list[Item]:
    """Without the files of keys, and with the scripts repaired. One read of each file tells both."""
    kept, key_files = [], []
    for item in items:
        start = start_of(item.path) if item.size else b""
        if is_key_file(start) and not is_spec_name(item.name):
            key_files.append(item.name)
        elif is_script(item.path, start):
            kept.append(item._replace(repair=repair_for(item.path, item.status)))
        else:
            kept.append(item)
    if not key_files:
        return kept
    say_keys_stay(key_files, reporter)
    emptied = set(map(posixpath.dirname, key_files)) - {posixpath.dirname(item.name) for item in kept}
    return [item for item in kept if item.name not in emptied]


def with_steady_folders(items: list[Item]) -> list[Item]:
    """Folders get the newest file's time. Their own changes whenever a file that is not sent comes or goes."""
    newest = max((item.mtime for item in items if not stat.S_ISDIR(item.status.st_mode)), default=0)
    return [item._replace(given_mtime=newest) if stat.S_ISDIR(item.status.st_mode) else item for item in items]


def say_keys_stay(names: list[str], reporter: Reporter) -> None:
    reporter.say(f"Not sending {some_of(names, _MOST_NAMED)}: a profile's keys stay on this machine.")


def _say_repaired(names: list[str], how: str, reporter: Reporter) -> None:
    if names:
        reporter.say(f"Sending {some_of(names, 3)} {how}.")


def some_of(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def too_many(items: list[Item], limit: int) -> Failure:
    most = ", ".join(f"{name} ({count:,})" for name, count in Counter(map(_top, items)).most_common(5))
    return _too_large(f"more than {limit:,} files and folders. Most are in: {most}")


def too_large(items: list[Item], limit: int) -> Failure:
    sizes: Counter[str] = Counter()
    for item in items:
        sizes[_top(item)] += item.size
    largest = max(items, key=lambda item: item.size)
    entries = sizes.most_common(5) + ([(largest.name, largest.size)] if "/" in largest.name else [])
    biggest = ", ".join(f"{name} ({formatting.size(size)})" for name, size in entries)
    total = formatting.size(sum(sizes.values()))
    return _too_large(f"{total}, and the limit is {formatting.size(limit)}. Its biggest entries: {biggest}")


def _too_large(what: str) -> Failure:
    return Failure(f"Nothing was sent: the project has {what}. List what the job does not need in .raiignore.")


def _top(item: Item) -> str:
    return "".join(item.name.partition("/")[:2])


def walk(root: Path, left_out: Collection[Path], reporter: Reporter) -> Iterator[Item]:
    """All that is not ignored, as it is on disk."""
    pending, private = [(str(root), "", IgnoreRules())], set(map(str, left_out))
    while pending:
        folder, prefix, rules = pending.pop()
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        rules = rules.inside(folder, prefix, entries)
        for entry in entries:
            name, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
            if entry.name.lower() == ".git" or (
                rules.ignores(name, entry.path, is_folder) and not is_always_sent(name)
            ):
                continue
            is_download = _DOWNLOAD.fullmatch(name)
            if is_download or entry.path in private or entry.name.lower() in KEY_FILE_NAMES:
                held = "an earlier job's /build" if is_folder or is_download else "your keys"
                reporter.say(f"Not sending {name}, which holds {held}.")
                continue
            item = Item(name, entry.path, entry.stat(follow_symlinks=False))
            if is_folder:
                pending.append((entry.path, name + "/", rules))
            elif entry.is_symlink():
                if root not in (target := Path(os.path.realpath(entry))).parents and target != root:
                    reporter.warn(f"{name} is a link to a place outside the folder, which is not sent")
            elif not stat.S_ISREG(item.status.st_mode):
                reporter.warn(f"{name} is not sent, because it is a socket, FIFO or device")
                continue
            yield item

"""Makes a folder a volume's next version.

Only contents that the service lacks are sent, in parts that it keeps, so a second try goes on where the first stopped.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Callable

from rai_client import formatting
from rai_client.api import Json
from rai_client.api.volumes import Volume, title_of
from rai_client.errors import Failure, Refused
from rai_client.project import scanner
from rai_client.project.digests import digests_of
from rai_client.project.key_files import is_key_file, start_of
from rai_client.project.scanner import Item
from rai_client.project.tarball import packed, piece_of

_PART = 64 << 20  # what a broken connection costs at most, unless there would be too many parts
_MOST_PARTS = 1000
_TAR_HEADER = 2 << 10  # with a long name
_SILENCE = 600
_SLOWEST_JOIN = 20 << 20  # bytes a second; the service joins a file's pieces before it answers the last
_CONFLICTS_SHOWN = 10


class Upload:
    def __init__(self, volume: Volume, folder: Path, limits: Json, left_out: Iterable[Path]) -> None:
        if "max_volume_files" not in limits:
            raise Failure("This service is of a release that has no volumes. Ask its operator to upgrade it.")
        if not folder.is_dir():
            step = "Put it into a folder, and name that" if folder.exists() else "Check the path"
            raise Failure(f"{folder} is not a folder. {step}.")
        self._volume, self._folder, self._limits = volume, folder.resolve(), limits
        self._transport, self._reporter = volume.transport, volume.transport.reporter
        self._left_out = [path.resolve() for path in left_out]
        self._base: int | None = None
        self._sent = self._total = 0

    def run(self) -> int:
        """Returns the version."""
        try:
            saved = self._try()
        except Refused as refusal:
            if refusal.status != 409:
                raise
            saved = self._try()  # a file has changed meanwhile, here or in the volume
        self._tell(saved, self._volume.describe())
        return int(saved["version"])

    def _try(self) -> Json:
        items = self._scan()
        digests = digests_of((item for item in items if item.size), str(self._folder), self._reporter)
        route = self._volume.route("missing", size=sum(item.size for item in items))
        lacking = self._transport.post(route, {"digests": list(set(digests.values()))}, silence=_SILENCE)
        if self._base is None:  # a second try must not take what others have saved meanwhile for its own to replace
            self._base = lacking["version"]

        wanted = set(lacking["missing"])
        missing = {digests[item.name]: item for item in items if digests.get(item.name) in wanted}
        # Only what is new is looked into, or each upload would open every file.
        if keys := {digest for digest, item in missing.items() if is_key_file(start_of(item.path))}:
            scanner.say_keys_stay([name for name, digest in digests.items() if digest in keys], self._reporter)
            items = [item for item in items if digests.get(item.name) not in keys]
        self._send({digest: item for digest, item in missing.items() if digest not in keys}, lacking["received"])

        self._reporter.progress("Saving the volume")
        return self._post("versions", partial(packed, items, lambda _: None, digests), base=self._base)

    def _scan(self) -> list[Item]:
        """Unlike a project's, with no script repaired: data arrives as it is."""
        self._reporter.progress(f"Listing {self._folder}")
        most = self._limits["max_volume_files"]
        items = list(itertools.islice(scanner.walk(self._folder, self._left_out, self._reporter), most + 1))
        if len(items) > most:
            cause = f"{self._folder} has more than {most:,} files and folders, which is the limit of a volume"
            raise Failure(f"Nothing was sent: {cause}. Split it, or pack small files into archives.")
        return items

    def _send(self, missing: Mapping[str, Item], received: Mapping[str, int]) -> None:
        self._total = self._sent + sum(item.size for item in missing.values()) - sum(received.values())
        largest = min(self._limits["max_upload"], self._limits["max_unpacked"]) // 2
        part = min(max(_PART, self._total // _MOST_PARTS), largest)
        for batch in _batches([item for item in missing.values() if item.size <= part], part):
            size = sum(item.size for item in batch)
            self._post("files", partial(packed, batch, partial(self._show, size), {}))
            self._count(size)
        for digest, item in missing.items():
            if item.size > part:
                self._send_in_pieces(item, digest, received.get(digest, 0), part)

    def _send_in_pieces(self, item: Item, digest: str, received: int, part: int) -> None:
        # If all have come and were not joined, an empty one has that done.
        for offset in range(received, item.size, part) or [item.size]:
            size = min(part, item.size - offset)
            body, patience = partial(self._piece, item, offset, size), item.size / _SLOWEST_JOIN
            self._post("pieces", body, patience, digest=digest, size=item.size, offset=offset)
            self._count(size)

    def _piece(self, item: Item, offset: int, size: int) -> Iterator[bytes]:
        done = 0
        for block in piece_of(item, offset, size):
            yield block
            self._show(size, done := done + len(block))

    def _post(self, step: str, body: Callable[[], Iterable[bytes]], patience: float = 0, **query: object) -> Json:
        route, headers = self._volume.route(step, **query), {"Content-Type": "application/octet-stream"}
        return self._transport.call("POST", route, body=body, headers=headers, silence=_SILENCE + patience)

    def _show(self, size: int, done: int) -> None:
        self._reporter.transfer("Uploading", self._sent + min(done, size), self._total)

    def _count(self, size: int) -> None:
        self._show(size, size)
        self._sent += size

    def _tell(self, saved: Json, volume: Json) -> None:
        title, version, reporter = title_of(volume), saved["version"], self._reporter
        counts = {what: saved[what] for what in ("added", "changed", "removed")}
        amount = f"{formatting.size(volume['size'])}, of which {formatting.size(self._sent)} had to be sent"
        if changes := ", ".join(f"{count:,} {what}" for what, count in counts.items() if count):
            reporter.say(f"Saved the volume {title} as version {version}: {changes} ({amount}).")
        else:
            reporter.say(f"No file of the volume {title} has changed. It is at version {version}.")
        if saved["removed"]:
            reporter.say(f"For a while, `rai volume get {title} DIR --version {version - 1}` brings back what is gone.")
        for conflict in saved["conflicts"][:_CONFLICTS_SHOWN]:
            reporter.warn(_conflict_text(conflict))
        if (more := saved["conflict_count"] - _CONFLICTS_SHOWN) > 0:
            reporter.warn(f"another writer also changed {more:,} more of its paths")


def _batches(items: Sequence[Item], most: int) -> Iterator[list[Item]]:
    batch: list[Item] = []
    room = most
    for item in items:
        if batch and item.size + _TAR_HEADER > room:
            yield batch
            batch, room = [], most
        batch.append(item)
        room -= item.size + _TAR_HEADER
    if batch:
        yield batch


def _conflict_text(conflict: Json) -> str:
    if conflict["kept_as"]:
        return f"another writer also changed {conflict['path']!r}; yours is kept as {conflict['kept_as']!r}"
    return f"one writer deleted {conflict['path']!r} and another changed it, so it stays"

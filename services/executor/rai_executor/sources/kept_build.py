"""Whether a job may start with its last run's /build, and how its sources are then dated. No I/O.

That /build is the last run's zip. A `KeptBuild` lies beside it, and says what it was made from.
"""

import hashlib
import json
import posixpath
import signal
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, Self

from rai_shared.models.jobs import Outcome, State, Work
from rai_shared.models.sources import NANOSECONDS, Entry

_KILLS = {128 + each for each in (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)}
_CLOCK_ERROR = 2 * NANOSECONDS  # between two machines, at most


class KeptBuild(NamedTuple):
    conditions: Mapping[str, str] = {}  # a digest of each, by the name that users know
    sources: Mapping[str, tuple[str, int]] = {}  # by path: what it held, and the time that it was given
    outward_links: Collection[Entry] = ()  # which no zip holds
    defect: str | None = None  # for which no run may start with it

    @classmethod
    def of(cls, conditions: Mapping[str, str], source: Iterable[Entry], outward_links: Collection[Entry]) -> Self:
        return cls(conditions, {entry.path: (_content(entry), entry.mtime_ns) for entry in source}, outward_links)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        fields = json.loads(data)
        links = [Entry(*link) for link in fields["outward_links"]]
        return cls(fields["conditions"], fields["sources"], links, fields["defect"])

    def encode(self) -> bytes:
        return json.dumps({"version": 1} | self._asdict()).encode()

    def why_unfit(self, conditions: Mapping[str, str], source: Collection[Entry]) -> str | None:
        if self.defect:
            return self.defect
        if changed := [name for name, digest in conditions.items() if self.conditions.get(name) != digest]:
            return f"the last run had {' and '.join(changed)}"
        kinds = {entry.path: entry.kind for entry in source}
        for path, (content, _) in self.sources.items():
            if kinds.get(path) != content.partition(" ")[0]:
                return f"{path[:200]!r} was removed or renamed"
        return None

    def newest_time(self, build: Iterable[Entry]) -> int:
        return max([0, *(entry.mtime_ns for entry in build), *(mtime_ns for _, mtime_ns in self.sources.values())])

    def dated(self, source: Collection[Entry], time_of_changes: int) -> list[Entry]:
        """The laptop's dates count for nothing: `mv` and `cp -p` bring old ones back, and its clock may be wrong."""
        grown = {posixpath.dirname(entry.path) for entry in source if entry.path not in self.sources}

        def time_of(entry: Entry) -> int:
            content, mtime_ns = self.sources.get(entry.path, (None, 0))
            return mtime_ns if content == _content(entry) and entry.path not in grown else time_of_changes

        return [entry.dated(time_of(entry)) for entry in source]


def conditions_of(work: Work, image_id: str, architecture: str, gpu_kinds: Iterable[str]) -> dict[str, str]:
    conditions = {
        "another CPU architecture": architecture,
        "another image": image_id,
        "another GPU generation": sorted(gpu_kinds),
        "other commands": [step.text for step in work.steps],
        "other variables": sorted(work.environment),
    }
    return {name: hashlib.sha256(json.dumps(value).encode()).hexdigest() for name, value in conditions.items()}


def was_killed(outcome: Outcome) -> bool:
    """Then a file may be half written, and yet newer than its sources."""
    return outcome.state not in (State.SUCCEEDED, State.FAILED) or outcome.exit_code in _KILLS


def lies_in_the_future(time_ns: int, now_ns: int) -> bool:
    """Then what is rebuilt now would be older than what was built from it before."""
    return time_ns > now_ns + _CLOCK_ERROR


def time_of_changes(newest_kept: int, now_ns: int, step: int) -> int:
    """After all that was kept, on an engine that keeps times in such steps, and else safely in the past."""
    return max((newest_kept // step + 1) * step, (now_ns - _CLOCK_ERROR) // NANOSECONDS * NANOSECONDS)


def _content(entry: Entry) -> str:
    return f"{entry.kind} {entry.mode:o} {entry.digest or entry.target}"

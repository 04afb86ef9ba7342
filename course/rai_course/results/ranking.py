"""The order of a leaderboard. No I/O."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rai_shared.models.tallies import Entry

_Row = tuple[bool, float, float, str, str, Entry]  # as it sorts, then its entrant and itself


class Place(NamedTuple):
    rank: int  # from 1 on each kind of machine; ties share one
    entrant: str
    entry: Entry


def ranking(teams: Mapping[str, Sequence[Entry]]) -> list[Place]:
    """One kind of machine after the other."""
    by_machine: defaultdict[str, list[_Row]] = defaultdict(list)
    is_by_score = all(entry.is_by_score for entries in teams.values() for entry in entries)
    for entrant, entries in teams.items():
        for entry in entries:
            if is_by_score or not entry.is_by_score:  # a score cannot be compared with the others
                by_machine[entry.machine or ""].append((*entry.order, entry.submitted_at, entry.id, entrant, entry))
    return [place for machine in sorted(by_machine) for place in _numbered(by_machine[machine])]


def _numbered(rows: list[_Row]) -> Iterator[Place]:
    rank, previous = 0, None
    for number, (*_, entrant, entry) in enumerate(sorted(rows), 1):
        if entry.order != previous:
            rank, previous = number, entry.order
        yield Place(rank, entrant, entry)

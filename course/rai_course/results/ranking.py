"""The order of a leaderboard. No I/O."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rai_shared.models.tallies import Entry


class Place(NamedTuple):
    rank: int  # from 1 on each kind of machine; ties share one
    entrant: str
    entry: Entry


def ranking(teams: Mapping[str, Sequence[Entry]]) -> list[Place]:
    """One kind of machine after the other."""
    rows = [Place(0, entrant, entry) for entrant, entries in teams.items() for entry in entries]
    rows = [row for row in rows if not row.entry.is_by_score] or rows  # a score cannot be compared with the others
    rows.sort(key=lambda row: (row.entry.machine or "", row.entry.order, row.entry.submitted_at, row.entry.id))
    by_machine = itertools.groupby(rows, key=lambda row: row.entry.machine)
    return [place for _, alike in by_machine for place in _numbered(alike)]


def _numbered(rows: Iterator[Place]) -> Iterator[Place]:
    rank, previous = 0, None
    for number, row in enumerate(rows, 1):
        if row.entry.order != previous:
            rank, previous = number, row.entry.order
        yield row._replace(rank=rank)

"""Plans which bytes of which packs to ask for, so that many small files cost few requests. No I/O."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rai_shared.models.sources import Entry
from rai_shared.units import KIB, MIB

_LONGEST = 16 * MIB  # it is held in memory, and is all that a broken connection loses
_WIDEST_GAP = 64 * KIB  # of bytes that nobody wants, which cost less than another request


@dataclass
class Span:
    pack: str
    start: int
    end: int
    pieces: list[tuple[Entry, int, int]] = field(default_factory=list)  # a file, and a range of the pack that is its

    def contents(self, data: memoryview) -> Iterator[tuple[Entry, memoryview]]:
        return ((entry, data[start - self.start : end - self.start]) for entry, start, end in self.pieces)


def spans_of(files: Iterable[Entry], longest: int = _LONGEST, widest_gap: int = _WIDEST_GAP) -> list[Span]:
    """The pieces of each file come in their order."""
    spans: list[Span] = []
    for entry in sorted(files, key=lambda each: (each.pack, each.offset)):
        for start in range(entry.offset, entry.offset + entry.size, longest):
            end, last = min(start + longest, entry.offset + entry.size), spans[-1] if spans else None
            is_near = last and last.pack == entry.pack and last.start <= start <= last.end + widest_gap
            if not (last and is_near and end - last.start <= longest):
                spans.append(last := Span(entry.pack, start, end))
            last.end = max(last.end, end)
            last.pieces.append((entry, start, end))
    return spans

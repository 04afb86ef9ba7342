"""Reads a score from output, in bounded memory and time. No I/O."""

import math
import time
from collections.abc import Iterable, Iterator

import regex

from rai_course.grading.numbers import IRREGULAR, whole_number_at
from rai_shared.models.assignments import Scoring
from rai_shared.models.output import CUT_NOTICE, Chunk, Kind
from rai_shared.units import MIB

_BLOCK = 4 * MIB  # a match that spans lines is found unless it lies across two of these
_PATIENCE = 10  # seconds; the pattern is the staff's, but a student chooses the text
_COLOUR = regex.compile(r"\x1b\[[0-9;]*m")
_STAND_INS = "7040219358", "70402.19358"  # for patterns that take only whole numbers, and only fractions
_HOW_TO_PRINT = "print it like 1234.5"


class NoScore(Exception):
    """The message says why, and tells nothing of the output itself."""

    def __init__(self, note: str, failure: str = "") -> None:
        super().__init__(note)
        self.failure = failure  # for the staff, if the grader or the service is to blame


class Scorer:
    def __init__(self, scoring: Scoring) -> None:
        self._pattern = regex.compile(scoring.pattern, regex.MULTILINE)
        self._unmet = regex.compile(scoring.require, regex.MULTILINE) if scoring.require else None
        self._unread = {Kind.STDOUT: bytearray(), Kind.STDERR: bytearray()}
        self._sum: float | None = None
        self._time_left: float = _PATIENCE

    def feed(self, chunks: Iterable[Chunk]) -> None:
        for chunk in chunks:
            if (unread := self._unread.get(chunk.kind)) is not None:
                unread += chunk.data
                if len(unread) > _BLOCK:
                    end = unread.rfind(b"\n") + 1 or len(unread)
                    self._scan(unread[:end])
                    del unread[:end]

    def score(self) -> float:
        for unread in self._unread.values():
            self._scan(unread)
        if self._unmet:
            raise NoScore("the output lacks what the assignment requires of it")
        if self._sum is None:
            raise NoScore("the output holds no score")
        if not math.isfinite(self._sum):
            raise NoScore("the score in the output is not a finite number")
        return float(f"{self._sum:.12g}")  # so that 0.1 + 0.2 ties with 0.3

    def _scan(self, block: bytearray) -> None:
        text, began = _COLOUR.sub("", block.decode(errors="replace").replace("\r\n", "\n")), time.monotonic()
        if CUT_NOTICE in text:
            raise NoScore("the output passed its limit, so a part of the score may be missing")
        try:
            if self._unmet and self._unmet.search(text, timeout=self._time_left, concurrent=True):
                self._unmet = None
            self._refuse_unmatched_numbers(text, self._add_matches(text))
        except TimeoutError:
            raise NoScore("the output took too long to search") from None
        self._time_left = max(self._time_left - (time.monotonic() - began), 0.001)

    def _add_matches(self, text: str) -> int:
        """Returns how many there are."""
        count, last = 0, None
        for match in self._matches(text):
            count, group = count + 1, _group_of(match)
            if (span := whole_number_at(match, group)) != last:  # `([0-9]+)` matches 3.5 twice
                self._sum = (self._sum or 0) + _value(text[span[0] : span[1]], match[group])
            last = span
        return count

    def _refuse_unmatched_numbers(self, text: str, matched: int) -> None:
        """A line with `nan` or `1e-05` may not match, and so drop out of the sum. With a plain number, it matches."""
        for stand_in in _STAND_INS:
            plain = IRREGULAR.sub(stand_in, text, concurrent=True)
            stood_in = [stand_in in match[_group_of(match)] for match in self._matches(plain)]
            if len(stood_in) > matched and any(stood_in):
                raise NoScore(f"a score in the output is nan, inf or in a form that is not read; {_HOW_TO_PRINT}")

    def _matches(self, text: str) -> Iterator[regex.Match[str]]:
        return self._pattern.finditer(text, timeout=self._time_left, concurrent=True)


def _group_of(match: regex.Match[str]) -> int:
    return next((number for number, text in enumerate(match.groups(), 1) if text), 0)


def _value(whole: str, matched: str) -> float:
    if whole.startswith("-") and not matched.lstrip().startswith("-"):
        raise NoScore("a score in the output is negative, which the assignment does not take")
    try:
        return float(whole.rstrip("."))
    except ValueError:
        raise NoScore(f"a score in the output is not a number, or could be read in two ways; {_HOW_TO_PRINT}") from None

"""Reads a score from output, in bounded memory and time. No I/O."""

import math
import time
from collections.abc import Iterable

import regex

from rai_shared.course import Scoring
from rai_shared.output import CUT_NOTICE, Chunk, Kind
from rai_shared.units import MIB

_BLOCK = 4 * MIB  # a match that spans lines is found unless it lies across two of these
_PATIENCE = 10  # seconds; the pattern is the staff's, but a student chooses the text
_COLOUR = regex.compile(r"\x1b\[[0-9;]*m")


class NoScore(Exception):
    """The message says why, and tells nothing of the output itself."""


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
            for match in self._pattern.finditer(text, timeout=self._time_left, concurrent=True):
                number = next(filter(None, match.groups()), match[0])
                self._sum = (self._sum or 0) + float(number.rstrip("."))
        except TimeoutError:
            raise NoScore("the output took too long to search") from None
        except ValueError:
            raise NoScore("a score in the output is not a number") from None
        self._time_left = max(self._time_left - (time.monotonic() - began), 0.001)

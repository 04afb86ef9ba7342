"""Whether an output is the expected one. Line ends, space at a line's end and blank lines at the end never matter."""

import contextlib
import io
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import IO, NamedTuple

_WORD = re.compile(r"(?P<number>[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|[^\W0-9]+|\S")
_LONGEST_QUOTE = 40


class Difference(NamedTuple):
    line: int  # from 1
    words: str


@contextlib.contextmanager
def as_text(file: IO[bytes]) -> Iterator[IO[str]]:
    """From its start, with no byte order mark and with any line end as a newline."""
    file.seek(0)
    text = io.TextIOWrapper(file, "utf-8-sig", "surrogateescape")
    try:
        yield text
    finally:
        text.detach()


def first_difference(output: IO[bytes], expected: IO[bytes], tolerance: float | None) -> Difference | None:
    """With a tolerance, the spacing within a line does not matter either, since it follows the numbers' widths."""
    with as_text(output) as came, as_text(expected) as wanted:
        for number, (line, right) in enumerate(zip_longest(came, wanted, fillvalue=""), 1):
            if line.rstrip() == right.rstrip():
                continue
            if words := _first_wrong_word(line, right, tolerance):
                return Difference(number, words)
            if tolerance is None:
                return Difference(number, "only in its spacing")
    return None


def _first_wrong_word(line: str, right: str, tolerance: float | None) -> str | None:
    for came, wanted in zip_longest(_WORD.finditer(line), _WORD.finditer(right)):
        if not (came and wanted and (came[0] == wanted[0] or _is_close(came, wanted, tolerance))):
            return f"{_quoted(came)} came where {_quoted(wanted)} was expected"
    return None


def _is_close(came: re.Match[str], wanted: re.Match[str], tolerance: float | None) -> bool:
    """Only the expected number sets the scale, or a huge one would be close to anything."""
    if tolerance is None or not (came["number"] and wanted["number"]):
        return False
    right = float(wanted[0])
    return abs(float(came[0]) - right) / max(1, abs(right)) <= tolerance


def _quoted(word: re.Match[str] | None) -> str:
    if not word:
        return "nothing"
    return f'"{word[0][:_LONGEST_QUOTE]}{"…" * (len(word[0]) > _LONGEST_QUOTE)}"'

"""The little of a test's output that its result holds, as text that is safe to store and to print."""

import re
from itertools import islice
from typing import IO

from rai_executor.suite.comparison import as_text

_LONGEST = 1000
_LINES, _LINES_BEFORE, _LONGEST_LINE = 10, 2, 200
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def first_line_for(wrong_line: int) -> int:
    return max(wrong_line - _LINES_BEFORE, 1)


def lines_of(file: IO[bytes], first: int) -> str:
    with as_text(file) as text:
        lines = [_cut(line.rstrip("\n"), _LONGEST_LINE) for line in islice(text, first - 1, first + _LINES)]
    return printable(_cut("\n".join(lines[:_LINES] + ["…"] * (len(lines) > _LINES)), _LONGEST))


def end_of(data: bytes) -> str:
    return printable(data.decode(errors="replace").replace("\r\n", "\n"))[-_LONGEST:]


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"

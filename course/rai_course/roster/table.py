"""From a table's bytes to its headings and rows, however the file was saved."""

import codecs
import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Set
from itertools import islice
from typing import NamedTuple

from rai_shared.errors import Refusal
from rai_shared.units import MIB, size_text

MAX_SIZE = 16 * MIB
MAX_ROWS = 50_000
MAX_CELLS = 4_000_000
_LONGEST_HEADING = 1000
_NOT_FOR_FILES = {"idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape", "utf-7"}
_LINES_ABOVE_THE_HEADINGS = 30


class Row(NamedTuple):
    line: int
    cells: list[str]  # without what nobody sees
    as_written: list[str]

    def cell(self, index: int | None) -> str:
        return self.cells[index] if index is not None and index < len(self.cells) else ""


class Table(NamedTuple):
    headings: Row
    rows: list[Row]
    separator: str


def read_table(name: str, content: bytes, encoding: str | None, known: Set[str], advice: str) -> Table:
    """The separator and the row of headings are those that give the most of the `known` headings."""
    text = _text(name, content, encoding)
    if sum(map(text.count, ",;\t|\r\n")) > MAX_CELLS:
        raise Refusal(422, f"{name} has more than {MAX_CELLS:,} cells. Remove the columns that are not needed.")
    candidates = [
        (len(known & set(map(letters_of, row.cells))), -row.line, separator)
        for separator in ",;\t|"
        for row in islice(_rows(name, text, separator, strict=False), _LINES_ABOVE_THE_HEADINGS)
    ]
    count, line, separator = max(candidates, key=lambda each: each[:2], default=(0, 0, ""))
    if not count:
        raise Refusal(422, f"{name} has no headings that we know. {advice}")
    headings, *rows = islice((row for row in _rows(name, text, separator) if row.line >= -line), MAX_ROWS + 2)
    if len(rows) > MAX_ROWS:
        raise Refusal(422, f"{name} has more than {MAX_ROWS:,} rows. Split it.")
    return Table(headings, rows, separator)


def letters_of(heading: str) -> str:
    """All that counts of a heading."""
    return re.sub(r"\(.*\)|[\W_]", "", heading[:_LONGEST_HEADING].casefold())


def _text(name: str, content: bytes, encoding: str | None) -> str:
    if len(content) > MAX_SIZE:
        raise Refusal(422, f"{name} is larger than {size_text(MAX_SIZE)}. Is it the right file?")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Refusal(422, f'{name} is a workbook. Save it as "CSV UTF-8".')
    try:
        if encoding and codecs.lookup(encoding).name in _NOT_FOR_FILES:
            raise LookupError
        return unicodedata.normalize("NFC", content.decode(encoding or json.detect_encoding(content)))
    except LookupError:
        raise Refusal(422, f"There is no encoding {encoding}. Try cp1252.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        advice = 'Save it as "CSV UTF-8", or name its encoding, as in --encoding cp1252.'
        raise Refusal(422, f"{name}, line {line}: this is not {encoding or 'UTF-8'} text. {advice}") from None


def _rows(name: str, text: str, separator: str, *, strict: bool = True) -> Iterator[Row]:
    lines = list(io.StringIO(text.rstrip("\x1a"), newline=""))
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if any(cleaned := list(map(_cleaned, cells))):
                indent = len(lines[line - 1]) - len(lines[line - 1].lstrip(" "))  # which the reader has skipped
                yield Row(line, cleaned, [" " * indent + cells[0], *cells[1:]])
            line = reader.line_num + 1
    except csv.Error:
        if strict:
            raise Refusal(422, f"{name}, line {line}: a quote is never closed. Close or remove it.") from None


def _cleaned(cell: str) -> str:
    """Line ends stay, so that a quote that has swallowed the next rows is noticed."""
    text = re.sub(r"[^\S\r\n]+", " ", re.sub("[\u200b\u200e\u200f\ufeff]", "", cell)).strip()
    return re.sub(r'^="(.*)"$', r"\1", text)  # how a spreadsheet is told to keep leading zeros

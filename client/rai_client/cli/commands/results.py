"""`rai results`: a group's jobs as a table, as CSV or as JSON. Jobs wrote most of its text, so that is defused."""

from __future__ import annotations

import csv
import io
import json
import re
import sys
from argparse import Namespace
from collections.abc import Iterator

from rai_client import formatting
from rai_client.api.client import Client
from rai_client.api.results import Result, as_text, columns_of
from rai_client.cli.console import Console
from rai_client.cli.handlers import group_named, with_client
from rai_client.errors import Failure

_MOST_COLUMNS = 500
_WIDEST_CELL = 40
_PROBLEMS_SHOWN = 10
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# In some countries a spreadsheet also starts a cell after a semicolon.
_FORMULA = re.compile(r'(?:^|(?<=;))(?=[ "]*[-+=@])')


@with_client
def results(client: Client, arguments: Namespace, console: Console) -> int:
    if arguments.csv and arguments.json:
        raise Failure("--csv cannot be used with --json. Choose one.")
    rows = group_named(client, arguments.group).results(arguments.sort, reverse=arguments.reverse)
    columns = columns_of(rows)
    if arguments.json:
        print(json.dumps(rows, indent=2))
    elif arguments.csv:
        sys.stdout.buffer.write(as_csv(columns[:_MOST_COLUMNS], rows))
    else:
        print(as_table(columns[:_MOST_COLUMNS], rows) if rows else "The group has no jobs.")
    sys.stdout.flush()  # so that the warnings follow it
    if len(columns) > _MOST_COLUMNS and not arguments.json:
        console.warn(f"these are the first {_MOST_COLUMNS} of {len(columns):,} columns; --json has all")
    for problem in _problems_in(rows):
        console.warn(problem)
    return 0


def as_csv(columns: list[str], rows: list[Result]) -> bytes:
    writer = csv.writer(file := io.StringIO())
    writer.writerow(map(_for_a_spreadsheet, columns))
    writer.writerows([_for_a_spreadsheet(row.cells.get(column)) for column in columns] for row in rows)
    text = file.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # without a BOM, Excel misreads other letters


def as_table(columns: list[str], rows: list[Result]) -> str:
    cells = ([_for_a_terminal(row.cells.get(column)) for column in columns] for row in rows)
    return formatting.table(list(map(_for_a_terminal, columns)), cells)


def _for_a_spreadsheet(value: object) -> str:
    text = formatting.printable(as_text(value))
    return text if _NUMBER.fullmatch(text) else _FORMULA.sub("'", text)


def _for_a_terminal(value: object) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else as_text(value)
    return formatting.shortened(formatting.printable(text), _WIDEST_CELL)


def _problems_in(rows: list[Result]) -> Iterator[str]:
    broken = [row for row in rows if row.problem]
    for row in broken[:_PROBLEMS_SHOWN]:
        yield f"job {row.job.id} (index {row.index}): {row.problem}"
    if len(broken) > _PROBLEMS_SHOWN:
        yield f"the metrics.json of {len(broken) - _PROBLEMS_SHOWN:,} more cannot be used either"

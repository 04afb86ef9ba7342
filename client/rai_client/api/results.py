"""A group's results, as rows."""

from __future__ import annotations

import contextlib
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rai_client.api import Json
from rai_client.api.job import Job
from rai_client.errors import Failure
from rai_client.formatting import printable, shortened

OWN_COLUMNS = ("index", "id", "state")


class Result(dict[str, Any]):
    """One job's `state`, its swept variables as text, and the keys of its metrics.json.

    A key there that is also `state` or a variable's name gets `metrics.` before it.
    """

    def __init__(self, record: Json, job: Job) -> None:
        super().__init__(_beside({"state": record["state"]} | record["variables"], record["metrics"].items()))
        self.job = job
        self.index: int = record["index"]
        self.variables: dict[str, str] = record["variables"]
        self.metrics: Json = record["metrics"]
        self.problem: str | None = record["problem"]  # why its metrics.json could not be used
        own = {"index": self.index, "id": job.id, "state": record["phase"] or record["state"]}
        self.cells = _beside(own | self.variables, _flattened(self.metrics))  # as a table has them


def columns_of(results: Sequence[Result]) -> list[str]:
    return list(dict.fromkeys(column for result in results for column in result.cells))


def sorted_by(column: str, results: Sequence[Result], *, reverse: bool) -> list[Result]:
    """Numbers, also those in text, come before other text. What is missing or NaN is last, either way."""
    if results and column not in (columns := columns_of(results)):
        known = shortened(printable(", ".join(columns[:100])), 400)
        raise Failure(f"The results have no column {column!r}. Sort by one of: {known}.")
    numbers, texts, blanks = [], [], []
    for result in results:
        value = result.cells.get(column)
        number = None if column == "id" else as_number(value)
        if value is None or (isinstance(number, float) and math.isnan(number)):
            blanks.append(result)
        elif number is None:
            texts.append((as_text(value), result))
        else:
            numbers.append((number, result))
    numbers.sort(key=lambda pair: pair[0], reverse=reverse)
    texts.sort(key=lambda pair: pair[0], reverse=reverse)
    return [result for _, result in (*numbers, *texts)] + blanks


def as_number(value: object) -> float | None:
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return float(value)
    return value if isinstance(value, (int, float)) and not isinstance(value, bool) else None


def as_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def _beside(own: Json, metrics: Iterable[tuple[str, Any]]) -> Json:
    row, pairs = dict(own), list(metrics)
    names = {name for name, _ in pairs}
    for name, value in pairs:
        column = name
        while column in row or (column != name and column in names):
            column = f"metrics.{column}"
        row[column] = value
    return row


def _flattened(metrics: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in metrics.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value

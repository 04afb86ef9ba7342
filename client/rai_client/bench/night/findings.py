"""What a deadline night found, for people and as JSON."""

from __future__ import annotations

from collections import Counter

from rai_client import formatting
from rai_client.api import Json
from rai_client.bench.report import percentile
from rai_client.reporter import Reporter

_WAITS = {
    "accepted": "from beginning to send until the receipt",
    "graded": "from beginning to send until the grade",
    "grade_shown": "from the grader's end until the grade",
    "receipt": "reading a receipt",
    "assignment": "loading the assignment's page",
    "leaderboard": "loading the leaderboard",
    "gradebook": "loading the gradebook",
}
_RANKS = {"p50": 50, "p95": 95, "most": 100}


class Findings(Reporter):
    """Every client reports to it, each from its own thread."""

    def __init__(self, students: int) -> None:
        self.students, self.graded, self.wrongly_late = students, 0, 0
        self.waits: dict[str, list[float]] = {name: [] for name in _WAITS}
        self._failures: list[str] = []

    def request_failed(self, cause: str) -> None:
        self._failures.append(cause)

    def as_document(self) -> Json:
        ordered = {name: sorted(seconds) for name, seconds in self.waits.items()}
        return {
            "students": self.students,
            "graded": self.graded,
            "wrongly_late": self.wrongly_late,
            "failures": [{"reason": why, "count": count} for why, count in Counter(self._failures[:]).most_common()],
            "waits": {
                name: {label: percentile(seconds, rank) for label, rank in _RANKS.items()} if seconds else None
                for name, seconds in ordered.items()
            },
        }


def has_held(night: Json) -> bool:
    return bool(night["graded"] == night["students"] and not (night["wrongly_late"] or night["failures"]))


def as_text(night: Json) -> str:
    counts = (
        f"Graded: {night['graded']:,} of {night['students']:,}. "
        f"Began in time and called late: {night['wrongly_late']:,}. "
        f"Refused or failed requests: {sum(each['count'] for each in night['failures']):,}."
    )
    waits = [[_WAITS[name], *map(formatting.duration, each.values())] for name, each in night["waits"].items() if each]
    failures = [(each["count"], each["reason"]) for each in night["failures"]]
    tables = (["WAIT", *_RANKS], waits), (["FAILED", "REASON"], failures)
    return "\n\n".join([counts, *(formatting.table(headings, rows) for headings, rows in tables if rows)])

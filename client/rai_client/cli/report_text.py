"""A submission's report, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator

from rai_client import formatting
from rai_client.api import Json

_MOST_LINES = 40  # of one test's output
_WIDEST_NAME = 60


def report_text(report: Json) -> str:
    """The table comes last, so that long output does not push it off the screen. Empty if there is only a score."""
    alike: dict[tuple[str, str], list[str]] = {}  # a failed build gives all tests the same output
    for test in report["tests"]:
        alike.setdefault((_result(test), test["output"]), []).append(_title(test))
    outputs = [
        ("About the whole submission", report["output"]),
        ("The grader's log", report["stdout"]),
        *((f"{', '.join(titles)} {result}", text) for (result, text), titles in alike.items()),
    ]
    blocks = [_quoted(title, text) for title, text in outputs if text]
    text = "\n\n".join(filter(None, [*blocks, _table(report), "\n".join(_remarks(report))]))
    return "\n".join(formatting.printable(line.expandtabs()) for line in text.split("\n"))


def score_text(report: Json) -> str:
    if report["state"] == "pending":
        return "It is being graded."
    if report["note"]:
        return f"It has no score: {report['note']}."
    if report["score"] is None:
        return "Its score is not shown yet." if report["partial"] else "It is handed in, and gets no score."
    return f"Score: {_points(report)}{' on the tests shown' * report['partial']}."


def contest_text(report: Json) -> str:
    if not (contest := report["contest"]):
        return "Contest: it has yet to be timed." if report["being_timed"] else ""
    runs, machine = len(contest["runs"]), formatting.printable(contest["machine"])
    return f"Contest: {contest['seconds']:.3f}s, the median of {runs} on {machine}."


def _quoted(title: str, text: str) -> str:
    lines = text.split("\n")
    if len(lines) > _MOST_LINES + 1:
        lines[_MOST_LINES:] = [f"({len(lines) - _MOST_LINES:,} more lines; `rai grade --json` and the page have them)"]
    return "\n  ".join([f"{title}:", *lines])


def _table(report: Json) -> str:
    rows = [
        (
            formatting.shortened(_title(test), _WIDEST_NAME),
            _result(test),
            _points(test),
            "" if test["seconds"] is None else formatting.duration(test["seconds"]),
        )
        for test in report["tests"]
    ]
    has_times = any(row[-1] for row in rows)
    return formatting.table(("TEST", "RESULT", "POINTS", "TIME" * has_times), rows) if rows else ""


def _remarks(report: Json) -> Iterator[str]:
    for each in report["withheld"]:
        yield f"{each['tests']:,} hidden {'test' if each['tests'] == 1 else 'tests'} {_when_shown(each)}."
    if contest := contest_text(report):
        yield contest
    for name, value in report["columns"].items():
        yield f"{name}: {value if isinstance(value, str) else formatting.score(value)}"
    if report["lateness"] and report["earned"] is not None:
        points = f"{formatting.score(report['penalty'])} off your {formatting.score(report['earned'])}"
        yield f"Late penalty: {points if report['penalty'] else 0} ({report['lateness']})."


def _when_shown(withheld: Json) -> str:
    if withheld["visibility"] == "hidden":
        return "will not be shown, and will be in your score once the grades are published"
    if withheld["shown_at"]:
        return f"will be shown after {formatting.local_time(withheld['shown_at'], with_zone=True)}"
    return "will be shown when the grades are published"


def _title(test: Json) -> str:
    return f"{test['number']} {test['name']}".strip()


def _result(test: Json) -> str:
    return "passed" if test["passed"] else "FAILED"


def _points(scored: Json) -> str:
    score, most = formatting.score(scored["score"]), formatting.score(scored["max_score"])
    return f"{score} of {most}" if score and most else score

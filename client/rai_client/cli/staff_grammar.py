"""The arguments of each command of `rai staff`."""

from __future__ import annotations

import argparse
import math


def add_arguments(name: str, parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    if name == "roster":
        add("file", nargs="?", metavar="FILE", help="CSV, with a row of headings; without it, list who is there")
        add("--column", action="append", default=[], type=_column, metavar="FIELD=HEADING", help="such as team=Section")
        add("--drop-missing", action="store_true", help="take students who are not in the file out of the course")
    elif name == "invite":
        add("users", nargs="*", metavar="USER", help="by default, all who have not got in yet")
    elif name == "limits":
        add(
            "limits", nargs="*", type=_limit, metavar="NAME=VALUE", help="such as max_time=20m; `default` takes it back"
        )
    elif name == "free-days":
        add("days", nargs="?", type=_days, metavar="N", help="how many late days cost each student nothing")
    elif name == "assignment":
        add("file", metavar="FILE")
        add("--try", dest="solution", metavar="SOLUTION", help="only grade this folder as the file says")
    else:
        add("assignment", nargs="?" if name == "log" else None, metavar="ASSIGNMENT")
    if name in ("roster", "assignment", "regrade"):
        add("--dry-run", action="store_true", help="only say what would change")
    if name in ("assignment", "regrade"):
        add("--now", action="store_true", help="regrade without first finding out whose grades would change")
    if name in ("extend", "override"):
        whom = parser.add_mutually_exclusive_group(required=True)
        whom.add_argument("--user", metavar="NAME")
        whom.add_argument("--team", metavar="NAME")
    if name == "extend":
        add("deadline", nargs="+", metavar="DATE", help="such as 2027-02-03 23:59; `none` takes it back")
    if name == "override":
        add("score", type=_score, metavar="SCORE", help="`none` takes it back")
        add("--reason", default="", metavar="TEXT", help="needed with a score; the student reads it")
    if name == "regrade":
        add(
            "--drop-kept-scores", action="store_true", help="only drop the scores that the last regrade did not replace"
        )
    if name == "rerun":
        add("--times", type=int, default=1, metavar="N", help="up to 100; the best score is kept")
        add("--team", metavar="NAME", help="only this team, or this student's solo work")
    if name == "publish-grades":
        add("--undo", action="store_true", help="take it back")
    if name == "source":
        add("user", metavar="USER")
        add("--job", metavar="ID", help="another of their submissions than the one that counts, or `last`")
        add("--diff", action="store_true", help="print what has changed since their submission before it")
    if name == "export":
        add("--canvas", metavar="FILE", help="Canvas's exported gradebook; write a copy with the scores filled in")
        add("--column", metavar="HEADING", help="the column to fill, if it is not named like the assignment")
    if name in ("roster", "export"):
        add("--encoding", help="such as cp1252, if the file is not Unicode")
    if name == "log":
        add("--user", metavar="NAME", help="only what was done to this person")
        add("-n", "--count", type=int, default=100, help="how many of the latest (default: 100)")


def _column(text: str) -> tuple[str, str]:
    field, equals, heading = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write it like team=Section")
    return field.lower(), heading


def _days(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 365):
        raise argparse.ArgumentTypeError("write a whole number from 0 to 365")
    return int(text)


def _limit(text: str) -> tuple[str, str | None]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write it like max_time=20m")
    return name.lower().replace("-", "_"), None if value.lower() == "default" else value


def _score(text: str) -> float | None:
    if text.lower() == "none":
        return None
    try:
        if math.isfinite(score := float(text)):
            return score
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text[:80]!r} is not a number; write it like 87.5, or `none`")

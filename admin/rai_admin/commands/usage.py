"""`raid usage`."""

import argparse
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from operator import add
from pathlib import Path
from typing import NamedTuple

from rai_admin.commands.declaration import Commands, add_command, on_store
from rai_client.formatting import table
from rai_course.assignments.deadlines import moment_text, parse_moment
from rai_course.lookup import course_named
from rai_course.results.spreadsheet import write_rows
from rai_shared.errors import Misconfigured
from rai_shared.models.usage import Period
from rai_shared.models.users import SERVICE_OWNERS, STAFF, Membership
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import HOUR, parse_duration, size_text
from rai_shared.volumes import stored_bytes

_KEYS = {"user": ("user", "team"), "team": ("team",), "course": ()}  # and the course, where there are several
_WHEN = "a date such as 2027-02-01, a time such as '2027-02-01 09:00 America/Chicago', or an age such as 7d"


@dataclass
class Totals:
    jobs: int = 0
    gpu_hours: float = 0
    core_hours: float = 0
    storage: int = 0

    def hours(self, decimals: int) -> tuple[str, str]:
        return f"{self.gpu_hours:.{decimals}f}", f"{self.core_hours:.{decimals}f}"


class Consumer(NamedTuple):
    user: str
    team: str
    course: str


Rows = dict[tuple[str, ...], Totals]


def add_commands(commands: Commands) -> None:
    parser = add_command(
        commands, "usage", "show GPU-hours, core-hours and storage by user, team or course", on_store(show)
    )
    parser.add_argument("--since", default="30d", metavar="WHEN", help=f"{_WHEN}; by default 30d")
    parser.add_argument("--until", default="0s", metavar="WHEN", help="by default now; a date means its start, in UTC")
    parser.add_argument("--by", choices=_KEYS, help="only this table; for CSV, by default `user`")
    parser.add_argument("--course", metavar="NAME", help="only what this course has used")
    parser.add_argument("--csv", nargs="?", const="-", metavar="FILE", help="write CSV, by default to stdout")


async def show(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    now = time.time()
    period = Period(_moment("--since", arguments.since, now), _moment("--until", arguments.until, now))
    start, end = (moment_text(moment, "UTC") for moment in period)
    if period.start >= period.end:
        raise Misconfigured(f"The period starts at {start} and ends at {end}. Give an earlier --since.")
    if settings.keep_jobs and period.start < (kept_since := now - settings.keep_jobs):
        lack = f"Jobs that ended before {moment_text(kept_since, 'UTC')} may be missing"
        print(f"{lack}, since RAID_KEEP_JOBS deletes their records.", file=sys.stderr)
    found = await usage_in(store, period, now)
    if arguments.course:
        course = await course_named(store, arguments.course)
        found = {consumer: totals for consumer, totals in found.items() if consumer.course == course.name}
    has_courses = len(await store.courses.find()) > 1
    tables = {by: (*keys, "course") for by, keys in _KEYS.items()} if has_courses else _KEYS | {"course": ("course",)}
    if arguments.csv:
        _write_csv(arguments.csv, keys := tables[arguments.by or "user"], summed_by(keys, found))
    else:
        print(f"From {start} to {end}. Storage is what volumes hold now.")
        for by in [arguments.by] if arguments.by else ["user", "team", *["course"] * has_courses]:
            print(f"\n{_text(tables[by], summed_by(tables[by], found))}")


async def usage_in(store: Store, period: Period, now: float) -> dict[Consumer, Totals]:
    """A job counts for the team that its owner had then, so a user who has changed teams has a row for each.

    Volumes are a person's, and count for no course where their owner is in several.
    """
    rows: dict[Consumer, Totals] = defaultdict(Totals)
    users = await store.users.find()
    for user in users:
        only = user.memberships[0] if len(user.memberships) == 1 else Membership(course="")
        rows[Consumer(user.name, only.team or "", only.course)].storage = await stored_bytes(store, user.name)
    for owner in (*(user.name for user in users), *SERVICE_OWNERS):
        for job in await store.jobs.usage(owner, period):
            if seconds := job.seconds(period, now):
                team = "" if owner == STAFF else job.team or ""  # a grader's team only names its share
                totals = rows[Consumer(owner, team, job.course)]
                totals.jobs += 1
                totals.gpu_hours += seconds * job.all_gpus / HOUR
                totals.core_hours += seconds * job.all_cores / HOUR
    return {consumer: totals for consumer, totals in rows.items() if consumer.course or totals.storage}


def summed_by(keys: Sequence[str], usage: dict[Consumer, Totals]) -> Rows:
    rows: Rows = defaultdict(Totals)
    for consumer, totals in usage.items():
        names = tuple(getattr(consumer, key) for key in keys)
        rows[names] = Totals(*map(add, astuple(rows[names]), astuple(totals)))
    return _largest_first(rows)


def _largest_first(rows: Rows) -> Rows:
    return dict(sorted(rows.items(), key=lambda row: (-row[1].gpu_hours, -row[1].core_hours, -row[1].storage, row[0])))


def _text(keys: Iterable[str], rows: Rows) -> str:
    cells = (
        (*(name or "-" for name in names), each.jobs, *each.hours(2), size_text(each.storage))
        for names, each in rows.items()
    )
    return table((*map(str.upper, keys), "JOBS", "GPU-HOURS", "CORE-HOURS", "STORAGE"), cells)


def _write_csv(target: str, keys: Iterable[str], rows: Rows) -> None:
    lines = [
        (*keys, "jobs", "gpu_hours", "core_hours", "storage_bytes"),
        *((*names, each.jobs, *each.hours(6), each.storage) for names, each in rows.items()),
    ]
    if target == "-":
        write_rows(sys.stdout, lines)
    else:
        with Path(target).open("w", encoding="utf-8-sig", newline="") as file:
            write_rows(file, lines)


def _moment(flag: str, text: str, now: float) -> float:
    try:
        if re.match(r"\s*[0-9]{4}[-/.]", text):
            return parse_moment(text if ":" in text else f"{text.strip()} 00:00", "UTC")[0]
        if not text.strip().isdecimal():  # which could be a year, or days
            return max(now - parse_duration(text), 0)
    except ValueError:
        pass
    raise Misconfigured(f"{flag}: {text!r} is not a moment. Give {_WHEN}.")

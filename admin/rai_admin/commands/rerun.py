"""`raid assignment rerun`: the counted submissions once more, each with a machine to itself."""

import argparse
import asyncio
import sys

from rai_admin.commands.fleet import has_scheduler
from rai_client import formatting
from rai_course.grading.reruns import rerun_alone, retry_failures
from rai_course.lookup import standings_of
from rai_course.results.standings import Result, Standings
from rai_shared.errors import Misconfigured
from rai_shared.models.course import name_of
from rai_shared.models.users import STAFF
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import counted

_MOST_TIMES = 100


async def rerun(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    if not 1 <= arguments.times <= _MOST_TIMES:
        raise Misconfigured(f"--times takes a number from 1 to {_MOST_TIMES}.")
    standings = await standings_of(store, arguments.course, arguments.name)
    chosen = {
        result.submission.id: result
        for result in standings.counted()
        if (arguments.team or "").casefold() in ("", name_of(result.submission.entrant).casefold())
    }
    if not chosen:
        raise Misconfigured(f"{arguments.team or 'The class'} has submitted nothing to {arguments.name}.")
    retried = await retry(store, standings)
    submissions = [result.submission for result in chosen.values()]
    queued, objections = await rerun_alone(store, settings, standings.assignment, submissions, arguments.times)
    for entrant, objection in objections.items():
        print(f"Not the {entrant}: {objection}", file=sys.stderr)
    print(
        f"Queued {counted(len(queued), 'run')}. They go on if you leave; `raid cancel --user {STAFF}` ends them.",
        flush=True,
    )
    if arguments.detach:
        return
    if not await has_scheduler(store):
        print("The service is not running, so they wait for it.", file=sys.stderr)
        return
    while left := (queued | retried) & {each.id for each in await store.submissions.pending()}:
        if sys.stderr.isatty():
            print(f"{len(left):,} to go ", end="\r", file=sys.stderr)
        await asyncio.sleep(0.5)
    results = [
        each
        for each in (await standings_of(store, arguments.course, arguments.name)).results
        if each.submission.id in chosen
    ]
    print(formatting.table(("TEAM", "SUBMITTED", "RERUNS", "KEPT"), sorted(map(_row, results))))


async def retry(store: Store, standings: Standings) -> set[str]:
    if retried := await retry_failures(store, standings):
        print(f"Trying {counted(len(retried), 'run')} again, whose grader or job failed.", flush=True)
    return retried


def _row(result: Result) -> tuple[str, ...]:
    first, *later = [formatting.score(each.grade.score if each.grade else None) or "-" for each in result.runs]
    return name_of(result.submission.entrant), first, " ".join(later), formatting.score(result.score) or "-"

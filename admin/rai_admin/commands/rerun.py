"""`raid assignment rerun`: the counted submissions once more, each with a machine to itself."""

import argparse
import asyncio
import sys

from rai_admin.commands.fleet import has_scheduler
from rai_client import formatting
from rai_course.actor import Actor
from rai_course.grading import regrading
from rai_course.results.standings import Result
from rai_shared.models.assignments import name_of
from rai_shared.models.users import STAFF
from rai_shared.units import counted


async def rerun(actor: Actor, arguments: argparse.Namespace) -> None:
    chosen, queued, retried, objections = await regrading.rerun(actor, arguments.name, arguments.times, arguments.team)
    if retried:
        print(regrading.retrying_text(len(retried)))
    for entrant, objection in objections.items():
        print(f"Not the {entrant}: {objection}", file=sys.stderr)
    print(
        f"Queued {counted(len(queued), 'run')}. They go on if you leave; `raid cancel --user {STAFF}` ends them.",
        flush=True,
    )
    if arguments.detach:
        return
    if not await has_scheduler(actor.store):
        print("The service is not running, so they wait for it.", file=sys.stderr)
        return
    while left := (queued | retried) & {each.id for each in await actor.store.submissions.pending()}:
        if sys.stderr.isatty():
            print(f"{len(left):,} to go ", end="\r", file=sys.stderr)
        await asyncio.sleep(0.5)
    results = [each for each in (await actor.standings(arguments.name)).results if each.submission.id in chosen]
    print(formatting.table(("TEAM", "SUBMITTED", "RERUNS", "KEPT"), sorted(map(_row, results))))


def _row(result: Result) -> tuple[str, ...]:
    first, *later = [formatting.score(each.grade.score if each.grade else None) or "-" for each in result.runs]
    return name_of(result.submission.entrant), first, " ".join(later), formatting.score(result.score) or "-"

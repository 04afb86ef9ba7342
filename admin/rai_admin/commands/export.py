"""`raid assignment export`."""

import argparse
import os
import sys
from pathlib import Path

from rai_admin.bootstrap.adapters import open_archivers_blobs
from rai_client.errors import Failure
from rai_client.project.destinations import new_folder
from rai_course.actor import Actor
from rai_course.results.export import GRADES_FILE, Export
from rai_course.sources.reader import File
from rai_shared.errors import Misconfigured
from rai_shared.units import counted


async def export(actor: Actor, arguments: argparse.Namespace) -> int:
    standings, blobs = await actor.standings(arguments.name), open_archivers_blobs(actor.settings)
    try:
        target = new_folder(arguments.output, f"{standings.assignment.name}-export")
    except Failure as failure:
        raise Misconfigured(str(failure)) from None
    written = Export(actor.store, blobs, standings, await actor.people())
    async for file in written.files():
        try:
            await _write(file, target / file.path)
        except OSError as error:
            if "/" not in file.path:
                raise
            written.incomplete[file.path.partition("/")[0]] = str(error)

    for folder, why in written.incomplete.items():
        print(f"{folder} is incomplete: {why}.", file=sys.stderr)
    amounts = f"{counted(len(written.students), 'student')}, and {counted(len(written.folders), 'folder')} beside it"
    print(f"Wrote {target / GRADES_FILE} for {amounts}.")
    if pending := standings.pending():
        advice = "Export again when `raid assignment show` says 0."
        print(f"Not yet graded: {counted(pending, 'run')}. {advice}", file=sys.stderr)
    if failed := sum(bool(result.failure) for result in standings.results):
        print(f"Grading failed for {counted(failed, 'submission')}. `raid assignment show` says why.", file=sys.stderr)
    return int(bool(written.incomplete))


async def _write(file: File, path: Path) -> None:
    (path.parent if file.content else path).mkdir(parents=True, exist_ok=True)
    if file.content:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, file.mode)) as opened:  # noqa: ASYNC230
            async for block in file.content:
                opened.write(block)

"""`raid assignment export`."""

import argparse
import itertools
import sys
from pathlib import Path

from rai_admin.bootstrap.adapters import open_archivers_blobs
from rai_course.lookup import standings_of
from rai_course.results.export import GRADES_FILE, write_export
from rai_shared.errors import Misconfigured
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import counted


async def export(store: Store, settings: Settings, arguments: argparse.Namespace) -> int:
    standings, blobs = await standings_of(store, arguments.course, arguments.name), open_archivers_blobs(settings)
    target = _new_folder(arguments.output, standings.assignment.name)
    written = await write_export(store, blobs, standings, target)

    for folder, why in written.incomplete.items():
        print(f"{folder} is incomplete: {why}.", file=sys.stderr)
    amounts = f"{counted(written.students, 'student')}, and {counted(written.folders, 'folder')} beside it"
    print(f"Wrote {target / GRADES_FILE} for {amounts}.")
    if pending := standings.pending():
        advice = "Export again when `raid assignment show` says 0."
        print(f"Not yet graded: {counted(pending, 'run')}. {advice}", file=sys.stderr)
    if failed := sum(bool(result.failure) for result in standings.results):
        print(f"Grading failed for {counted(failed, 'submission')}. `raid assignment show` says why.", file=sys.stderr)
    return int(bool(written.incomplete))


def _new_folder(chosen: Path | None, name: str) -> Path:
    """An earlier export may hold someone's notes by now, so none is ever replaced."""
    usual = (Path(f"{name}-export" + f"-{number}" * (number > 1)) for number in itertools.count(1))
    target = chosen or next(path for path in usual if not path.exists())
    target.mkdir(parents=True, exist_ok=True)
    if any(target.iterdir()):
        raise Misconfigured(f"{target} is not empty. Name a new folder.")
    return target

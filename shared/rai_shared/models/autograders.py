"""A Gradescope autograder: where its scripts are among its files, and how its job tells an executor to run them."""

import posixpath
from collections.abc import Iterable

from rai_shared.models.record import Record
from rai_shared.models.sources import Entry

RUN_SCRIPT, SETUP_SCRIPT = "run_autograder", "setup.sh"
SETUP_COMMAND, RUN_COMMAND = "sh /.rai/autograder setup", "sh /.rai/autograder run"
RESULTS_FOLDER = ".rai-results"  # in a grader's /build, and so in its zip
RESULTS_FILE = f"{RESULTS_FOLDER}/results.json"


class AutograderRun(Record):
    """Of a job whose staff's files are an autograder. Its source is a submission as it was handed in."""

    metadata: str = ""  # submission_metadata.json. It names people, so a job that has ended has none


def autograder_in(upload: Iterable[Entry]) -> list[Entry]:
    """As if zipped from within its folder. Empty if it has no `run_autograder`, or several side by side."""
    entries = [entry for entry in upload if not _is_added_by_macos(entry.path)]
    tops = [posixpath.dirname(f"/{each.path}") for each in entries if _is_run_script(each)]
    top = min(tops, key=len, default=None)
    if top is None or any(posixpath.commonpath([top, other]) != top for other in tops):
        return []
    prefix = f"{top}/".lstrip("/")
    return [each._replace(path=each.path.removeprefix(prefix)) for each in entries if each.path.startswith(prefix)]


def autograder_scripts_in(upload: Iterable[Entry]) -> tuple[str, ...]:
    return tuple(each.path for each in autograder_in(upload) if each.path in (RUN_SCRIPT, SETUP_SCRIPT))


def _is_run_script(entry: Entry) -> bool:
    return entry.kind != "folder" and posixpath.basename(entry.path) == RUN_SCRIPT


def _is_added_by_macos(path: str) -> bool:
    """A `._test_sum.py` would be found by a grader that looks for `*.py`."""
    return any(part in ("__MACOSX", ".DS_Store") or part.startswith("._") for part in path.split("/"))

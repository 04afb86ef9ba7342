"""`rai bench --submit`, which plays a deadline night."""

from __future__ import annotations

import contextlib
import sys
from argparse import Namespace
from pathlib import Path

from rai_client.api.client import Client
from rai_client.api.course import Course
from rai_client.bench import MAX_STUDENTS
from rai_client.bench.night.findings import as_text, has_held
from rai_client.bench.night.people import Work
from rai_client.bench.night.timetable import Night
from rai_client.cli.handlers import job_options, print_answer
from rai_client.errors import INTERRUPTED, Failure
from rai_client.profile import Profile, profile_of, read_profile
from rai_client.project.folder import Project

_SOCKETS_EACH, _OTHER_FILES = 3, 200


def play_a_night(client: Client, arguments: Namespace) -> int:
    if not (arguments.submit and arguments.profiles):
        raise Failure("A deadline night needs an assignment and a class. Give both --submit NAME and --profiles DIR.")
    profiles, project = _profiles_in(Path(arguments.profiles)), Project(arguments.path)
    _allow_open_files(_SOCKETS_EACH * len(profiles) + _OTHER_FILES)
    assignment = Course(client).assignment(arguments.submit)
    client.transport.call("GET", f"/v1/courses/{assignment['course']}/gradebook?limit=1")  # only staff can
    options = job_options(client, arguments)._replace(folder=None)  # or each student would run git
    night = Night(client, assignment, profiles, Work(assignment["name"], project, arguments.spec, options))
    is_interrupted = True
    with contextlib.suppress(KeyboardInterrupt):
        night.play(arguments.seconds)
        is_interrupted = False
    print_answer(arguments, found := night.conclude(), as_text(found))
    return INTERRUPTED if is_interrupted else int(not has_held(found))


def _profiles_in(folder: Path) -> list[Profile]:
    if not 0 < len(paths := sorted(folder.glob("*.rai_profile"))) <= MAX_STUDENTS:
        raise Failure(
            f"{folder} has {len(paths):,} files named *.rai_profile, and a night takes 1 to {MAX_STUDENTS:,}. "
            "`raid user import ROSTER --profiles DIR` writes them."
        )
    return [profile_of(path, read_profile(path)) for path in paths]


def _allow_open_files(needed: int) -> None:
    if sys.platform != "win32":
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        try:
            if 0 <= allowed < needed:
                resource.setrlimit(resource.RLIMIT_NOFILE, (needed, most))
        except (ValueError, OSError):
            raise Failure(
                f"This class needs {needed:,} open files. Raise `ulimit -Hn`, or use fewer students."
            ) from None

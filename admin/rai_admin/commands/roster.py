"""`raid user import`."""

import argparse
import itertools
import os
import sys
from pathlib import Path
from typing import IO

from rai_admin.commands.declaration import Commands, add_command, add_course_flag, as_operator
from rai_admin.commands.users import new_user, with_new_keys
from rai_course.actor import Actor
from rai_course.results.spreadsheet import write_rows
from rai_course.roster.enrolment import enrol, plan_enrolment
from rai_course.roster.reader import Roster, read_roster
from rai_course.roster.table import MAX_SIZE
from rai_shared.errors import Misconfigured
from rai_shared.models.users import User
from rai_shared.units import counted

_MERGE_FILE = "mail-merge.csv"
_MERGE_HEADINGS = "username", "name", "email", "team", "profile"


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "import", "add and update users from a roster", as_operator(import_roster))
    parser.add_argument("file", type=Path, metavar="FILE", help="CSV, with a row of headings")
    add_course_flag(parser)
    parser.add_argument("--profiles", type=Path, default=Path("profiles"), metavar="DIR", help="for new users' keys")
    parser.add_argument("--column", action="append", default=[], metavar="FIELD=HEADING", help="such as team=Section")
    parser.add_argument("--encoding", help="such as cp1252, if the file is not Unicode")
    parser.add_argument("--disable-missing", action="store_true", help="disable students who are not in the roster")
    parser.add_argument("--dry-run", action="store_true", help="only say what would change")


async def import_roster(actor: Actor, arguments: argparse.Namespace) -> None:
    store, settings, roster = actor.store, actor.settings, _read(arguments)
    plan = await plan_enrolment(actor, roster, "disable" if arguments.disable_missing else "keep")
    print(f"Columns: {', '.join(f'{field} = {heading}' for field, heading in roster.columns.items())}.")
    if not arguments.dry_run:
        drafts = (new_user(name).but(**facts) for name, facts in plan.new_accounts.items())
        newcomers = [await with_new_keys(store, settings, user) for user in drafts]
        if newcomers:  # the files come first, so that no user ever has keys that nobody holds
            _write_profiles(newcomers, arguments.profiles)
        await enrol(actor, plan, {user.name: user for user, _ in newcomers})

    print(*plan.notes, *(change.summary for change in plan.changes), plan.summary, sep="\n")
    if arguments.dry_run:
        print("This was a dry run, so nothing was changed.")
    elif plan.new_accounts:
        print(
            f"Wrote {counted(len(plan.new_accounts), 'profile')} to {arguments.profiles}, listed in its {_MERGE_FILE}."
        )
        if not (await store.deployment.address() or settings.public_url or settings.listen):
            print("They name this machine's loopback address. Set RAID_PUBLIC_URL for another.", file=sys.stderr)


def _read(arguments: argparse.Namespace) -> Roster:
    if not all("=" in each for each in arguments.column):
        raise Misconfigured("Write --column like team=Section.")
    with arguments.file.open("rb") as file:
        content = file.read(MAX_SIZE + 1)
    chosen = {field.lower(): heading for field, _, heading in (each.partition("=") for each in arguments.column)}
    return read_roster(arguments.file.name, content, chosen, arguments.encoding)


def _write_profiles(newcomers: list[tuple[User, str]], folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    rows: list[tuple[str, ...]] = [_MERGE_HEADINGS]
    for user, profile in newcomers:
        with _private(path := folder.absolute() / f"{user.name}.rai_profile", "utf-8") as file:
            file.write(profile)
        rows.append((user.name, user.full_name, user.email, user.memberships[0].team or "", str(path)))
    if (listing := folder / _MERGE_FILE).exists():  # of an earlier import, whose mails may not have gone out yet
        names = (folder / f"mail-merge-earlier-{number}.csv" for number in itertools.count(1))
        listing.rename(next(name for name in names if not name.exists()))
    with _private(listing, "utf-8-sig") as file:
        write_rows(file, rows)


def _private(path: Path, encoding: str) -> IO[str]:
    return open(path, "w", encoding=encoding, newline="", opener=lambda name, flags: os.open(name, flags, 0o600))

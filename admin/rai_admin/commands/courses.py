"""`raid course`."""

import argparse
import sys
import time
from collections import Counter
from functools import partial

from rai_admin.bootstrap.configuration import checked
from rai_admin.commands.access import print_invitation
from rai_admin.commands.declaration import Commands, StoreCommand, add_command, on_store
from rai_admin.commands.grants import add_grant_flags, granted, grants_text
from rai_admin.commands.users import add_user, new_user, user_named
from rai_client import formatting
from rai_course.actor import Actor
from rai_course.assignments.deadlines import moment_text
from rai_course.courses import changes, terms
from rai_course.lookup import course_named
from rai_shared.errors import Misconfigured
from rai_shared.models.audit import OPERATOR
from rai_shared.models.courses import Course
from rai_shared.models.users import Grants, Role, User
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import counted

_SHARES = 0.001, 1000
_MOST_DAYS = 3660
_LONGEST_TITLE = 200


def add_commands(parent: Commands) -> None:
    commands = parent.add_parser("course", help="add, change, copy and archive courses").add_subparsers(required=True)

    def about_one(name: str, summary: str, command: StoreCommand) -> argparse.ArgumentParser:
        parser = add_command(commands, name, summary, on_store(command), leave_out=Grants.model_fields)
        parser.add_argument("name", type=str.lower, metavar="NAME")
        return parser

    for parser in (
        about_one("add", "add a course; an instructor who is new gets a profile and a link that signs in", add),
        about_one("set", "change a course's ceilings, share or queues; `default` takes a ceiling back", change),
    ):
        parser.add_argument("--instructor", metavar="USER", help="who runs it; a user is added if there is none")
        parser.add_argument("--title", metavar="TEXT", help="what the web page calls it")
        parser.add_argument("--share", type=float, metavar="N", help="its weight when the fleet is busy; by default 1")
        parser.add_argument("--queues", metavar="A,B", help="the executors' labels that are its own; '' for any")
        add_grant_flags(parser)
    add_command(commands, "list", "list the courses", on_store(show_all))
    parser = about_one("copy", "copy a course's instructors, assignments and limits to a new term", copy)
    parser.add_argument("new_name", type=str.lower, metavar="NEW")
    parser.add_argument("--title", default="", metavar="TEXT", help="what the web page calls the new one")
    later = parser.add_mutually_exclusive_group(required=True)
    later.add_argument("--weeks", type=int, metavar="N", help="move each date by so many weeks")
    later.add_argument("--days", type=int, metavar="N", help="or by so many days")
    about_one("archive", "keep a course for reading only", archive).add_argument(
        "--undo", action="store_true", help="open it again"
    )


async def add(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    await terms.check_new_name(store, arguments.name)
    course, instructor = _as_asked(arguments, Course(name=arguments.name)), await _instructor(store, arguments)
    await terms.create(store, course, OPERATOR)
    print(f"Added the course {course.name}.", file=sys.stderr)
    if instructor:
        await _appoint(store, settings, course, instructor)
    else:
        print(f"It has no instructor yet. Run `raid course set {course.name} --instructor USER`.", file=sys.stderr)


async def change(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    course, instructor = await course_named(store, arguments.name), await _instructor(store, arguments)
    operator = Actor(OPERATOR, course, store, settings)
    course = await changes.revise(operator, "Changed the course.", partial(_as_asked, arguments))
    queues = f"the queues {', '.join(course.queues)}" if course.queues else "no queues of its own"
    ceilings = grants_text(course.ceilings) or "the ceilings that all have"
    print(f"{course.name} has a share of {course.share:g}, {queues}, and {ceilings}.", file=sys.stderr)
    if instructor:
        await _appoint(store, settings, course, instructor)


async def show_all(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    places = [(user.name, each) for user in await store.users.find() for each in user.memberships]
    students = Counter(each.course for _, each in places if not each.role.is_staff)
    rows = [
        (
            course.name,
            "archived" if course.archived else "open",
            ", ".join(name for name, each in places if each.course == course.name and each.role is Role.INSTRUCTOR),
            students[course.name],
            f"{course.share:g}",
            ",".join(course.queues),
            grants_text(course.ceilings),
            grants_text(course.limits),
            course.title,
        )
        for course in await store.courses.find()
    ]
    headings = "NAME", "STATE", "INSTRUCTORS", "STUDENTS", "SHARE", "QUEUES", "CEILINGS", "LIMITS", "TITLE"
    print(formatting.table(headings, rows))


async def copy(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    days = 7 * arguments.weeks if arguments.days is None else arguments.days
    if abs(days) > _MOST_DAYS:
        raise Misconfigured("Deadlines move by ten years at most. Give fewer --weeks or --days.")
    original, title = await course_named(store, arguments.name), _title(arguments.title)
    copied = await terms.copy(store, original, arguments.new_name, title, days, OPERATOR)
    assignments = counted(len(copied), "assignment")
    print(f"{arguments.new_name} has the instructors and limits of {original.name}, and {assignments}.")
    for each in copied:
        if each.deadline:
            has_passed = ", which has passed" * (each.deadline < time.time())
            print(f"{each.name} is due {moment_text(each.deadline, each.zone)}{has_passed}.")


async def archive(store: Store, settings: Settings, arguments: argparse.Namespace) -> None:
    course = await course_named(store, arguments.name)
    await changes.set_archived(Actor(OPERATOR, course, store, settings), archived=not arguments.undo)
    state = "open" if arguments.undo else "archived: it can be read, and takes no jobs and no changes by its staff"
    print(f"{course.name} is {state}.")


def _as_asked(arguments: argparse.Namespace, course: Course) -> Course:
    if arguments.title is not None:
        course = course.but(title=_title(arguments.title))
    if arguments.share is not None:
        if not _SHARES[0] <= arguments.share <= _SHARES[1]:
            raise Misconfigured(f"--share takes a number from {_SHARES[0]} to {_SHARES[1]}.")
        course = course.but(share=arguments.share)
    if arguments.queues is not None:
        course = course.but(queues=_queues(arguments.queues))
    return course.but(ceilings=granted(course.ceilings, arguments))


def _title(text: str) -> str:
    if len(text) > _LONGEST_TITLE or not text.isprintable():
        raise Misconfigured(f"--title takes one line of up to {_LONGEST_TITLE} characters.")
    return text.strip()


def _queues(text: str) -> tuple[str, ...]:
    try:
        return checked({"labels": text}).labels
    except Misconfigured:
        raise Misconfigured("--queues takes executors' labels, as in --queues cs101,spare.") from None


async def _instructor(store: Store, arguments: argparse.Namespace) -> User | None:
    """Who is not stored yet if they are new. Another letter case is the same person, as in a roster."""
    if arguments.instructor is None:
        return None
    alike = [user for user in await store.users.find() if user.name.lower() == arguments.instructor.lower()]
    return min(alike, key=lambda user: user.name != arguments.instructor) if alike else new_user(arguments.instructor)


async def _appoint(store: Store, settings: Settings, course: Course, user: User) -> None:
    """Only a profile goes to stdout, so that it can be saved as it is."""
    appointed = f"{user.name} is an instructor of {course.name}"
    if not await store.users.update(partial(terms.as_instructor, course.name), name=user.name):
        profile = await add_user(store, settings, terms.as_instructor(course.name, user))
        print(f"{appointed}. This is their profile:", file=sys.stderr)
        print(profile, end="", flush=True)
    elif user.is_vouched_for:
        print(f"{appointed}, with the keys that they have.", file=sys.stderr)
        return
    else:
        print(f"{appointed}, once they have followed this link.", file=sys.stderr)
    await print_invitation(store, settings, await user_named(store, user.name), sys.stderr)

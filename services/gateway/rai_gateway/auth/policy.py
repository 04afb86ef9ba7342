"""Who may do what to which thing. Every route asks here, and no other code tests a role. No I/O."""

import shlex
from enum import Enum, auto
from typing import Literal, NamedTuple

from rai_shared.errors import Refusal
from rai_shared.models.assignments import Submission
from rai_shared.models.courses import Course
from rai_shared.models.credentials import BrowserScope, Credential
from rai_shared.models.jobs import Group, Job
from rai_shared.models.sources import Source
from rai_shared.models.users import DEFAULT_COURSE, Role, User
from rai_shared.volumes import Access, read_only

Resource = Course | Job | Group | Source | Submission | Access
Scope = Literal["keys", "ticket"] | BrowserScope

TICKET_RULE = "This link works once, and only for signing in. Run `rai web` again."


class Caller(NamedTuple):
    user: User  # with only the courses that they have joined
    scope: Scope
    credential: Credential | None = None


class Action(Enum):
    VISIT = auto()  # what needs no keys: the page, the client, and links that carry their own signature
    SIGN_IN = auto()
    SIGN_OUT = auto()
    MANAGE_ACCOUNT = auto()  # see, make and revoke one's keys, and join a course
    READ = auto()
    READ_VARIABLES = auto()  # their values, among which people put tokens
    CANCEL = auto()
    SUBMIT = auto()  # and each step on the way to a job
    ENTER = auto()  # run something in a job, or in its place
    WRITE = auto()  # to a volume
    MANAGE = auto()  # share or remove one
    INVITE_BROWSER = auto()
    SUPERVISE = auto()  # see a course's whole class, by name
    EXPORT = auto()  # its submissions' files and its grades, which a token that reads and cancels never reached
    GRADE = auto()  # extend, regrade, rerun, override
    TEACH = auto()  # change a course's roster, assignments and limits
    SEE_FLEET = auto()  # its load over time


_STAFF = Role.INSTRUCTOR, Role.TA
_ROLES_FOR = {Action.SUPERVISE: _STAFF, Action.EXPORT: _STAFF, Action.GRADE: _STAFF, Action.TEACH: (Role.INSTRUCTOR,)}
_CHANGES_TO_A_COURSE = Action.SUBMIT, Action.GRADE, Action.TEACH
_OF_A_READER = Action.READ, Action.READ_VARIABLES, Action.CANCEL, Action.SUPERVISE, Action.SEE_FLEET, Action.SIGN_OUT
_FOR_KEYS_ONLY = Action.SIGN_IN, Action.INVITE_BROWSER, Action.ENTER


def allows(caller: Caller | None, action: Action, resource: Resource | None = None) -> bool:
    return refusal(caller, action, resource) is None


def refusal(caller: Caller | None, action: Action, resource: Resource | None = None) -> Refusal | None:
    """Without a resource, whether the caller may do this to anything at all."""
    if action is Action.VISIT:
        return None
    if not caller:
        return Refusal(401, "Send your access key and secret key by Basic authentication.")
    return _refusal_of_credential(caller, action) or _refusal_of_user(caller.user, action, resource)


def _refusal_of_credential(caller: Caller, action: Action) -> Refusal | None:
    if caller.scope == "ticket" and action is not Action.SIGN_IN:
        return Refusal(401, TICKET_RULE)
    if caller.scope == "read" and action not in _OF_A_READER:
        return Refusal(403, "This sign-in can only read and cancel. Sign out and in again, or send your keys.")
    if caller.scope == "full" and action in _FOR_KEYS_ONLY:
        return Refusal(403, "A browser's sign-in cannot do this. Send your keys.")
    return None


def _refusal_of_user(user: User, action: Action, resource: Resource | None) -> Refusal | None:
    if action is Action.SEE_FLEET and _role_in(user, DEFAULT_COURSE) not in _STAFF:
        command = f"raid user set {shlex.quote(user.name)} --course {DEFAULT_COURSE} --role staff"
        return Refusal(403, f"This is for the staff of the whole service. The operator can run `{command}`.")
    if isinstance(resource, Course):
        return _refusal_in_course(user, action, resource)
    if action in _ROLES_FOR:
        return _refusal_of_role(user, action, resource)
    if action is Action.ENTER and isinstance(resource, Job) and resource.assignment:
        return Refusal(403, "Nobody may enter a submission or its grader. Run the project without --submit.")
    if isinstance(resource, Access):
        return _refusal_of_volume(user, action, resource)
    if resource and not _has_a_right(user, action, resource):
        return Refusal(403, f"Only {resource.owner}, who submitted this job, can {action.name.lower()} it.")
    return None


def _refusal_in_course(user: User, action: Action, course: Course) -> Refusal | None:
    if not user.membership_in(course.name):
        return not_in_course(user, course.name)
    if action in _ROLES_FOR and (refused := _refusal_of_role(user, action, course)):
        return refused
    if course.archived and action in _CHANGES_TO_A_COURSE:
        step = f"The operator can run `raid course archive {course.name} --undo`."
        return Refusal(409, f"The course {course.name} is archived, so it can only be read. {step}")
    return None


def not_in_course(user: User, name: str) -> Refusal:
    """The same whether or not there is such a course."""
    theirs = ", ".join(each.course for each in user.memberships)
    step = f"Yours are: {theirs}." if theirs else "Ask its staff to put you on their roster."
    return Refusal(404, f"You are in no course {name[:64]!r}. {step}")


def _refusal_of_role(user: User, action: Action, resource: Resource | None) -> Refusal | None:
    courses = [_course_of(resource)] if resource else [each.course for each in user.memberships]
    if any(_role_in(user, course) in _ROLES_FOR[action] for course in courses):
        return None
    who = "staff" if Role.TA in _ROLES_FOR[action] else "instructors"
    return Refusal(403, f"This is for the {who} of the course. An instructor or the operator can change your role.")


def _course_of(resource: Resource) -> str | None:
    """None for what is a person's alone."""
    if isinstance(resource, Course):
        return resource.name
    return resource.course if isinstance(resource, Job | Submission) else None


def _role_in(user: User, course: str | None) -> Role | None:
    return membership.role if course and (membership := user.membership_in(course)) else None


def _refusal_of_volume(user: User, action: Action, access: Access) -> Refusal | None:
    """Whoever has any access may read. The staff have only what is shared with them."""
    if action is Action.WRITE and not access.write:
        return read_only(access.volume, user)
    if action is Action.MANAGE and access.owner != user.name:
        return Refusal(403, f"Only {access.owner} can share or remove the volume {access.volume.title}.")
    return None


def _has_a_right(user: User, action: Action, resource: Job | Group | Source | Submission) -> bool:
    is_staff = (role := _role_in(user, _course_of(resource))) in _STAFF
    if is_staff and action in (Action.READ, Action.CANCEL):
        return True
    if action is Action.READ_VARIABLES and isinstance(resource, Job) and resource.work.is_a_graders:
        return is_staff  # a grader's are the staff's own, while a rerun has a student's
    if isinstance(resource, Submission):  # a rerun is the staff's own
        is_theirs = user.name == resource.owner or (user.name in resource.members and role is not None)
        return action is Action.READ and is_theirs and not resource.rerun_of
    return user.name == resource.owner

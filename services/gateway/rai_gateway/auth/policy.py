"""Who may do what to which thing. Every route asks here, and no other code tests a role. No I/O."""

import shlex
from enum import Enum, auto
from typing import Literal, NamedTuple

from rai_gateway.auth.sessions import Token
from rai_shared.errors import Refusal
from rai_shared.models.course import Submission
from rai_shared.models.jobs import Group, Job
from rai_shared.models.sources import Source
from rai_shared.models.users import User
from rai_shared.volumes import Access, read_only

Resource = Job | Group | Source | Submission | Access

TICKET_RULE = "This link works once, and only for signing in. Run `rai web` again."


class Caller(NamedTuple):
    user: User
    credential: Literal["keys", "session", "ticket"]
    ticket: Token | None = None  # which signing in uses up


class Action(Enum):
    VISIT = auto()  # what needs no keys: the page, the client, and links that carry their own signature
    SIGN_IN = auto()
    READ = auto()
    READ_VARIABLES = auto()  # their values, among which people put tokens
    CANCEL = auto()
    SUBMIT = auto()  # and each step on the way to a job
    ENTER = auto()  # run something in a job, or in its place
    WRITE = auto()  # to a volume
    MANAGE = auto()  # share or remove one
    INVITE_BROWSER = auto()
    SUPERVISE = auto()  # see the whole class, by name


def allows(caller: Caller | None, action: Action, resource: Resource | None = None) -> bool:
    return refusal(caller, action, resource) is None


def refusal(caller: Caller | None, action: Action, resource: Resource | None = None) -> Refusal | None:
    """Without a resource, whether the caller may do this to anything at all."""
    if action is Action.VISIT:
        return None
    if not caller:
        return Refusal(401, "Send your access key and secret key by Basic authentication.")
    user, credential, _ = caller
    if credential == "ticket" and action is not Action.SIGN_IN:
        return Refusal(401, TICKET_RULE)
    if credential == "session" and action not in (Action.READ, Action.READ_VARIABLES, Action.CANCEL, Action.SUPERVISE):
        return Refusal(403, "A browser's sign-in can only read and cancel. Send your keys.")
    if action is Action.SUPERVISE and user.role != "staff":
        command = f"raid user set {shlex.quote(user.name)} --role staff"
        return Refusal(403, f"This is for the staff. The operator can run `{command}`.")
    if action is Action.ENTER and isinstance(resource, Job) and resource.assignment:
        return Refusal(403, "Nobody may enter a submission or its grader. Run the project without --submit.")
    if isinstance(resource, Access):
        return _refusal_of_volume(user, action, resource)
    if resource and not _has_a_right(user, action, resource):
        return Refusal(403, f"Only {resource.owner}, who submitted this job, can {action.name.lower()} it.")
    return None


def _refusal_of_volume(user: User, action: Action, access: Access) -> Refusal | None:
    """Whoever has any access may read. The staff have only what is shared with them."""
    if action is Action.WRITE and not access.write:
        return read_only(access.volume, user)
    if action is Action.MANAGE and access.owner != user.name:
        return Refusal(403, f"Only {access.owner} can share or remove the volume {access.volume.title}.")
    return None


def _has_a_right(user: User, action: Action, resource: Resource) -> bool:
    if user.role == "staff" and action in (Action.READ, Action.CANCEL):
        return True
    if action is Action.READ_VARIABLES and isinstance(resource, Job) and resource.work.grades:
        return user.role == "staff"  # a grader's are the staff's own, while a rerun has a student's
    if isinstance(resource, Submission):  # a rerun is the staff's own
        return action is Action.READ and user.name in resource.members and not resource.rerun_of
    return user.name == resource.owner

"""Brings the users in line with a roster. An interrupted enrolment is simply made again."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rai_course.roster.reader import Roster
from rai_shared.errors import Misconfigured
from rai_shared.models.users import Membership, Role, User
from rai_shared.store import Store


class Change(NamedTuple):
    user: User
    facts: dict[str, Any]  # only those that differ, so that a key that is rotated meanwhile stays so


class Enrolment(NamedTuple):
    newcomers: dict[str, dict[str, Any]]  # by user name
    changes: list[Change]
    unchanged: int
    absent: list[User]  # students who are not in the roster
    disabled: list[User]  # though they are in it


def plan_enrolment(roster: Roster, course: str, users: Sequence[User], *, disable_absent: bool) -> Enrolment:
    known = {user.name.lower(): user for user in users}
    members = {name: facts for name, user in known.items() if "role" in (facts := facts_of(user, course))}
    spellings = {team.casefold(): team for facts in members.values() if (team := facts["team"])}
    newcomers, changes = {}, []
    for name, facts in roster.people.items():
        if team := facts.get("team"):  # another letter case must not part a team from its submissions
            facts = facts | {"team": spellings.get(team.casefold(), team)}
        if not (user := known.get(name)):
            newcomers[name] = facts
        else:
            now, wanted = facts_of(user, course), facts if name in members else {"role": "student"} | facts
            if different := {field: value for field, value in wanted.items() if value != now.get(field)}:
                changes.append(Change(user, different))
    others = [user for name, user in known.items() if name in members.keys() - roster.people.keys()]
    absent = [user for user in others if members[user.name.lower()]["role"] == "student" and not user.disabled]
    return Enrolment(
        newcomers,
        changes + [Change(user, {"disabled": True}) for user in absent if disable_absent],
        unchanged=len(roster.people) - len(newcomers) - len(changes),
        absent=absent,
        disabled=[user for name, user in known.items() if user.disabled and name in roster.people],
    )


async def enrol(store: Store, course: str, newcomers: Sequence[User], changes: Sequence[Change]) -> None:
    for user in newcomers:
        if not await store.users.add(user):
            raise Misconfigured(
                f"Someone else has just added {user.name}. Run this again, then rotate that user's keys."
            )
    for change in changes:
        await _apply(store, course, change)


async def _apply(store: Store, course: str, change: Change) -> None:
    await store.users.update(lambda stored: with_facts(stored, course, change.facts), name=change.user.name)


def facts_of(user: User, course: str) -> dict[str, Any]:
    membership = user.membership_in(course)
    return dict(user) | ({"team": membership.team, "role": membership.role.kind} if membership else {})


def with_facts(user: User, course: str, facts: dict[str, Any]) -> User:
    membership = user.membership_in(course) or Membership(course=course)
    role = {"staff": Role.INSTRUCTOR, "student": Role.STUDENT}.get(facts.get("role", ""), membership.role)
    user = user.with_membership(membership.but(role=role, team=facts.get("team", membership.team)))
    return user.but(**{field: value for field, value in facts.items() if field not in ("team", "role")})

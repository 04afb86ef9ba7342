"""Brings a course's members in line with a roster. An interrupted enrolment is simply made again."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from rai_course.actor import Actor
from rai_course.roster.reader import Roster
from rai_shared.errors import Refusal
from rai_shared.models.audit import Values
from rai_shared.models.users import Membership, Role, User

_OF_THE_ACCOUNT = "full_name", "email", "disabled"

Facts = Mapping[str, Any]  # fields of a Membership or a User


class Change(NamedTuple):
    user: str
    before: Values | None  # None for someone who joins the course
    after: Values | None  # None for someone who leaves it. Else only what differs, so that other changes stay

    @property
    def summary(self) -> str:
        if self.after is None:
            return f"dropped {self.user}"
        if self.before is None:
            given = (f", {field} {self.after[field]}" for field in ("team", "role") if self.after.get(field))
            return f"added {self.user}{''.join(given)}"
        differences = (
            f"{field} {self.before[field] or '(none)'} -> {value or '(none)'}" for field, value in self.after.items()
        )
        return f"changed {self.user}: {', '.join(differences)}"


class Enrolment(NamedTuple):
    changes: list[Change]
    new_accounts: dict[str, dict[str, Any]]  # by user name: the fields of its User
    unchanged: int
    absent: list[str]  # students who are not in the roster, and stay
    notes: list[str]

    @property
    def summary(self) -> str:
        added = sum(each.before is None for each in self.changes)
        dropped = sum(each.after is None for each in self.changes)
        counts = f"{added:,} added, {len(self.changes) - added - dropped:,} changed, {self.unchanged:,} unchanged"
        return f"{counts}, {dropped:,} dropped." if dropped else f"{counts}."


async def plan_enrolment(actor: Actor, roster: Roster, absent: Literal["keep", "drop", "disable"]) -> Enrolment:
    """`absent` is for students whom the roster lacks. One who is also in another course is dropped, not disabled."""
    course, known = actor.course.name, {user.name.lower(): user for user in await actor.store.users.find()}
    members = await actor.people()
    spellings = {each.team.casefold(): each.team for each in members if each.team}
    changes, new_accounts, notes = [], {}, list(roster.notes)
    for name, listed in roster.people.items():
        facts: dict[str, Any] = dict(listed)
        if team := facts.get("team"):  # another letter case must not part a team from its submissions
            facts["team"] = spellings.get(team.casefold(), team)
        if not (user := known.get(name)):
            membership = Membership.model_validate(facts | {"course": course})
            new_accounts[name] = _of_the_account(facts) | {"memberships": (membership,)}
            changes.append(Change(name, None, facts))
            continue
        if not _may_change_account(actor, user):
            facts.pop("full_name", None)
        if user.name == actor.name and facts.pop("role", Role.INSTRUCTOR) != Role.INSTRUCTOR:
            notes.append(f"{user.name} stays an instructor: nobody changes their own role.")
        if change := _change_of(actor, user, facts):
            changes.append(change)
    unchanged = len(roster.people) - len(changes)

    if disabled := [known[name].name for name in roster.people if name in known and known[name].disabled]:
        notes.append(f"In the roster but disabled: {_some_of(disabled)}. `raid user enable NAME` lets one in.")
    if strangers := [known[name].name for name in roster.people if name in known and _is_foreign(known[name], course)]:
        step = "They get into this one by its invitation, or by campus sign-in."
        notes.append(f"Another course's roster has made the accounts of {_some_of(strangers)}. {step}")
    students = (each.user for each in members if not (each.role.is_staff or each.user.disabled))
    missing = [user for user in students if user.name.lower() not in roster.people]
    if absent == "keep":
        staying = [user.name for user in missing]
        notes += [f"Not in the roster, and left as they are: {_some_of(staying)}."] * bool(staying)
        return Enrolment(changes, new_accounts, unchanged, staying, notes)
    for user in missing:
        disables = absent == "disable" and _may_change_account(actor, user)
        changes += filter(None, [_change_of(actor, user, {"disabled": True} if disables else None)])
    return Enrolment(changes, new_accounts, unchanged, [], notes)


async def enrol(actor: Actor, plan: Enrolment, accounts: Mapping[str, User]) -> None:
    """`accounts` are the plan's new ones, by name. The caller makes them, with keys or without."""
    for planned in plan.changes:
        if planned.user in accounts and await actor.store.users.add(accounts[planned.user]):
            done: Change | None = planned
        elif planned.user in accounts and actor.is_operator:  # who has written a profile with keys that would not work
            advice = "Run this again, then rotate that user's keys."
            raise Refusal(409, f"Someone else has just added {planned.user}. {advice}")
        else:
            done = await _apply(actor, planned)
        if done:
            summary = f"{done.summary[0].upper()}{done.summary[1:]}."
            await actor.record("roster", summary, user=done.user, before=done.before, after=done.after)


def _is_foreign(user: User, course: str) -> bool:
    return user.made_by != course and not user.has_joined(course)


def _some_of(names: list[str]) -> str:
    return ", ".join(names[:20]) + f" and {len(names) - 20:,} more" * (len(names) > 20)


async def _apply(actor: Actor, planned: Change) -> Change | None:
    """Returns the change that it was to the user as stored by then."""
    course, facts, tries = actor.course.name, planned.after, []

    def changed(user: User) -> User:
        tries.append(_change_of(actor, user, facts))
        if facts is None:
            return user.without_membership(course)
        if _may_change_account(actor, user):
            user = user.but(**_of_the_account(facts))
        membership = user.membership_in(course) or Membership(course=course)
        return user.with_membership(Membership.model_validate(dict(membership) | facts))

    return tries[-1] if await actor.store.users.update(changed, name=planned.user) else None


def _change_of(actor: Actor, user: User, facts: Facts | None) -> Change | None:
    """With no facts, the user leaves the course."""
    if not (membership := user.membership_in(actor.course.name)):
        return None if facts is None else Change(user.name, None, dict(facts))
    stored = membership.model_dump(mode="json", exclude={"course", "grants"})
    if facts is None:
        return Change(user.name, {field: stored[field] for field in ("role", "team", "section")}, None)
    if _may_change_account(actor, user):
        stored |= _of_the_account(dict(user))
    after = {field: value for field, value in facts.items() if value != stored.get(field, value)}
    return Change(user.name, {field: stored[field] for field in after}, after) if after else None


def _may_change_account(actor: Actor, user: User) -> bool:
    """No course's staff decide who someone is. The operator's roster does, for those who are in that course alone."""
    return actor.is_operator and [each.course for each in user.memberships] == [actor.course.name]


def _of_the_account(facts: Facts) -> dict[str, Any]:
    return {field: facts[field] for field in _OF_THE_ACCOUNT if field in facts}

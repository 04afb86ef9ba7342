"""Making a course: a new one, or a copy of one for another term."""

import re
import time
from functools import partial

from rai_course import audit
from rai_course.assignments.deadlines import days_later
from rai_course.courses.changes import facts_of
from rai_course.lookup import participants_of
from rai_shared.errors import Refusal
from rai_shared.models.assignments import Assignment
from rai_shared.models.courses import COURSE_NAME, COURSE_NAME_RULE, Course
from rai_shared.models.users import Membership, Role, User
from rai_shared.store import Store


async def check_new_name(store: Store, name: str) -> None:
    if not re.fullmatch(COURSE_NAME, name):
        raise Refusal(400, f"{name[:80]!r} cannot be a course's name. Use {COURSE_NAME_RULE}")
    if await store.courses.get(name=name):
        raise _taken(name)


async def create(store: Store, course: Course, actor: str, summary: str = "Made the course.") -> None:
    if not await store.courses.add(course := course.but(created_at=time.time())):
        raise _taken(course.name)
    await audit.record(store, course.name, actor, "course", summary, after=facts_of(course))


async def copy(store: Store, original: Course, name: str, title: str, days: int, actor: str) -> list[Assignment]:
    """With its instructors and assignments, and nothing of its students. One that broke off is simply made again."""
    await check_new_name(store, name)
    assignments = [_for_another_term(each, name, days) for each in await store.assignments.find(course=original.name)]
    for assignment in assignments:
        await store.assignments.put(assignment)
    for participant in await participants_of(store, original):
        if participant.role is Role.INSTRUCTOR:
            await store.users.update(partial(_carried_over, original.name, name), name=participant.name)
    course = original.but(name=name, title=title, archived=False, revision=0)
    await create(store, course, actor, f"Made the course as a copy of {original.name}.")
    return assignments


def as_instructor(course: str, user: User) -> User:
    membership = user.membership_in(course) or Membership(course=course)
    return user.with_membership(membership.but(role=Role.INSTRUCTOR))


def _carried_over(original: str, course: str, user: User) -> User:
    """Whom the original knows, the copy knows too."""
    if user.has_joined(original) and not user.has_joined(course):
        user = user.but(confirmed_in=(*user.confirmed_in, course))
    return as_instructor(course, user)


def _for_another_term(assignment: Assignment, course: str, days: int) -> Assignment:
    def moved(moment: float | None) -> float | None:
        return moment and days_later(moment, assignment.zone, days)

    return assignment.but(
        course=course,
        opens=moved(assignment.opens),
        deadline=moved(assignment.deadline),
        late=assignment.late and assignment.late.but(until=moved(assignment.late.until)),
        leaderboard_freezes=moved(assignment.leaderboard_freezes),
        grades_published=False,
        extensions=(),
        overrides=(),
        revision=0,
    )


def _taken(name: str) -> Refusal:
    return Refusal(409, f"The course {name} exists. Choose another name, or change it by `raid course set {name}`.")

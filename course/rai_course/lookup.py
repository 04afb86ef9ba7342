"""A course, its people, an assignment and how the class stands in it, by the names that someone has typed."""

import re
from collections.abc import Iterable, Sequence

from rai_course.results.disclosure import Disclosure
from rai_course.results.standings import Standings
from rai_shared.errors import Refusal
from rai_shared.models.assignments import NAME_PATTERN, Assignment, Submission
from rai_shared.models.courses import COURSE_NAME, Course, Participant
from rai_shared.store import Store


async def course_named(store: Store, name: str) -> Course:
    if re.fullmatch(COURSE_NAME, name.lower()) and (course := await store.courses.get(name=name.lower())):
        return course
    raise Refusal(404, f"There is no course {name[:64]!r}. `raid course list` shows those that there are.")


async def participants_of(store: Store, course: Course, team: str | None = None) -> list[Participant]:
    """By name: all of them, or one team's."""
    memberships = ((user, user.membership_in(course.name)) for user in await store.users.in_course(course.name, team))
    return [Participant(user, course, membership) for user, membership in memberships if membership]


async def find_assignment(store: Store, course: str, name: str) -> Assignment | None:
    is_a_name = re.fullmatch(NAME_PATTERN, name.lower())
    return await store.assignments.get(course=course, name=name.lower()) if is_a_name else None


async def assignment_named(store: Store, course: str, name: str) -> Assignment:
    if assignment := await find_assignment(store, course, name):
        return assignment
    raise await no_such_assignment(store, [course], name)


async def no_such_assignment(store: Store, courses: Iterable[str], name: str) -> Refusal:
    names = sorted({each.name for course in courses for each in await store.assignments.find(course=course)})
    others = f"There are: {', '.join(names)}." if names else "The staff have published none yet."
    return Refusal(404, f"There is no assignment {name[:64]!r}. {others}")


async def standings_of(store: Store, course: str, name: str) -> Standings:
    assignment = await assignment_named(store, course, name)
    return Standings(assignment, await store.submissions.find(course=course, assignment=assignment.name))


async def standings_for(store: Store, user: str, assignment: Assignment, disclosure: Disclosure) -> Standings:
    """Whole only as far as this person goes."""
    return Standings(assignment, map(disclosure.submission, await store.submissions.credited_to(user, assignment)))


async def standings_around(
    store: Store, some: Sequence[Submission], assignment: Assignment, disclosure: Disclosure
) -> Standings:
    """Whole only as far as the teams and the members of these submissions go."""
    entrants, members = {each.entrant for each in some}, {member for each in some for member in each.members}
    submissions = await store.submissions.concerning(assignment, entrants, members)
    return Standings(assignment, map(disclosure.submission, submissions))

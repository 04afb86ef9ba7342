"""A user's courses, and which of them is meant where none is named."""

from collections.abc import Sequence

from rai_shared.admission import settings_for
from rai_shared.errors import Refusal
from rai_shared.models.courses import Participant
from rai_shared.models.users import DEFAULT_COURSE, User
from rai_shared.settings import Settings
from rai_shared.store import Store


async def participations_of(store: Store, user: User) -> list[Participant]:
    """By the course's name."""
    found = [await participant_in(store, user, membership.course) for membership in user.memberships]
    return list(filter(None, found))


async def participant_in(store: Store, user: User, course_name: str) -> Participant | None:
    if (membership := user.membership_in(course_name)) and (course := await store.courses.get(name=course_name)):
        return Participant(user, course, membership)
    return None


def likeliest(fitting: Sequence[Participant]) -> list[Participant]:
    """`default` if it is among them, and else all. An archived course counts only where no other fits."""
    current = [each for each in fitting if not each.course.archived] or list(fitting)
    return [each for each in current if each.course.name == DEFAULT_COURSE] or current


def the_one_meant(fitting: Sequence[Participant], subject: str) -> Participant:
    """Of at least one. `subject` begins the sentence that refuses several, as "You are" does."""
    first, *others = candidates = likeliest(fitting)
    if others:
        names = ", ".join(each.course.name for each in candidates)
        raise Refusal(409, f"{subject} in several courses: {names}. Name one, as in `--course {first.course.name}`.")
    return first


async def settings_in_each_course(store: Store, user: User, settings: Settings) -> list[Settings]:
    """For what is a person's and no course's, as uploads and volumes are. The most generous of them applies."""
    return [settings_for(each, settings) for each in await participations_of(store, user)] or [settings]

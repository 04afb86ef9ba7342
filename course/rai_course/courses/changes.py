"""What instructors and the operator change of a course. Two at once lose neither's change."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import TypeAdapter, ValidationError

from rai_course.actor import Actor
from rai_shared.errors import Refusal
from rai_shared.models.audit import Values
from rai_shared.models.courses import Course
from rai_shared.models.users import Grants
from rai_shared.settings import Settings


async def revise(actor: Actor, summary: str, change: Callable[[Course], Course]) -> Course:
    """Only what has changed goes into the audit log."""
    tries = []

    def noted(stored: Course) -> Course:
        tries.append(facts_of(stored))
        return change(stored)

    course = await actor.store.courses.update(noted, name=actor.course.name) or actor.course
    before, after = tries[-1], facts_of(course)
    if changed := [name for name in before | after if before.get(name) != after.get(name)]:
        before, after = ({name: facts.get(name) for name in changed} for facts in (before, after))
        await actor.record("course", summary, before=before, after=after)
    return course


async def set_archived(actor: Actor, *, archived: bool) -> Course:
    summary = "Archived the course." if archived else "Opened the course again."
    return await revise(actor, summary, lambda stored: stored.but(archived=archived))


async def set_free_days(actor: Actor, days: int) -> Course:
    """What has been handed in keeps the free days that it was given."""
    return await revise(actor, "Changed the free late days.", lambda stored: stored.but(free_days=days))


async def set_limits(actor: Actor, asked: Mapping[str, object]) -> Course:
    """Those that are not named stay, and None takes one back."""
    wanted = {name: _limit(name, value) for name, value in asked.items()}
    limits, ceilings = Grants().but(**wanted), ceilings_of(actor.course, actor.settings)
    for name, limit in limits.given.items():
        if limit > ceilings.given.get(name, limit):
            cause = f"{name} cannot be {limits.as_text()[name]}: the course's ceiling is {ceilings.as_text()[name]}."
            flag = f"--{name.replace('_', '-')}" + ("" if limit is True else f" {limits.as_text()[name]}")
            raise Refusal(403, f"{cause} The operator can run `raid course set {actor.course.name} {flag}`.")
    summary = "Changed the course's limits."
    return await revise(actor, summary, lambda stored: stored.but(limits=stored.limits.but(**wanted)))


def ceilings_of(course: Course, settings: Settings) -> Grants:
    return Grants.model_validate(settings, from_attributes=True).but(**course.ceilings.given)


def facts_of(course: Course) -> Values:
    return {
        "title": course.title,
        "archived": course.archived,
        "free days": course.free_days,
        "share": course.share,
        "queues": ", ".join(course.queues),
        **course.limits.as_text(),
        **{f"ceiling of {name}": text for name, text in course.ceilings.as_text().items()},
    }


def _limit(name: str, value: object) -> object:
    """It is read as the setting of that name is."""
    if name not in Grants.model_fields:
        raise Refusal(400, f"There is no limit {name[:64]!r}. There are: {', '.join(Grants.model_fields)}.")
    setting = Settings.model_fields[name]
    kind: Any = Annotated[setting.annotation, setting]
    try:
        return None if value is None else TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise Refusal(400, f"{name}: {error.errors()[0]['msg'].removeprefix('Value error, ')[:300]}.") from None

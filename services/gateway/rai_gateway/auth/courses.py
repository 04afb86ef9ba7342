"""Which course a request is about, where its path does not say.

It may name one by the query's `course`. Else it means `default` if that fits, or the only one that does.
"""

from rai_course.lookup import find_assignment, no_such_assignment
from rai_gateway.api.route import Call
from rai_gateway.auth.policy import Action
from rai_shared.courses import participations_of, the_one_meant
from rai_shared.errors import Refusal
from rai_shared.models.assignments import Assignment
from rai_shared.models.courses import Participant
from rai_shared.store import Store


async def candidates_for(store: Store, call: Call) -> list[Participant]:
    """The caller in the course that is named, or else in each of theirs."""
    return [call.named] if call.named else await participations_of(store, call.user)


async def participant_for(store: Store, call: Call, action: Action = Action.READ) -> Participant:
    if not (candidates := await candidates_for(store, call)):
        raise Refusal(403, "You are in no course. Ask a course's staff to put you on their roster.")
    call.require(action, (participant := the_one_meant(candidates, "You are")).course)
    return participant


async def assignment_for(
    store: Store, call: Call, name: str, action: Action = Action.READ
) -> tuple[Participant, Assignment]:
    """A course fits if it has an assignment of that name."""
    candidates = await candidates_for(store, call)
    found = {
        each.course.name: one for each in candidates if (one := await find_assignment(store, each.course.name, name))
    }
    if not found:
        raise await no_such_assignment(store, (each.course.name for each in candidates), name)
    participant = the_one_meant([each for each in candidates if each.course.name in found], f"{name.lower()} is")
    call.require(action, participant.course)
    return participant, found[participant.course.name]

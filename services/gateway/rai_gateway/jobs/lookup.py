"""The job that a path names: by its id, by the start of that, or as `last`."""

import re

from rai_gateway.api.route import Call
from rai_gateway.auth.policy import Action, not_in_course
from rai_shared.courses import participant_in
from rai_shared.errors import Refusal
from rai_shared.models.courses import Participant
from rai_shared.models.jobs import Job
from rai_shared.store import Store


async def job_named(store: Store, call: Call, name: str) -> Job:
    """One that is hidden looks like one that is missing, so that nobody learns which ids exist."""
    if job := await _find(store, call.user.name, name):
        if call.may(Action.READ, job):
            return job
        submission = await store.submissions.get(id=job.id) if job.assignment else None
        if submission and call.may(Action.READ, submission):
            return job
    raise _missing(name)


async def submitter_of(store: Store, call: Call, earlier: Job) -> Participant:
    """A job that is made from an earlier one belongs to the same course."""
    if not (submitter := await participant_in(store, call.user, earlier.course)):
        raise not_in_course(call.user, earlier.course)
    call.require(Action.SUBMIT, submitter.course)
    return submitter


async def own_job_named(store: Store, owner: str, name: str) -> Job:
    if (job := await _find(store, owner, name)) and job.owner == owner:
        return job
    raise _missing(name)


def _missing(name: str) -> Refusal:
    if name == "last":
        return Refusal(404, "You have no jobs yet. Run one with `rai -p FOLDER`.")
    return Refusal(404, f"You have no job {name[:64]!r}. `rai history` lists yours.")


async def _find(store: Store, owner: str, name: str) -> Job | None:
    if not re.fullmatch("[a-z0-9]{1,64}", name):
        return None
    if name == "last":
        return next(iter(await store.jobs.history(owner, 1)), None)
    if job := await store.jobs.get(name):
        return job
    if len(ids := await store.jobs.ids_starting_with(name, owner, limit=2)) > 1:
        raise Refusal(409, f"Several of your jobs begin with {name!r}, such as {ids[0]} and {ids[1]}. Type more.")
    return await store.jobs.get(ids[0]) if ids else None

"""Submissions and their grades, as far as the caller may see them."""

import re
import time

from rai_course.results.disclosure import Disclosure
from rai_gateway.api.route import Call
from rai_gateway.auth.policy import Action
from rai_shared.errors import Refusal
from rai_shared.models.assignments import Assignment, Submission
from rai_shared.models.courses import Course
from rai_shared.store import Store


def disclosure_for(call: Call, assignment: Assignment, within: Course | Submission) -> Disclosure:
    if call.may(Action.SUPERVISE, within):
        return Disclosure.to_staff()
    return Disclosure.to_students(assignment, time.time())


async def submission_named(store: Store, call: Call, job_id: str) -> Submission:
    found = await store.submissions.get(id=job_id) if re.fullmatch("[a-z0-9]{1,64}", job_id) else None
    if not (found and call.may(Action.READ, found)):
        raise no_such_submission(job_id)
    return found


def no_such_submission(job_id: str) -> Refusal:
    return Refusal(404, f"You have no submission {job_id[:64]!r}. `rai submitted` lists yours.")

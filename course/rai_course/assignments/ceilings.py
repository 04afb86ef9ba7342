"""What a course's staff publish stays under the ceilings that the operator has given the course. No I/O."""

import functools
from collections.abc import Iterator

from rai_shared.admission import Options, terms_for
from rai_shared.errors import Refusal
from rai_shared.models.course import Assignment
from rai_shared.models.courses import Course, Participant
from rai_shared.settings import Settings
from rai_shared.spec import SPEC_NAME, Spec, read_spec

_read_spec = functools.lru_cache(64)(read_spec)  # it is checked again for each submission


def held_to_ceilings(assignment: Assignment, course: Course, settings: Settings) -> Assignment:
    check_ceilings(assignment, course, settings)
    return assignment.but(under_ceilings=True)


def check_ceilings(assignment: Assignment, course: Course, settings: Settings) -> None:
    for spec in _specs_of(assignment):
        for objection in terms_for(spec, Options(), Participant.staff_of(course), settings).objections:
            if objection.status == 403:
                raise Refusal(403, f"{assignment.name} is beyond what its course is allowed. {objection}")


def _specs_of(assignment: Assignment) -> Iterator[Spec]:
    if assignment.spec:
        yield _read_spec(SPEC_NAME, assignment.spec.encode())
    if assignment.grading and assignment.grading.image:
        yield Spec(image=assignment.grading.image)

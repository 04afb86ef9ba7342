"""What a course's staff publish stays under the ceilings that the operator has given the course. No I/O."""

import functools
from collections.abc import Iterator

from rai_shared.admission import Options, settings_for, terms_for
from rai_shared.errors import Refusal
from rai_shared.models.assignments import Assignment
from rai_shared.models.courses import Course, Participant
from rai_shared.settings import Settings
from rai_shared.spec import SPEC_NAME, Spec, read_spec
from rai_shared.units import duration_text

_read_spec = functools.lru_cache(64)(read_spec)  # it is checked again for each submission


def held_to_ceilings(assignment: Assignment, course: Course, settings: Settings) -> Assignment:
    check_ceilings(assignment, course, settings)
    return assignment.but(under_ceilings=True)


def check_ceilings(assignment: Assignment, course: Course, settings: Settings) -> None:
    staff = Participant.staff_of(course)
    _check_time_of_tests(assignment, allowed := settings_for(staff, settings))
    if assignment.has_setup_script and not allowed.build:
        cause = f"The setup.sh of {assignment.name} needs the grant to build images."
        raise Refusal(403, f"{cause} Have the operator run `{staff.grant_command} --build`.")
    for spec in _specs_of(assignment):
        for objection in terms_for(spec, Options(), staff, settings).objections:
            if objection.status == 403:
                raise Refusal(403, f"{assignment.name} is beyond what its course is allowed. {objection}")


def _check_time_of_tests(assignment: Assignment, allowed: Settings) -> None:
    times, contest = {test.name: test.time for test in assignment.tests}, assignment.contest
    timed = contest.runs * times[contest.test] if contest else 0
    for what, seconds, most in (
        ("tests", sum(times.values()), allowed.max_time),
        ("timed runs", timed, min(allowed.max_time, allowed.max_exclusive_time)),
    ):
        if seconds > most:
            cause = f"The {what} of {assignment.name} may take {duration_text(seconds)} together"
            raise Refusal(403, f"{cause}, and its course is allowed {duration_text(most)}. Lower their `time`.")


def _specs_of(assignment: Assignment) -> Iterator[Spec]:
    if assignment.spec:
        yield _read_spec(SPEC_NAME, assignment.spec.encode())
    if assignment.grading and assignment.grading.image:
        yield Spec(image=assignment.grading.image)

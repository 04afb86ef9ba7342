"""What a grader's job needs beyond its spec, to be a Gradescope autograder or to write results.json. No I/O."""

from rai_shared.models.autograders import RESULTS_FILE, RESULTS_FOLDER, RUN_COMMAND, SETUP_COMMAND, AutograderRun
from rai_shared.models.jobs import Step, Work
from rai_shared.spec import Spec
from rai_shared.units import MINUTE

_USUAL_TIME = 10 * MINUTE  # as on Gradescope
# It first clears whatever the student's own job has left there.
_LINK_RESULTS = (
    f"rm -rf {RESULTS_FOLDER} /autograder/results && mkdir -p {RESULTS_FOLDER} /autograder"
    f" && ln -s /build/{RESULTS_FOLDER} /autograder/results || exit"
)


def autograders_spec(staffs_spec: Spec, image: str | None, *, has_setup: bool) -> Spec:
    setup = (Step(text=SETUP_COMMAND),) if has_setup else None
    return staffs_spec.but(image=image, setup=setup, build=(Step(text=RUN_COMMAND),))


def as_autograder(work: Work, asked_time: float | None, longest_time: float) -> Work:
    """Its setup may take `longest_time`, since one that installs an environment outlasts any grading."""
    return work.within(asked_time or min(_USUAL_TIME, work.limits.time)).but(
        grades=True,
        autograder=AutograderRun(),
        outputs=(RESULTS_FILE,),
        setup=work.setup and work.setup.but(time=longest_time),
    )


def taking_results(work: Work) -> Work:
    """Of a `grade.run`. Any executor can do it, and its commands keep their numbers."""
    first, *others = work.steps
    return work.but(steps=(first.but(text=f"{_LINK_RESULTS}; {first.text}"), *others), outputs=(RESULTS_FILE,))

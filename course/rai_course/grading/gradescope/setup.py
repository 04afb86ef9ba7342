"""The job that runs an autograder's setup.sh when it is published, so that staff learn of a fault before students do.

It only makes the image. A grader that finds none, as after it has expired, runs the same setup itself.
"""

from rai_course.grading.graders import autograders_terms
from rai_shared.job_factory import job_id_from, new_job
from rai_shared.models.assignments import Assignment
from rai_shared.models.jobs import Job, Needs, State
from rai_shared.models.users import STAFF
from rai_shared.settings import Settings
from rai_shared.store import Store


async def start_setup(store: Store, settings: Settings, assignment: Assignment) -> Job | None:
    """Unless it has none, or that has succeeded. One that is on its way is returned too."""
    if not ((grading := assignment.grading) and grading.source and assignment.has_setup_script):
        return None
    tries = await _tries_at(store, assignment)
    if tries and tries[-1].state is State.SUCCEEDED:
        return None
    if tries and not tries[-1].state.is_final:
        return tries[-1]
    work, needs = await autograders_terms(store, settings, assignment, grading)
    job = new_job(
        _job_id(assignment, len(tries)),
        STAFF,
        grading.source,
        work.but(steps=()),
        Needs(architecture=needs.architecture, queue=needs.queue),
        course=assignment.course,
        assignment=assignment.name,
        staff_source=grading.source,
    )
    await store.jobs.add(job)
    return job


async def latest_setup(store: Store, assignment: Assignment) -> Job | None:
    tries = await _tries_at(store, assignment) if assignment.has_setup_script else []
    return tries[-1] if tries else None


def setup_facts(job: Job | None) -> dict[str, str]:
    if not job:
        return {}
    if not job.outcome:
        return {"setup": f"{job.state}, as job {job.id}"}
    return {"setup": "done" if job.state is State.SUCCEEDED else f"{setup_failure(job)}; see job {job.id}"}


def setup_failure(job: Job) -> str | None:
    if not job.outcome or job.state is State.SUCCEEDED:
        return None
    return job.outcome.reason.removeprefix("in its setup, ")


async def _tries_at(store: Store, assignment: Assignment) -> list[Job]:
    tries: list[Job] = []
    while job := await store.jobs.get(_job_id(assignment, len(tries))):
        tries.append(job)
    return tries


def _job_id(assignment: Assignment, earlier_tries: int) -> str:
    assert assignment.grading
    rules = assignment.grading.model_dump_json(include={"image", "source"})
    return job_id_from(STAFF, f"setup {assignment.course} {assignment.name} {rules} {earlier_tries}")

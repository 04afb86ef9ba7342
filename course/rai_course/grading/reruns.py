"""Further runs of submissions: those that the staff ask for, and another try where a job or its grading failed."""

import itertools
from collections.abc import Sequence

from rai_course.results.standings import Standings
from rai_shared.admission import fleet_objection
from rai_shared.errors import Refusal
from rai_shared.job_factory import job_id_from, new_job, noting_publication
from rai_shared.models.assignments import Assignment, Submission
from rai_shared.models.features import features_for
from rai_shared.models.jobs import Job, State
from rai_shared.models.users import STAFF
from rai_shared.settings import Settings
from rai_shared.store import Store


async def retry_failures(store: Store, standings: Standings) -> set[str]:
    """Returns the ids of the runs that now wait for a grade. A write that loses a race was made needless by it."""
    retried = set()
    for result in standings.results:
        if result.needs_another_run and (job := await store.jobs.get(result.submission.id)):
            retried.add(await _run_again(store, job, result.submission, standings.assignment))
        for run in result.runs:
            if _failed_to_be_graded(run) and await store.submissions.replace(run.but(regrade=True)):
                retried.add(run.id)
    return retried


async def rerun_alone(
    store: Store,
    settings: Settings,
    assignment: Assignment,
    chosen: Sequence[Submission],
    times: int,
    key: str | None = None,
) -> tuple[set[str], dict[str, Refusal]]:
    """Each run has a machine to itself. Returns their ids, and by entrant why no machine could take some."""
    snapshot, by_id = await store.deployment.snapshot(), {each.id: each for each in chosen}
    runnable, objections = [], {}
    for job in await store.jobs.get_many(by_id):
        needs = job.needs.but(exclusive=True, features=features_for(await noting_publication(job.work, store)))
        if objection := fleet_objection(needs, snapshot, settings):
            objections[by_id[job.id].entrant] = objection
        else:
            runnable.append(job.but(needs=needs))
    queued = set()
    for turn, job in itertools.product(range(times), runnable):  # in rounds, so that a slow hour is nobody's alone
        queued.add(await _run_again(store, job, by_id[job.id], assignment, key and f"rerun {job.id} {turn} {key}"))
    return queued, objections


async def _run_again(
    store: Store, job: Job, submission: Submission, assignment: Assignment, key: str | None = None
) -> str:
    work, needs = job.work, job.needs
    if assignment.spec and work.image_is_own:  # as format 1 may have stored it; the staff's name means the shared one
        work, needs = work.but(image_is_own=False), needs.but(host=None)
    work = work.but(terminal=False, build=work.build and work.build.but(push_as=None))
    work = await noting_publication(work, store)
    again = new_job(
        job_id_from(STAFF, key), STAFF, job.source, work, needs, course=job.course, assignment=job.assignment
    )
    await store.jobs.add(again)
    fresh = {"grade": None, "regrade": False, "failed_regrade": None, "revision": 0}
    await store.submissions.add(
        submission.but(id=again.id, rerun_of=submission.id, submitted_at=again.submitted_at, **fresh)
    )
    return again.id


def _failed_to_be_graded(run: Submission) -> bool:
    if run.is_pending or not (grade := run.latest_grade) or grade.state == State.ERROR:
        return False
    return bool(grade.failure or (grade.note and grade.grader))  # grades of format 1 name no failure

"""The jobs that run the staff's grader on what a submission's job has left."""

import asyncio
from collections.abc import Awaitable, Callable

from rai_course.lookup import course_named
from rai_shared.admission import Options, terms_for, with_staffs_setup
from rai_shared.bus import Bus
from rai_shared.job_factory import job_id_from, new_job, noting_publication
from rai_shared.models.course import Assignment, Grading, Submission
from rai_shared.models.courses import Participant
from rai_shared.models.jobs import Job, State, Step
from rai_shared.models.messages import JobChanged
from rai_shared.models.sources import Source
from rai_shared.models.users import STAFF
from rai_shared.settings import Settings
from rai_shared.spec import SPEC_NAME, Spec, read_spec
from rai_shared.store import Store

SUBMISSION, SUBMITTED_BY = "RAI_SUBMISSION", "RAI_SUBMITTED_BY"  # variables of a grader
_TRIES = 3  # graders in a row that end by our fault, before the staff are left to ask for more


class Graders:
    def __init__(
        self, settings: Settings, store: Store, bus: Bus, source_from_zip_of: Callable[[Job, str], Awaitable[Source]]
    ) -> None:
        self._settings, self._store, self._bus, self._source_from_zip_of = settings, store, bus, source_from_zip_of

    async def grader_of(self, submission: Submission, job: Job, assignment: Assignment, grading: Grading) -> Job:
        """The latest under these rules, or a new one if there is none or another try is due."""
        tries, latest = 0, None
        while found := await self._store.jobs.get(_grader_id(job, grading, tries)):
            tries, latest = tries + 1, found
        if latest and not _is_due_again(latest, tries, submission):
            return latest
        return await self._submit(_grader_id(job, grading, tries), submission, job, assignment, grading)

    async def _submit(
        self, grader_id: str, submission: Submission, job: Job, assignment: Assignment, grading: Grading
    ) -> Job:
        source = await self._source_from_zip_of(job, STAFF)
        staff = Participant.staff_of(await course_named(self._store, assignment.course))
        work, needs, _ = terms_for(await _graders_spec(assignment, grading), Options(), staff, self._settings)
        work = await noting_publication(with_staffs_setup(work), self._store)
        facts = {SUBMISSION: job.id, "RAI_SUBMISSION_STATE": job.state, SUBMITTED_BY: submission.owner}
        grader = new_job(
            grader_id,
            STAFF,
            source.id,
            work.but(grades=True, outputs=(), environment=(*work.environment, *facts.items())),
            needs.but(exclusive=needs.exclusive or bool(submission.rerun_of and job.needs.exclusive)),
            course=assignment.course,
            team=f"grading {submission.entrant}",  # a share for each, or on a busy night all would wait behind one
            assignment=assignment.name,
            staff_source=grading.source,
        )
        await self._store.jobs.add(grader)
        await self._bus.tell_scheduler(JobChanged(job=grader.id))
        return grader


def _grader_id(job: Job, grading: Grading, earlier_tries: int) -> str:
    """Stored graders are found by it, so a new field of Grading must not change it."""
    rules = grading.model_dump_json(include={"run", "image", "source", "digest"})
    return job_id_from(STAFF, f"{job.id} {rules}" + f" {earlier_tries}" * bool(earlier_tries))


def _is_due_again(grader: Job, tries: int, submission: Submission) -> bool:
    if grader.state is State.ERROR and tries % _TRIES:
        return True
    grade = submission.latest_grade  # which it has only if the staff have asked for a regrade
    return bool(grade and grade.grader == grader.id and (grader.state is not State.SUCCEEDED or grade.failure))


async def _graders_spec(assignment: Assignment, grading: Grading) -> Spec:
    """Nothing in it comes from the student, who could otherwise choose the image that judges them."""
    spec = await asyncio.to_thread(read_spec, SPEC_NAME, assignment.spec.encode()) if assignment.spec else Spec()
    alone = {"nodes": None, "launch": None, "builds_image": False, "keep_going": False, "network": False}
    steps = tuple(Step(text=text) for text in grading.run)
    if grading.image:
        spec = spec.but(image=grading.image, setup=None)
    return spec.but(build=steps, incremental=None, secrets=None, **alone)

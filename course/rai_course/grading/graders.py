"""The jobs that run the staff's grader, or their tests, on what a submission's job has left."""

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from rai_course.grading.gradescope.metadata import assignment_as_told, metadata_of
from rai_course.grading.gradescope.work import as_autograder, autograders_spec, taking_results
from rai_course.grading.suites import tests_of
from rai_course.lookup import course_named
from rai_shared.admission import Options, fleet_objection, settings_for, terms_for, with_staffs_setup
from rai_shared.bus import Bus
from rai_shared.errors import Refusal
from rai_shared.job_factory import job_id_from, new_job, noting_publication
from rai_shared.models.assignments import Assignment, Grading, Submission
from rai_shared.models.autograders import AutograderRun
from rai_shared.models.blob_keys import build_key
from rai_shared.models.courses import Participant
from rai_shared.models.features import Feature, features_for
from rai_shared.models.fleet import FleetSnapshot
from rai_shared.models.jobs import Base, Job, Needs, State, Step, Work
from rai_shared.models.messages import JobChanged
from rai_shared.models.sources import Source
from rai_shared.models.suites import Suite
from rai_shared.models.users import STAFF
from rai_shared.settings import Settings
from rai_shared.spec import SPEC_NAME, Spec, read_spec
from rai_shared.store import Store
from rai_shared.units import DAY

SUBMISSION, SUBMITTED_BY = "RAI_SUBMISSION", "RAI_SUBMITTED_BY"  # variables of a grader
_TRIES = 3  # graders in a row that end by our fault, before the staff are left to ask for more
_read_spec = functools.lru_cache(64)(read_spec)


class _Draft(NamedTuple):
    work: Work
    needs: Needs
    source: str
    staff_source: str | None


class Graders:
    """Each method returns the latest job under these rules, or a new one if there is none or another try is due."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        bus: Bus,
        source_from_zip_of: Callable[[Job, str], Awaitable[Source]],
        fleet: Callable[[], Awaitable[FleetSnapshot]],
    ) -> None:
        self._settings, self._store, self._bus = settings, store, bus
        self._source_from_zip_of, self._fleet = source_from_zip_of, fleet

    async def grader_of(self, submission: Submission, job: Job, assignment: Assignment, grading: Grading) -> Job:
        async def draft() -> _Draft:
            spec = (await _staffs_spec(assignment)).but(build=tuple(Step(text=text) for text in grading.run))
            if grading.image:
                spec = spec.but(image=grading.image, setup=None)
            work, needs = await _terms(self._store, self._settings, assignment, spec)
            needs = _as_alone_as(job, submission, needs)
            work = work.but(grades=True, outputs=())
            work = work if assignment.scoring else taking_results(work)
            if _all_take_zips(await self._fleet()):
                return _Draft(work.but(base=Base(job=job.id)), needs, job.source, grading.source)
            unpacked = await self._source_from_zip_of(job, STAFF)
            return _Draft(work, needs, unpacked.id, grading.source)

        # Stored graders are found by these, so a new field of Grading must not change them.
        rules = grading.model_dump_json(include={"run", "image", "source", "digest"})
        return await self._latest_or_new(submission, job, rules, draft)

    async def autograder_of(self, submission: Submission, job: Job, assignment: Assignment, grading: Grading) -> Job:
        async def draft() -> _Draft:
            work, needs = await autograders_terms(self._store, self._settings, assignment, grading)
            run = AutograderRun(metadata=await metadata_of(self._store, submission, assignment))
            return _Draft(work.but(autograder=run), _as_alone_as(job, submission, needs), job.source, grading.source)

        # It may take points off by the dates that it is told, so a regrade after an extension runs it again.
        rules = f"{grading.image} {grading.digest} {assignment.spec} {assignment_as_told(assignment, submission)}"
        return await self._latest_or_new(submission, job, rules, draft)

    async def runner_of(self, submission: Submission, job: Job, assignment: Assignment, suite: Suite) -> Job:
        async def draft() -> _Draft:
            work, needs = await _suites_terms(self._store, self._settings, assignment, suite, job.id)
            # It reads no source. It names the student's, since removing a student erases those of their graders.
            return _Draft(work, needs, job.source, files.source if files else None)

        files = assignment.test_files
        rules = f"{suite.model_dump_json(exclude_defaults=True)} {files and files.digest} {assignment.spec}"
        return await self._latest_or_new(submission, job, rules, draft)

    async def _latest_or_new(
        self, submission: Submission, job: Job, rules: str, draft: Callable[[], Awaitable[_Draft]]
    ) -> Job:
        tries, latest = 0, None
        while found := await self._store.jobs.get(_grader_id(job, rules, tries)):
            tries, latest = tries + 1, found
        if latest and not _is_due_again(latest, tries, submission):
            return latest
        return await self._submit(_grader_id(job, rules, tries), submission, job, await draft())

    async def _submit(self, grader_id: str, submission: Submission, job: Job, draft: _Draft) -> Job:
        facts = {SUBMISSION: job.id, "RAI_SUBMISSION_STATE": job.state, SUBMITTED_BY: submission.owner}
        grader = new_job(
            grader_id,
            STAFF,
            draft.source,
            draft.work.but(environment=(*draft.work.environment, *facts.items())),
            draft.needs,
            course=submission.course,
            team=f"grading {submission.entrant}",  # a share for each, or on a busy night all would wait behind one
            assignment=submission.assignment,
            staff_source=draft.staff_source,
        )
        if grader.work.base and not job.assignment:  # a solution's, which is a plain job with a zip of a short life
            await self._store.expiry.keep([build_key(job.id, job.attempt)], time.time() + self._settings.max_wait + DAY)
        await self._store.jobs.add(grader)
        await self._bus.tell_scheduler(JobChanged(job=grader.id))
        return grader


async def require_able_executor(store: Store, settings: Settings, assignment: Assignment) -> None:
    """Hardware may be on its way, and each submission is checked for that. A missing feature only its grader meets."""
    if assignment.tests:
        work, needs = await _suites_terms(store, settings, assignment, tests_of(assignment), built_by="")
    elif assignment.grading and assignment.autograder:
        work, needs = await autograders_terms(store, settings, assignment, assignment.grading)
    else:
        return
    snapshot = await store.deployment.snapshot()
    objection = fleet_objection(needs.but(features=features_for(work)), snapshot, settings)
    if objection and not fleet_objection(needs.but(features=()), snapshot, settings):
        raise Refusal(422, f"No executor could grade {assignment.name}. {objection}")


async def autograders_terms(
    store: Store, settings: Settings, assignment: Assignment, grading: Grading
) -> tuple[Work, Needs]:
    spec = autograders_spec(await _staffs_spec(assignment), grading.image, has_setup=assignment.has_setup_script)
    work, needs = await _terms(store, settings, assignment, spec)
    allowed = settings_for(Participant.staff_of(await course_named(store, assignment.course)), settings)
    return as_autograder(work, spec.time, allowed.max_time), needs


def _all_take_zips(fleet: FleetSnapshot) -> bool:
    """An executor of an earlier release needs the zip unpacked. Even one that is away counts, as it may return."""
    return bool(fleet.executors) and all(Feature.GRADED_ZIP in row.machine.features for row in fleet.executors)


def _as_alone_as(job: Job, submission: Submission, needs: Needs) -> Needs:
    """The grader of a rerun has a machine to itself too."""
    return needs.but(exclusive=needs.exclusive or bool(submission.rerun_of and job.needs.exclusive))


def _grader_id(job: Job, rules: str, earlier_tries: int) -> str:
    return job_id_from(STAFF, f"{job.id} {rules}" + f" {earlier_tries}" * bool(earlier_tries))


def _is_due_again(grader: Job, tries: int, submission: Submission) -> bool:
    if grader.state is State.ERROR and tries % _TRIES:
        return True
    grade = submission.latest_grade  # which it has only if the staff have asked for a regrade
    return bool(grade and grade.grader == grader.id and (grader.state is not State.SUCCEEDED or grade.failure))


async def _staffs_spec(assignment: Assignment) -> Spec:
    """Nothing in it comes from the student, who could otherwise choose the image that judges them."""
    spec = await asyncio.to_thread(_read_spec, SPEC_NAME, assignment.spec.encode()) if assignment.spec else Spec()
    alone = {"nodes": None, "launch": None, "builds_image": False, "keep_going": False, "network": False}
    return spec.but(build=(), incremental=None, secrets=None, **alone)


async def _terms(store: Store, settings: Settings, assignment: Assignment, spec: Spec) -> tuple[Work, Needs]:
    staff = Participant.staff_of(await course_named(store, assignment.course))
    work, needs, _ = terms_for(spec, Options(), staff, settings)
    return await noting_publication(with_staffs_setup(work), store), needs


async def _suites_terms(
    store: Store, settings: Settings, assignment: Assignment, suite: Suite, built_by: str
) -> tuple[Work, Needs]:
    spec = (await _staffs_spec(assignment)).but(time=suite.most_seconds, grace=None, strict=None)
    work, needs = await _terms(store, settings, assignment, spec.but(exclusive=spec.exclusive or bool(suite.contest)))
    return work.but(suite=suite, base=Base(job=built_by, is_resumed=True)), needs

"""Gives each submission its mark once its job, and its grader if it has one, has ended.

Every gateway does this. They arrive at the same marks, and at the same id for a grader's job.
"""

import asyncio
import time
from typing import NoReturn

import structlog

from rai_gateway.admission import Options, terms_for
from rai_gateway.archive import Archive
from rai_gateway.course.scoring import NoScore, Scorer
from rai_gateway.following import Follower
from rai_gateway.intake import job_id_from, read
from rai_shared.bus import Bus
from rai_shared.course import Assignment, Grading, Mark, Scoring, Submission
from rai_shared.errors import Refusal, Unavailable
from rai_shared.jobs import Job, State, Step
from rai_shared.loops import every
from rai_shared.messages import JobChanged
from rai_shared.retention import life_of_log
from rai_shared.settings import Settings
from rai_shared.spec import SPEC_NAME, Spec
from rai_shared.store import Store
from rai_shared.users import STAFF, User

log = structlog.get_logger()

_STAFF = User(name=STAFF, access_key="", secret_hash="")


class Marker:
    def __init__(self, settings: Settings, store: Store, bus: Bus, archive: Archive, follower: Follower) -> None:
        self._settings, self._store, self._bus, self._archive, self._follower = settings, store, bus, archive, follower
        self._graders: dict[str, str] = {}  # by submission: the job that it waits for

    async def run(self) -> NoReturn:
        await every(0.5, self._mark_what_has_ended)

    async def _mark_what_has_ended(self) -> None:
        unmarked = await self._store.unmarked_submissions()
        self._graders = {job_id: self._graders[job_id] for job_id in unmarked if job_id in self._graders}
        live = await self._store.live_revisions() if unmarked else {}
        for job_id in unmarked:
            if self._graders.get(job_id, job_id) not in live:
                with structlog.contextvars.bound_contextvars(job=job_id):
                    await self._mark(job_id)

    async def _mark(self, job_id: str) -> None:
        submission, job = await self._store.submission(job_id), await self._store.job(job_id)
        if not (submission and job and job.state.is_final):
            return
        if not (assignment := await self._store.assignment(submission.assignment)):
            return
        if mark := await self._mark_for(submission, job, assignment):
            await self._store.mark_submission(job_id, mark)
            log.info("submission marked", assignment=assignment.name, has_score=mark.score is not None)
            if not assignment.marks_like(await self._store.assignment(assignment.name) or assignment):
                await self._store.mark_submission(job_id, None)  # the staff changed the rules meanwhile

    async def _mark_for(self, submission: Submission, job: Job, assignment: Assignment) -> Mark | None:
        """None while its grader runs."""
        mark, scored = Mark(state=job.state), job
        try:
            if job.state is State.CANCELLED:
                raise NoScore("it was cancelled, and does not count")
            if assignment.grade and job.outcome and job.outcome.build_size:
                scored = await self._grader_of(submission, job, assignment, assignment.grade)
                mark = mark.but(grader=scored.id)
                if not scored.state.is_final:
                    self._graders[job.id] = scored.id
                    return None
            elif assignment.grade:
                raise NoScore("the job left nothing to grade")
            if scored.state is not State.SUCCEEDED:
                raise NoScore(f"the {'job' if scored is job else 'grader'} did not succeed")
            return mark.but(score=assignment.score and await self._score(scored, assignment.score))
        except NoScore as why:
            return mark.but(note=str(why))
        except Unavailable:
            raise
        except Exception:
            log.exception("marking failed")  # one submission's trouble must not reach the others
            return mark.but(note="the service failed to mark it; tell the staff")

    async def _score(self, job: Job, scoring: Scoring) -> float:
        if time.time() > (job.ended_at or 0) + life_of_log(job, self._settings):
            raise NoScore("its output is no longer kept")
        scorer = Scorer(scoring)
        try:
            async for chunks in self._follower.chunks(job):
                await asyncio.to_thread(scorer.feed, chunks)
        except Refusal as refusal:
            raise _passed_on(refusal) from None
        return await asyncio.to_thread(scorer.score)

    async def _grader_of(self, submission: Submission, job: Job, assignment: Assignment, grade: Grading) -> Job:
        grader_id = job_id_from(STAFF, f"{job.id} {grade.model_dump_json()}")
        if grader := await self._store.job(grader_id):
            return grader
        try:
            source = await self._archive.source_from_zip_of(job, STAFF)
        except Refusal as refusal:
            raise _passed_on(refusal) from None
        work, needs, _ = terms_for(await _graders_spec(assignment, grade), Options(), _STAFF, self._settings)
        facts = {"RAI_SUBMISSION": job.id, "RAI_SUBMISSION_STATE": job.state, "RAI_SUBMITTED_BY": submission.owner}
        grader = Job(
            id=grader_id,
            owner=STAFF,
            team=f"grading {submission.entrant}",  # a share for each, or on a busy night all would wait behind one
            assignment=assignment.name,
            source=source.id,
            staff_source=grade.source,
            work=work.but(grades=True, outputs=(), environment=tuple(facts.items())),
            needs=needs.but(exclusive=needs.exclusive or bool(submission.rerun_of)),
            submitted_at=time.time(),
        )
        await self._store.add_job(grader)
        await self._bus.tell_scheduler(JobChanged(job=grader.id))
        return grader


async def _graders_spec(assignment: Assignment, grade: Grading) -> Spec:
    """Nothing in it comes from the student, who could otherwise choose the image that judges them."""
    spec = await read(SPEC_NAME, assignment.spec.encode()) if assignment.spec else Spec()
    alone = {"nodes": None, "launch": None, "builds_image": False, "keep_going": False, "network": False}
    return spec.but(image=grade.image or spec.image, build=tuple(Step(text=text) for text in grade.run), **alone)


def _passed_on(refusal: Refusal) -> Exception:
    """Of the archiver's."""
    if refusal.status >= 500 or refusal.status == 408:
        return Unavailable(str(refusal))
    return NoScore(f"its results could not be read: {str(refusal).partition('. ')[0].lower()}")

"""Erasing a person's records, and their name from the records that stay."""

from collections.abc import Callable, Iterable
from functools import partial

from rai_admin.erasure.belongings import Belongings
from rai_course.grading.graders import SUBMITTED_BY
from rai_course.results.tallies import forget_tallies
from rai_shared.models.assignments import Assignment, Submission, entrant_named
from rai_shared.models.jobs import Job, Labels
from rai_shared.models.users import REMOVED, STAFF
from rai_shared.models.volumes import Volume
from rai_shared.store import Store
from rai_shared.volumes import erase_volumes_of

_DELETED_AT_ONCE = 1000  # so that no service waits long for the store


async def erase(store: Store, found: Belongings) -> None:
    name = found.user.name
    await _erase_from_volumes(store, found)
    for collection in store.credentials, store.groups, store.job_metrics, store.secrets, store.sources:
        await collection.delete(owner=name)
    await store.stamps.delete(owner=name)
    for source in await store.sources.find(owner=STAFF):  # a grader's may be a copy of the submission's zip
        if source.id in found.sources:
            await store.sources.delete(id=source.id)
    jobs = list(found.jobs)
    for start in range(0, len(jobs), _DELETED_AT_ONCE):
        await store.jobs.delete(jobs[start : start + _DELETED_AT_ONCE])
    for submission in found.submissions:
        await store.reports.delete(submission=submission.id)
        await store.submissions.delete(id=submission.id)
    await _leave_to_the_team(store, found)
    await forget_tallies(store)
    await _erase_from_staffs_records(store, name)


async def _erase_from_volumes(store: Store, found: Belongings) -> None:
    def unsigned(volume: Volume) -> Volume:
        return volume.but(current=volume.current.but(saved_by=REMOVED)) if volume.current.saved_by == name else volume

    def unmounted(job: Job) -> Job:
        """Or one that still waits would mount the volume of a later user of that name."""
        mounts = (each.but(owner=REMOVED) if each.owner == name else each for each in job.work.volumes)
        return job.but(work=job.work.but(volumes=tuple(mounts)))

    await erase_volumes_of(store, name := found.user.name)
    for job_id in found.jobs_with_volumes:
        await store.attempts_volumes.delete(job=job_id)
    for volume in await store.volumes.find():
        if volume.current.saved_by == name:
            await store.volumes.update(unsigned, id=volume.id)
    for version in await store.earlier_versions.find():
        if version.saved_by == name:
            await store.earlier_versions.put(version.but(saved_by=REMOVED))
    await _update(store, await store.jobs.mounting_volumes_of(name), unmounted)


async def _erase_from_staffs_records(store: Store, name: str) -> None:
    """What was done to the person goes. What they did as staff stays, unsigned."""

    def without(assignment: Assignment) -> Assignment:
        others = (each for each in assignment.overrides if each.user != name)
        return assignment.but(overrides=tuple(each.but(by=REMOVED) if each.by == name else each for each in others))

    for assignment in await store.assignments.find():
        if without(assignment) != assignment:
            await store.assignments.update(without, course=assignment.course, name=assignment.name)
    await store.audit_log.delete(user=name)
    for entry in await store.audit_log.find(actor=name):
        await store.audit_log.put(entry.but(actor=REMOVED))


async def _leave_to_the_team(store: Store, found: Belongings) -> None:
    name, entrant = found.user.name, entrant_named(found.user.name, None)
    assignments = await store.assignments.find()
    extended = {
        (one.course, one.name): each.deadline
        for one in assignments
        for each in one.extensions
        if each.entrant == entrant
    }
    await _update(store, found.team_jobs, _ownerless)
    await _update(store, found.team_graders, _without_submitter)
    for submission in found.team_submissions:
        extension = extended.get((submission.course, submission.assignment))
        await store.submissions.update(partial(_without, name, extension), id=submission.id)
    for course, assignment in extended:
        await store.assignments.update(partial(_without_extension, entrant), course=course, name=assignment)


def _ownerless(job: Job) -> Job:
    return job.but(owner=REMOVED, labels=Labels(), login=None, folder=None)


def _without_submitter(grader: Job) -> Job:
    environment = dict(grader.work.environment) | {SUBMITTED_BY: REMOVED}
    return grader.but(work=grader.work.but(environment=tuple(environment.items())))


def _without(name: str, extension: float | None, submission: Submission) -> Submission:
    if submission.owner == name:
        submission = submission.but(owner=REMOVED, extension=extension)
    return submission.but(members=tuple(member for member in submission.members if member != name))


def _without_extension(entrant: str, assignment: Assignment) -> Assignment:
    return assignment.but(extensions=tuple(each for each in assignment.extensions if each.entrant != entrant))


async def _update(store: Store, jobs: Iterable[Job], change: Callable[[Job], Job]) -> None:
    """The scheduler may be writing them too."""
    while changed := [change(job) for job in jobs]:
        written = await store.jobs.advance(changed)
        jobs = await store.jobs.get_many({job.id for job in changed} - {job.id for job in written})

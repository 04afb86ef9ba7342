"""The earlier jobs that a request names: those to wait for, and those whose /build it wants."""

import time
from typing import NamedTuple

from rai_gateway.jobs.job_request import JobRequest
from rai_gateway.jobs.lookup import own_job_named
from rai_shared.errors import Refusal
from rai_shared.models.jobs import Base, Job, Parent, ParentBuild, State, Work
from rai_shared.models.retention import life_of_zip
from rai_shared.mount_paths import checked_mount_paths
from rai_shared.settings import Settings
from rai_shared.store import Store

_MAX_BUILDS = 1000


class Parents(NamedTuple):
    awaited: tuple[Parent, ...] = ()
    resumed: Base | None = None
    builds: tuple[ParentBuild, ...] = ()

    def applied_to(self, work: Work) -> Work:
        if self.resumed and work.nodes:
            raise Refusal(422, "Each node of a job has a /build of its own, so --resume cannot fill it. Use --input.")
        try:
            paths = checked_mount_paths([each.path for each in self.builds] + [each.path for each in work.volumes])
        except ValueError as error:
            raise Refusal(422, f"An input has a bad path: {error}.") from None
        builds = tuple(build.but(path=path) for build, path in zip(self.builds, paths, strict=False))
        return work.but(base=self.resumed or work.base, parent_builds=builds)


NO_PARENTS = Parents()


async def parents_named(request: JobRequest, owner: str, store: Store, settings: Settings) -> Parents:
    """Even one that has failed by now is left to the scheduler, so that a child's end does not depend on a race."""
    awaited: dict[str | int, Parent] = {}
    resumed = None
    if request.resume:
        if request.clean:
            raise Refusal(422, "--resume starts with an earlier /build, and --clean with none. Leave out one.")
        check_build_is_kept(job := await own_job_named(store, owner, request.resume), settings)
        awaited[job.id], resumed = Parent(id=job.id, must_succeed=False), Base(job=job.id, is_resumed=True)
    for name in request.after:
        parent, _ = await _parent_named(name, owner, store)
        awaited[parent.id] = parent
    builds, count = [], 0
    for path, name in request.inputs.items():
        parent, jobs = await _parent_named(name, owner, store)
        awaited[parent.id] = parent
        builds.append(ParentBuild(id=parent.id, path=path))
        if (count := count + len(jobs)) > _MAX_BUILDS:
            raise Refusal(413, f"A job takes the inputs of at most {_MAX_BUILDS:,} jobs. Have them write to a volume.")
        if (first := await store.jobs.get(jobs[0])) and first.state is State.SUCCEEDED:
            check_build_is_kept(first, settings)
    return Parents(tuple(awaited.values()), resumed, tuple(builds))


def check_build_is_kept(job: Job, settings: Settings) -> None:
    if not (job.outcome and job.ended_at):
        return
    if not job.outcome.build_size:
        raise Refusal(409, f"Job {job.id} left no /build: {job.outcome.reason}. Name another.")
    if job.ended_at + life_of_zip(job, settings) < time.time():
        raise Refusal(410, f"The /build of job {job.id} is no longer kept. Run the job again.")


async def _parent_named(name: str | int, owner: str, store: Store) -> tuple[Parent, list[str]]:
    """With the ids of its jobs."""
    if isinstance(name, str):
        job = await own_job_named(store, owner, name)
        return Parent(id=job.id), [job.id]
    group = await store.groups.get(owner=owner, number=name)
    # A group with no jobs yet could be filled with jobs that wait for themselves.
    if not (members := group and await store.jobs.members_of(group)):
        raise Refusal(404, f"You have no group {name} with jobs in it. `rai results` shows your latest.")
    return Parent(id=name), [member.id for member in members]

"""The earlier jobs that a request names: those to wait for, and those whose /build it wants."""

import time
from typing import NamedTuple

from rai_gateway.jobs.job_request import JobRequest
from rai_gateway.jobs.lookup import own_job_named
from rai_shared.errors import Refusal
from rai_shared.models.jobs import Base, Job, Parent, Work
from rai_shared.models.retention import life_of_zip
from rai_shared.settings import Settings
from rai_shared.store import Store


class Parents(NamedTuple):
    awaited: tuple[Parent, ...] = ()
    resumed: Base | None = None

    def applied_to(self, work: Work) -> Work:
        if self.resumed and work.nodes:
            raise Refusal(422, "Each node of a job has a /build of its own, so --resume cannot fill it. Use --input.")
        return work.but(base=self.resumed) if self.resumed else work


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
        parent = await _parent_named(name, owner, store)
        awaited[parent.id] = parent
    return Parents(tuple(awaited.values()), resumed)


def check_build_is_kept(job: Job, settings: Settings) -> None:
    if not (job.outcome and job.ended_at):
        return
    if not job.outcome.build_size:
        raise Refusal(409, f"Job {job.id} left no /build: {job.outcome.reason}. Name another.")
    if job.ended_at + life_of_zip(job, settings) < time.time():
        raise Refusal(410, f"The /build of job {job.id} is no longer kept. Run the job again.")


async def _parent_named(name: str | int, owner: str, store: Store) -> Parent:
    if isinstance(name, str):
        return Parent(id=(await own_job_named(store, owner, name)).id)
    # A group with no jobs yet could be filled with jobs that wait for themselves.
    if not ((group := await store.groups.get(owner=owner, number=name)) and await store.jobs.members_of(group)):
        raise Refusal(404, f"You have no group {name} with jobs in it. `rai condor q` lists yours.")
    return Parent(id=name)

"""A shell where a job has ended: in its image, with its resources, its variables, its /src and its /build. No I/O."""

import time

from rai_gateway.jobs.job_request import ReopeningRequest
from rai_shared.admission import beyond_grants, settings_for
from rai_shared.errors import Refusal
from rai_shared.job_factory import new_job
from rai_shared.models.jobs import Base, Job, Work
from rai_shared.models.retention import life_of_zip
from rai_shared.models.users import User
from rai_shared.settings import Settings


def shell_in_place_of(ended: Job, job_id: str, asked: ReopeningRequest, user: User, settings: Settings) -> Job:
    _check_has_build(ended, settings)
    allowed, earlier = settings_for(user, settings), ended.work
    work = Work(
        **earlier.model_dump(include={"image", "image_is_published", "namespace", "limits", "network", "folder"}),
        steps=(),
        image_is_own=earlier.image_is_own or bool(earlier.build),
        profiling=earlier.profiling and allowed.profiling,
        environment=tuple((dict(earlier.environment) | asked.environment).items()),
        base=Base(job=ended.id, attempt=ended.attempt),
    )
    needs = ended.needs.but(nodes=1, host=ended.placements[0].host if earlier.build else ended.needs.host)
    # The spec's limit was for its commands, and may be far too short for a person.
    longest = min(allowed.max_time, allowed.max_exclusive_time) if needs.exclusive else allowed.max_time
    work = asked.applied_to(work.but(limits=work.limits.but(time=longest)), settings)
    if objection := next(beyond_grants(work, needs, user, allowed), None):
        raise Refusal(403, objection)
    details = {"team": user.team, "login": ended.login, "max_running": allowed.max_running}
    return new_job(job_id, user.name, ended.source, work, needs, labels=ended.labels.but(name=asked.name), **details)


def _check_has_build(job: Job, settings: Settings) -> None:
    if not (job.outcome and job.ended_at):
        raise Refusal(409, f"Job {job.id} has not ended. `rai exec {job.id} -- bash` opens a shell inside it.")
    if not job.outcome.build_size:
        raise Refusal(409, f"Job {job.id} left no /build: {job.outcome.reason}. Name another, or leave out --from.")
    if job.ended_at + life_of_zip(job, settings) < time.time():
        raise Refusal(410, f"The /build of job {job.id} is no longer kept. Run the job again.")

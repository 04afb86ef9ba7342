"""A shell where a job has ended: in its image, with its resources, its variables, its /src and its /build. No I/O."""

from rai_gateway.jobs.job_request import ReopeningRequest
from rai_gateway.jobs.parents import check_build_is_kept
from rai_shared.admission import beyond_grants, settings_for
from rai_shared.errors import Refusal
from rai_shared.job_factory import new_job
from rai_shared.models.courses import Participant
from rai_shared.models.jobs import Base, Job, Work
from rai_shared.settings import Settings


def shell_in_place_of(
    ended: Job, job_id: str, asked: ReopeningRequest, submitter: Participant, settings: Settings
) -> Job:
    if not ended.state.is_final:
        raise Refusal(409, f"Job {ended.id} has not ended. `rai exec {ended.id} -- bash` opens a shell inside it.")
    check_build_is_kept(ended, settings)
    allowed, earlier = settings_for(submitter, settings), ended.work
    work = Work(
        **earlier.model_dump(include={"image", "image_is_published", "namespace", "limits", "network", "folder"}),
        steps=(),
        setup=earlier.setup,
        image_is_own=earlier.image_is_own or bool(earlier.build),
        profiling=earlier.profiling and allowed.profiling,
        environment=tuple((dict(earlier.environment) | asked.environment).items()),
        volumes=earlier.volumes,
        secrets=earlier.secrets,
        parent_builds=earlier.parent_builds,
        base=Base(job=ended.id),
    )
    needs = ended.needs.but(nodes=1, host=ended.placements[0].host if earlier.build else ended.needs.host)
    # The spec's limit was for its commands, and may be far too short for a person.
    longest = min(allowed.max_time, allowed.max_exclusive_time) if needs.exclusive else allowed.max_time
    work = asked.applied_to(work.but(limits=work.limits.but(time=longest, grace=0)), settings)
    if objection := next(beyond_grants(work, needs, submitter, allowed), None):
        raise Refusal(403, objection)
    details = {"course": ended.course, "team": submitter.team, "login": ended.login, "max_running": allowed.max_running}
    return new_job(
        job_id, submitter.name, ended.source, work, needs, labels=ended.labels.but(name=asked.name), **details
    )

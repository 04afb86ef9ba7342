"""Running a group's jobs again. An ended job never changes, so a retry is a new job with the same index. No I/O."""

import time
from collections.abc import Sequence

from rai_shared.admission import beyond_grants, settings_for
from rai_shared.errors import Refusal
from rai_shared.job_factory import job_id_from
from rai_shared.models.courses import Participant
from rai_shared.models.jobs import Job, State
from rai_shared.settings import Settings


def may_be_retried(state: State) -> bool:
    return state.is_final and state is not State.SUCCEEDED


def retry_id(ended: Job) -> str:
    """So two requests at once make one retry."""
    return job_id_from(ended.owner, f"retry\n{ended.id}")  # no Idempotency-Key has a line break


def retries_of(ended: Sequence[Job], submitter: Participant, settings: Settings) -> list[Job]:
    """Within what the user is granted today."""
    retries, allowed, now = [], settings_for(submitter, settings), time.time()
    for position, job in enumerate(ended):
        if objection := next(beyond_grants(job.work, job.needs, submitter, allowed), None):
            raise Refusal(403, objection)
        retry = job.submitted_again(retry_id(job), now + (position - len(ended)) / 1e6)
        work = job.work.but(profiling=job.work.profiling and allowed.profiling)
        retries.append(retry.but(work=work, team=submitter.team, max_running=allowed.max_running))
    return retries

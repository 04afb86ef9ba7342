"""A user's GPU-hours a week in a course. Once they are used up, gateways refuse jobs, and those that wait are held."""

import time
from collections.abc import Iterable

from rai_shared.admission import settings_for
from rai_shared.errors import Refusal
from rai_shared.models.courses import Participant
from rai_shared.models.jobs import Job
from rai_shared.models.usage import QuotaHolder, is_subject_to_quota, renewal_text, week_of
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import HOUR


async def gpu_hours_used(store: Store, holder: QuotaHolder, now: float, *, with_running: bool = True) -> float:
    week = week_of(now)
    jobs = await store.jobs.usage(holder.owner, week, only_with_gpus=True)
    until = now if with_running else None
    return sum(job.gpu_seconds(week, until) for job in jobs if job.course == holder.course) / HOUR


async def check_gpu_quota(store: Store, settings: Settings, participant: Participant, jobs: Iterable[Job]) -> None:
    allowed, now = settings_for(participant, settings).max_gpu_hours, time.time()
    if allowed is None or not any(map(is_subject_to_quota, jobs)):
        return
    grant = f"have the operator run `{participant.grant_command} --max-gpu-hours N`"
    if not allowed:
        raise Refusal(403, f"Your quota of GPU-hours is 0. Ask for no GPU, or {grant}.")
    if (used := await gpu_hours_used(store, QuotaHolder(participant.name, participant.course.name), now)) >= allowed:
        cause = f"You have used {round(used, 4):g} of your {allowed:g} GPU-hours a week."
        raise Refusal(403, f"{cause} The quota lifts on {renewal_text(now)}. Until then ask for no GPU, or {grant}.")

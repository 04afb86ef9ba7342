"""A user's GPU-hours a week. Once they are used up, gateways refuse jobs and the scheduler holds back the rest."""

import shlex
import time
from collections.abc import Iterable

from rai_shared.admission import settings_for
from rai_shared.errors import Refusal
from rai_shared.models.jobs import Job
from rai_shared.models.usage import is_subject_to_quota, renewal_text, week_of
from rai_shared.models.users import User
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import HOUR


async def gpu_hours_used(store: Store, owner: str, now: float, *, with_running: bool = True) -> float:
    week = week_of(now)
    jobs = await store.jobs.usage(owner, week, only_with_gpus=True)
    return sum(job.gpu_seconds(week, now if with_running else None) for job in jobs) / HOUR


async def check_gpu_quota(store: Store, settings: Settings, user: User, jobs: Iterable[Job]) -> None:
    allowed, now = settings_for(user, settings).max_gpu_hours, time.time()
    if allowed is None or not any(map(is_subject_to_quota, jobs)):
        return
    grant = f"have the operator run `raid user set {shlex.quote(user.name)} --max-gpu-hours N`"
    if not allowed:
        raise Refusal(403, f"Your quota of GPU-hours is 0. Ask for no GPU, or {grant}.")
    if (used := await gpu_hours_used(store, user.name, now)) >= allowed:
        cause = f"You have used {round(used, 4):g} of your {allowed:g} GPU-hours a week."
        raise Refusal(403, f"{cause} The quota lifts on {renewal_text(now)}. Until then ask for no GPU, or {grant}.")

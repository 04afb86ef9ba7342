"""How long a job's record, source and results are kept, in seconds."""

import math

from rai_shared.models.jobs import Job
from rai_shared.models.sources import USABLE_FOR
from rai_shared.settings import Settings
from rai_shared.units import DAY


def life_of_record(job: Job, settings: Settings) -> float:
    """Receipts, regrades and exports read an assignment's jobs. The removal of a user learns of images by theirs."""
    if not settings.keep_jobs or job.assignment:
        return math.inf
    return max(settings.keep_jobs, settings.keep_images if job.work.build or job.work.setup else 0)


def life_of_source(settings: Settings) -> float:
    """Unless a job needs it for longer."""
    return USABLE_FOR + settings.max_wait + DAY


def life_of_log(job: Job, settings: Settings) -> float:
    return max(settings.keep_logs, settings.keep_submissions if job.assignment else 0)


def life_of_zip(job: Job, settings: Settings) -> float:
    """A regrade reads a submission's and a rerun's, and those of their tests or graders, which hold only results."""
    return max(settings.keep_builds, settings.keep_submissions if job.assignment else 0)

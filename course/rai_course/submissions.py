"""What a student has handed in: how often they may, and the record of who gets the credit."""

import asyncio
import time

from rai_course.lookup import participants_of
from rai_shared.admission import settings_for
from rai_shared.errors import Refusal
from rai_shared.http.rate_limits import wait_needed
from rai_shared.models.course import Assignment, Submission
from rai_shared.models.courses import Participant
from rai_shared.models.jobs import Job
from rai_shared.settings import Settings
from rai_shared.store import Store
from rai_shared.units import MINUTE

_CLAIMED_FOR = 10  # seconds; a gateway that dies with a claim holds the user up for so long


async def check_quota(store: Store, settings: Settings, assignment: Assignment, participant: Participant) -> int:
    """Returns how many the user has made. They have limits of their own, so no other job can keep one from counting."""
    allowed, now = settings_for(participant, settings), time.time()
    credited = await store.submissions.credited_to(participant.name, assignment)
    times = sorted(each.submitted_at for each in credited if each.owner == participant.name and not each.rerun_of)
    if len(times) >= allowed.max_submissions:
        detail = f"You have made {len(times):,} submissions to {assignment.name}, which is the limit."
        raise Refusal(403, f"{detail} The operator can raise RAID_MAX_SUBMISSIONS.")
    if wait := wait_needed([each for each in times if each > now - MINUTE], allowed.max_rate, now):
        raise Refusal(429, f"You may make {allowed.max_rate} submissions a minute. Wait {wait}s.", retry_after=wait)
    return len(times)


async def claim_a_place(store: Store, settings: Settings, assignment: Assignment, participant: Participant) -> None:
    """Only one gateway gets to write a user's n-th submission. The others wait for it, and count again."""
    while True:
        number = await check_quota(store, settings, assignment, participant)
        place = f"submission {assignment.course} {assignment.name} {participant.user.namespace} {number}"
        if await store.claim(place, time.time(), until=time.time() + _CLAIMED_FOR):
            return
        await asyncio.sleep(0.05)


async def record_submission(
    store: Store, assignment: Assignment, job: Job, digest: str, participant: Participant
) -> None:
    by_staff = participant.role.is_staff
    team = None if by_staff else job.team
    classmates = await participants_of(store, participant.course) if team and assignment.teams else []
    mates = [each.name for each in classmates if each.team == team]
    submission = Submission(
        id=job.id,
        course=assignment.course,
        assignment=assignment.name,
        owner=participant.name,
        team=team,
        entrant=assignment.entrant(participant.name, team),
        members=tuple(sorted({participant.name, *mates})),
        by_staff=by_staff,
        digest=digest,
        submitted_at=job.submitted_at,
    )
    await store.submissions.add(submission)

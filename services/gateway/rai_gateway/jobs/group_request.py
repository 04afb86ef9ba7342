"""From the request that fills a group to its jobs. It may be large, so this runs in a thread. No I/O."""

import itertools
import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from rai_gateway.jobs.group_members import GroupMember
from rai_gateway.jobs.job_request import JobRequest
from rai_shared.admission import secrets_also_set
from rai_shared.errors import Refusal
from rai_shared.http.parameters import parsed
from rai_shared.job_factory import changed_job, job_id_from
from rai_shared.models.jobs import Group, Job
from rai_shared.units import MIB, size_text

MAX_REQUEST = 32 * MIB
_MAX_STORED, _MAX_STORED_JOB = 64 * MIB, MIB
_TOO_LARGE = (
    f"The commands, variables, secrets and names exceed {size_text(_MAX_STORED_JOB)} a job and "
    f"{size_text(_MAX_STORED)} in all. Move some into a file."
)
_OBJECTS_IN_A_JOB = 3  # itself, its program and its variables


class GroupRequest(JobRequest):
    jobs: list[GroupMember] = Field(min_length=1, fail_fast=True)


def read_group_request(body: bytes, max_jobs: int) -> GroupRequest:
    """Job by job: pydantic holds the interpreter's lock for a whole call, which stops the event loop too."""
    objects = itertools.count()

    def counted(fields: dict[str, Any]) -> dict[str, Any]:
        if next(objects) > _OBJECTS_IN_A_JOB * (max_jobs + 1):
            raise Refusal(413, f"A group holds up to {max_jobs:,} jobs, and this has more. Split it.")
        return fields

    try:
        document = json.loads(body, object_hook=counted)
    except (ValueError, RecursionError):
        document = None
    if not (isinstance(document, dict) and isinstance(jobs := document.get("jobs"), list)):
        return parsed(body, GroupRequest)  # which says what is wrong
    if len(jobs) > max_jobs:
        raise Refusal(413, f"A group holds up to {max_jobs:,} jobs, and this has {len(jobs):,}. Split it.")
    members = [_member(index, job) for index, job in enumerate(jobs)]
    return parsed(json.dumps(document | {"jobs": jobs[:1]}), GroupRequest).model_copy(update={"jobs": members})


def jobs_of(group: Group, members: Sequence[GroupMember], drafts: Mapping[str | None, Job]) -> list[Job]:
    """`drafts` has a job for each of the members' specs."""
    jobs, now, stored = [], time.time(), 0
    for index, member in enumerate(members):
        job = changed_job(
            draft := drafts[member.spec],
            member_id(group, index),
            member.applied_to(draft.work),
            group=group.number,
            index=index,
            retries=member.retries,
            success_code=member.success_code,
            # A microsecond apart, because jobs start, and are listed, in the order of their times.
            submitted_at=now + (index - len(members)) / 1e6,
        )
        if clash := next(secrets_also_set(job.work), None):
            raise Refusal(422, clash)
        stored += (size := len(job.model_dump_json()))
        if size > _MAX_STORED_JOB or stored > _MAX_STORED:
            raise Refusal(413, _TOO_LARGE)
        jobs.append(job)
    return jobs


def member_id(group: Group, index: int | str) -> str:
    return job_id_from(group.owner, f"group\n{group.number}.{index}")  # no Idempotency-Key has a line break


def _member(index: int, fields: object) -> GroupMember:
    if len(text := json.dumps(fields, ensure_ascii=False, separators=(",", ":"))) > _MAX_STORED_JOB:
        raise Refusal(413, _TOO_LARGE)
    return parsed(text.encode(errors="backslashreplace"), GroupMember, "jobs", index)

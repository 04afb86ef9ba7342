"""A group's results: each job's newest run, with its swept variables and its metrics."""

import json

from rai_gateway.api import responses
from rai_gateway.api.presenter import phase_of
from rai_shared.models.job_metrics import JobMetrics, metrics_id
from rai_shared.models.jobs import Group, Job
from rai_shared.store import Store
from rai_shared.units import MIB

# An answer ends with the read that takes it past either limit, so that no group holds up other requests.
_MOST_RESULTS, _MOST_TEXT = 2500, MIB
_READ_AT_ONCE = 100


async def results_of(group: Group, start: int, store: Store) -> responses.Results:
    ids = [member.id for member in await store.jobs.members_of(group)]
    results: list[responses.Result] = []
    size = 0
    for first in range(start, len(ids), _READ_AT_ONCE):
        if len(results) >= _MOST_RESULTS or size >= _MOST_TEXT:
            return responses.Results(results=results, next=first)
        jobs = await store.jobs.get_many(ids[first : first + _READ_AT_ONCE])
        stored = await store.job_metrics.get_many(
            [metrics_id(job.id, job.attempt) for job in jobs if job.state.is_final]
        )
        by_id = {metrics.id: metrics for metrics in stored}
        results += [
            _result(job, group, by_id.get(metrics_id(job.id, job.attempt))) for job in sorted(jobs, key=_index_of)
        ]
        size += sum(len(metrics.text) for metrics in stored)
    return responses.Results(results=results, next=None)


def _index_of(job: Job) -> int:
    return job.index or 0


def _result(job: Job, group: Group, metrics: JobMetrics | None) -> responses.Result:
    environment = dict(job.work.environment)
    return responses.Result(
        index=_index_of(job),
        id=job.id,
        state=job.state,
        phase=phase_of(job),
        reason=job.outcome and job.outcome.reason,
        variables={name: environment[name] for name in group.variables if name in environment},
        metrics=json.loads(metrics.text) if metrics else {},
        problem=metrics and metrics.problem,
    )

"""Groups of jobs."""

from typing import Any

from pydantic import BaseModel

from rai_gateway.api.responses.base import Instant, about
from rai_shared.models.jobs import State


class GroupSummary(BaseModel):
    number: int
    name: str
    created_at: Instant
    variables: tuple[str, ...] = about("The names of those that it sweeps.")
    counts: dict[State, int] = about("Of its jobs by state. A job that was retried counts by its newest run.")
    pending: int = about("Those of the running ones that wait in a pool's engine.")


class Group(GroupSummary):
    states: list[State] = about("By index.")


class Groups(BaseModel):
    groups: list[GroupSummary]


class Result(BaseModel):
    index: int
    id: str = about("Of its newest run.")
    state: State
    phase: str | None
    reason: str | None = about("Why it ended.")
    variables: dict[str, str] = about("Those that the group sweeps.")
    metrics: dict[str, Any] = about("Its `/build/metrics.json` once it has ended, with NaN and Infinity as text.")
    problem: str | None = about("Why that file could not be used.")


class Results(BaseModel):
    results: list[Result] = about("By index.")
    next: int | None = about("For `start`, if there are more.")

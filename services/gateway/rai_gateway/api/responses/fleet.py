"""The fleet, and what waits for it."""

from typing import Literal

from pydantic import BaseModel

from rai_gateway.api.responses.base import Instant, about
from rai_shared.models.fleet import Gpu, Pool


class Executor(BaseModel):
    name: str
    status: Literal["ready", "draining", "sick", "silent"]
    trouble: str | None = about("For those who see the fleet: why it is sick.")
    running: int = about("Slots in use.")
    pending: int = about("Those of them whose job waits in a pool's engine.")
    busy_gpus: int
    summary: str
    architecture: str
    cores: int
    memory: int
    slots: int
    gpus: tuple[Gpu, ...]
    labels: tuple[str, ...]
    pool: Pool | None = about("If it offers one. Its shapes then stand for the architecture, the sizes and the GPUs.")


class Waiting(BaseModel):
    needs: str
    jobs: int
    reason: str


class Capacity(BaseModel):
    machines: int
    slots: int
    running: int = about("Slots in use.")
    gpus: int
    busy_gpus: int


class Totals(Capacity):
    """Its capacity is that of the machines that are ready or draining."""

    waiting: int
    pending: int
    ready: Capacity = about("Without those that are draining.")


class QueueSummary(BaseModel):
    waiting: list[Waiting]
    totals: Totals


class Queue(QueueSummary):
    executors: list[Executor]


class Sample(BaseModel):
    at: Instant
    slots: int
    running: int
    waiting: int
    wait: float = about("The longest.")


class Load(BaseModel):
    samples: list[Sample] = about("Up to 360, oldest first. Each holds the peaks since the one before.")

"""The steps on the way to a job."""

from typing import Any

from pydantic import BaseModel

from rai_gateway.api.responses.base import Instant, about


class Limits(BaseModel):
    network: bool
    build: bool
    max_time: float
    max_memory: int
    max_disk: int
    max_cores: int
    max_nodes: int
    max_upload: int
    max_unpacked: int
    max_files: int
    max_storage: int
    max_volume_files: int
    max_rate: int
    max_waiting: int
    max_group: int
    max_running: int | None
    max_gpu_hours: float | None = about("In a week.")


class CheckedSpec(BaseModel):
    spec: dict[str, Any] = about("As the service reads it, in the standard key names.")
    warnings: list[str]
    limits: Limits


class Source(BaseModel):
    id: str
    files: int
    size: int


class Stamp(BaseModel):
    id: str
    at: Instant
    holds_until: Instant = about("The submission's last byte must have come by then.")


class MissingFiles(BaseModel):
    missing: list[str] = about("Those of the digests that must be sent.")


class Sealed(BaseModel):
    sealed: str = about("A value for a spec or a profile.")

"""What travels on the bus. Any message may be lost, repeated or overtaken, and none is harmed by it."""

from enum import IntEnum
from typing import Annotated, Literal

from pydantic import Field

from rai_shared.models.fleet import Machine, SharedImage
from rai_shared.models.jobs import Handover, Login, Needs, Outcome, SealedSecrets, Work
from rai_shared.models.record import Record


class AttemptId(Record):
    job: str
    number: int
    node: int = 0  # to a driver, also which of a suite's sandboxes


class Message(Record):
    version: Literal[1] = 1


class JobChanged(Message):
    """Wakes whoever cares about the job; what changed is in the store."""

    kind: Literal["job_changed"] = "job_changed"
    job: str
    is_graded: bool = False  # what has changed is its submission's grade


class JobsChanged(Message):
    """The same for several: a group, or all that one round of the scheduler has written."""

    kind: Literal["jobs_changed"] = "jobs_changed"
    jobs: tuple[str, ...]


class FleetChanged(Message):
    kind: Literal["board_changed"] = "board_changed"


class Stage(IntEnum):
    """How far one node of a job has come. It may skip a stage, and never goes back."""

    PREPARING = 0
    NETWORKED = 1  # node 0 has made the network, and handed in any image that it has built
    READY = 2  # its container waits
    BUILT = 3  # it waits for `launch` to begin or to end
    SUCCEEDED = 4
    FAILED = 5


class Progress(Record):
    stage: Stage = Stage.PREPARING
    address: str = ""
    image_id: str = ""  # of what node 0 has built


class Report(Record):
    attempt: AttemptId
    progress: Progress | None = None  # of a node
    pending: str | None = None  # while it waits in a pool's engine: why, or "" if the engine gives no reason
    outcome: Outcome | None = None  # repeated until the scheduler says to drop the attempt


class Heartbeat(Message):
    """An executor's whole state. It sends one on a timer and whenever that state changes."""

    kind: Literal["heartbeat"] = "heartbeat"
    executor: str
    boot: str
    booted_at: float
    clock: float  # the executor's monotonic clock: orders its heartbeats, and dates its lease
    machine: Machine
    status: Literal["ready", "draining", "sick", "gone"] = "ready"
    trouble: str | None = None
    images: frozenset[str] = frozenset()
    shared_images: dict[str, str] = {}  # noqa: RUF012 - by stamp: "" if it is here, else what went wrong
    public_key: str = ""
    busy_gpus: tuple[str, ...] = ()  # a UUID for each job's container that still holds it
    reports: tuple[Report, ...] = ()


class StartOrder(Record):
    attempt: AttemptId
    work: Work
    gpus: tuple[str, ...] = ()
    cores: int = 0  # that are set aside for it
    needs: Needs = Needs()  # for a pool, whose engine must meet them
    resumed: bool = False  # an earlier boot of this executor was given it, and its sandbox may still run
    login: Login | None = None
    handover: Handover | None = None
    shares_setup: bool = False  # the fleet has other engines, which could take its setup's image from the archiver
    sealed_secrets: SealedSecrets = ()
    spans_engines: bool = False
    sealed_ssh_seed: str = ""  # the same for all nodes of the attempt
    link: str = Field(repr=False)  # to the archiver, for this attempt alone

    @property
    def makes_its_image(self) -> bool:
        return bool(self.work.build or (self.work.setup and not self.handover))


class ImageOrder(Record):
    image: SharedImage
    link: str = Field(repr=False)


class Orders(Message):
    """Each list states facts that stay true, so late or repeated orders are harmless."""

    kind: Literal["orders"] = "orders"
    heard: float  # the clock of the latest heartbeat that the scheduler has seen
    lease: float
    images: tuple[ImageOrder, ...] = ()
    start: tuple[StartOrder, ...] = ()
    cancel: tuple[AttemptId, ...] = ()  # stop it, and hand in its output and zip
    drop: tuple[AttemptId, ...] = ()  # it is over: its outcome is recorded, or no longer wanted
    peers: tuple[Report, ...] = ()  # the latest word from each node of the attempts that this executor has a part in


class TunnelOrder(Message):
    """A user waits at a gateway to be let into the attempt."""

    kind: Literal["tunnel"] = "tunnel"
    attempt: AttemptId
    url: str
    ticket: str = Field(repr=False)
    fingerprint: str | None = None  # SHA-256 of that gateway's certificate, which may not name this address


ForExecutor = Annotated[Orders | TunnelOrder, Field(discriminator="kind")]
ForScheduler = Annotated[JobChanged | JobsChanged | Heartbeat, Field(discriminator="kind")]
ForGateways = Annotated[JobChanged | JobsChanged | FleetChanged, Field(discriminator="kind")]


def heartbeat_interval(lease: float) -> float:
    return min(max(lease / 20, 0.25), 3)

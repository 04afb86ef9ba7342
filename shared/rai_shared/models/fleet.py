"""The machines that run jobs, and which needs each can meet."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Literal, Self

from pydantic import field_validator

from rai_shared.models.features import FIRST_FEATURES, Feature
from rai_shared.models.hardware import architecture_named, generation_named, is_at_least
from rai_shared.models.jobs import Needs
from rai_shared.models.record import Record
from rai_shared.units import counted, size_text

_SHAPES_SHOWN = 4


class Gpu(Record):
    uuid: str
    model: str = "GPU"
    generation: str | None = None
    memory: int = 0

    def suits(self, needs: Needs) -> bool:
        return self.memory >= needs.least_gpu_memory and is_at_least(self.generation, needs.gpu_generation)


class Shape(Record):
    """One kind of machine behind a pool. A size of 0 is not known, and any job is taken to fit it."""

    architecture: str
    cores: int = 0
    memory: int = 0
    gpus: int = 0  # a count, so 0 means none
    gpu_generation: str | None = None
    gpu_memory: int = 0

    def could_run(self, needs: Needs) -> bool:
        sizes = (self.cores, needs.cores), (self.memory, needs.memory), (self.gpu_memory, needs.least_gpu_memory)
        return (
            needs.architecture in (None, self.architecture)
            and needs.gpus <= self.gpus
            and (self.gpu_generation is None or is_at_least(self.gpu_generation, needs.gpu_generation))
            and all(not size or wanted <= size for size, wanted in sizes)
        )

    def __str__(self) -> str:
        gpus = counted(self.gpus, "GPU") if self.gpus else "no GPU"
        if kind := " ".join(filter(None, [self.gpu_generation, size_text(self.gpu_memory) if self.gpu_memory else ""])):
            gpus += f" ({kind})"
        sizes = self.cores and counted(self.cores, "core"), self.memory and size_text(self.memory)
        return ", ".join(part for part in (self.architecture, *sizes, gpus) if part)


class Pool(Record):
    """What an executor offers where its engine, and not the scheduler, chooses the machine."""

    engine: str
    shapes: tuple[Shape, ...] = ()  # with none known, it takes every job
    max_pending: int = 16  # jobs of equal needs that may wait in the engine, so that fair share stays with us
    max_time: float | None = None  # that its engine lets a job run

    @field_validator("shapes")
    @classmethod
    def _largest_first(cls, shapes: tuple[Shape, ...]) -> tuple[Shape, ...]:
        return tuple(sorted(shapes, key=lambda shape: (-shape.gpus, -shape.memory, str(shape))))

    def could_run(self, needs: Needs) -> bool:
        return not self.shapes or any(shape.could_run(needs) for shape in self.shapes)

    @property
    def title(self) -> str:
        return f"{self.engine.capitalize()} pool"

    def __str__(self) -> str:
        shapes = [str(shape) for shape in self.shapes[:_SHAPES_SHOWN]]
        if others := len(self.shapes) - len(shapes):
            shapes.append(counted(others, "other kind"))
        return f"{self.title} of {'; or '.join(shapes) or 'unknown machines'}"


class Machine(Record):
    host: str  # the same for executors that share an engine
    architecture: str
    cores: int
    memory: int
    slots: int
    gpus: tuple[Gpu, ...] = ()
    jobs_per_gpu: int = 1
    labels: tuple[str, ...] = ()
    swarm: str | None = None  # engines of one swarm can share a network
    manages_swarm: bool = False  # only a manager can make that network
    features: tuple[str, ...] = FIRST_FEATURES
    pool: Pool | None = None  # then `slots` is its jobs in flight, and its shapes stand for the other sizes

    def could_run(self, needs: Needs) -> bool:
        """Whether the job, or one node of it, would fit if the machine were idle."""
        return (
            (needs.queue is None or needs.queue in self.labels)
            and needs.host in (None, self.host)
            and all(feature in self.features for feature in needs.features)
            and (self.pool.could_run(needs) if self.pool else self._has_the_hardware(needs))
        )

    def _has_the_hardware(self, needs: Needs) -> bool:
        return (
            needs.architecture in (None, self.architecture)
            and needs.cores <= self.cores
            and needs.memory <= self.memory
            and (not needs.gpus or needs.gpus <= sum(gpu.suits(needs) for gpu in self.gpus))
        )

    def gpu_kinds(self, needs: Needs, uuids: Collection[str]) -> set[str] | None:
        """Of the GPUs that a job gets here. None where the engine could give it any of several, or does not tell."""
        if not (self.pool and needs.gpus):
            return {gpu.generation or gpu.model for gpu in self.gpus if gpu.uuid in uuids}
        kinds = {shape.gpu_generation or "" for shape in self.pool.shapes if shape.could_run(needs)}
        return kinds if len(kinds) == 1 and all(kinds) else None

    def room_for(self, needs: Needs) -> int:
        """How many nodes of the job would."""
        if not self.could_run(needs):
            return 0
        if self.pool:
            return self.slots
        gpu_places = sum(gpu.suits(needs) for gpu in self.gpus) * self.jobs_per_gpu
        supplies = (self.cores, needs.cores), (self.memory, needs.memory), (gpu_places, needs.gpus)
        room = min([self.slots, *(supply // need for supply, need in supplies if need)])
        return min(room, 1 if needs.exclusive else room)

    def __str__(self) -> str:
        return ", ".join([str(self.pool or self._hardware_text()), *(f"queue {label}" for label in self.labels)])

    def _hardware_text(self) -> str:
        parts = [self.architecture, counted(self.cores, "core"), size_text(self.memory)]
        if self.gpus:
            kinds = {f"{gpu.generation or gpu.model} {size_text(gpu.memory)}" for gpu in self.gpus}
            parts.append(f"{counted(len(self.gpus), 'GPU')} ({', '.join(sorted(kinds))})")
        else:
            parts.append("no GPU")
        return ", ".join(parts)


def network_groups(machines: Sequence[Machine]) -> list[list[int]]:
    """The sets of like machines, by index, that can share a network: those of one swarm, then those of one engine."""
    swarms: defaultdict[object, list[int]] = defaultdict(list)
    engines: defaultdict[object, list[int]] = defaultdict(list)
    for index, machine in enumerate(machines):
        # One executor must see all the nodes in a pool, to start them together.
        engines[index if machine.pool else (machine.host, machine.architecture)].append(index)
        if machine.swarm:
            swarms[machine.swarm, machine.architecture].append(index)
    managed = [swarm for swarm in swarms.values() if any(machines[index].manages_swarm for index in swarm)]
    return [*managed, *engines.values()]


def most_nodes(needs: Needs, machines: Sequence[Machine]) -> int:
    """That a job with these needs could have on an idle fleet."""
    able = [machine for machine in machines if machine.could_run(needs)]
    rooms = []
    for island in network_groups(able):
        by_host: defaultdict[str, int] = defaultdict(int)
        for machine in (able[index] for index in island):
            # Executors on one engine add their slots, and share its cores and memory.
            by_host[machine.host] += machine.room_for(needs)
            if needs.cores or needs.memory or needs.exclusive:
                whole = machine.but(slots=by_host[machine.host]).room_for(needs.but(gpus=0))
                by_host[machine.host] = whole
        rooms.append(sum(by_host.values()))
    return max(rooms, default=0)


def would_fit(needs: Needs, machines: Sequence[Machine]) -> bool:
    if needs.nodes == 1:
        return any(machine.could_run(needs) for machine in machines)
    return needs.nodes <= most_nodes(needs, machines)


class OnDemand(Record):
    """A kind of machine that an autoscaler starts when jobs wait for it. It is taken to have every feature."""

    architecture: str
    gpus: int = 0
    generation: str | None = None
    label: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        architecture, gpus, generation, label, *_ = *text.split(":"), "", "", ""
        return cls(
            architecture=architecture_named(architecture),
            gpus=int(gpus or 0),
            generation=generation_named(generation) if generation else None,
            label=label or None,
        )

    def could_run(self, needs: Needs) -> bool:
        return (
            needs.architecture in (None, self.architecture)
            and needs.queue in (None, self.label)
            and needs.host is None
            and needs.gpus <= self.gpus
            and (self.generation is None or is_at_least(self.generation, needs.gpu_generation))
        )


def describe_gpus(needs: Needs) -> str:
    gpus = counted(needs.gpus, "GPU")
    if needs.gpu_generation:
        gpus += f" of {needs.gpu_generation} or newer"
    if needs.gpu_memory:
        gpus += f" with {size_text(needs.gpu_memory)}"
    return gpus


def describe(needs: Needs, unsaid: Collection[str] = FIRST_FEATURES) -> str:
    """`unsaid` are the features that go without saying."""
    parts = [
        needs.architecture or "any CPU",
        needs.cores and counted(needs.cores, "core"),
        needs.memory and f"{size_text(needs.memory)} of memory",
        needs.gpus and describe_gpus(needs),
        needs.exclusive and "a whole machine",
        needs.queue and f"queue {needs.queue}",
        needs.host and "the image that was built there",
        *(f"support for {feature}" for feature in needs.features if feature not in unsaid),
    ]
    return ", ".join(part for part in parts if part) + f" for each of {needs.nodes} nodes" * (needs.nodes > 1)


class SharedImage(Record):
    """The operator's wish that every executor have this version of an image."""

    version: Literal[1] = 1
    name: str
    stamp: str  # new with each wish
    image_id: str | None = None  # if it lies among the blobs; else it is pulled
    architecture: str | None = None

    def is_for(self, machine: Machine) -> bool:
        return not self.is_beyond(machine) and self.architecture in (None, machine.architecture)

    def is_beyond(self, machine: Machine) -> bool:
        """Some engines take images only from a registry."""
        return bool(self.image_id) and Feature.PUBLISHED_IMAGE not in machine.features

    @property
    def blob_key(self) -> str:
        return f"images/{self.stamp}"


Status = Literal["ready", "draining", "sick", "silent", "gone"]


class ExecutorRow(Record):
    name: str
    machine: Machine
    status: Status
    trouble: str | None = None
    running: int = 0  # slots in use
    pending: int = 0  # of those
    busy_gpus: int = 0
    seen_at: float
    shared_images: dict[str, str] = {}  # noqa: RUF012 - as in its heartbeat


class WaitingRow(Record):
    needs: Needs
    jobs: int
    reason: str


class Drain(Record):
    """The operator's wish that an executor take no new jobs."""

    executor: str


class Address(Record):
    """How clients reach the gateway, for the profiles that `raid user add` prints."""

    version: Literal[1] = 1
    url: str
    certificate: str | None = None


class Sample(Record):
    """The fleet's load over a short while."""

    version: Literal[1] = 1
    at: float
    slots: int = 0
    running: int = 0  # at most, as are the next two
    waiting: int = 0
    wait: float = 0  # seconds, of any job that started or still waited


class FleetSnapshot(Record):
    """The scheduler's view of the fleet and the queue, which it posts in the store for the others."""

    version: Literal[1] = 1
    executors: tuple[ExecutorRow, ...] = ()
    waiting: tuple[WaitingRow, ...] = ()
    places: dict[str, int] = {}  # noqa: RUF012 - by job id, for the front of the queue
    # Pairs, since thousands of records would make each read of a snapshot several times slower.
    waiters: dict[str, tuple[str, int]] = {}  # noqa: RUF012 - for the same jobs: the owner, and the index in `waiting`
    held: tuple[tuple[str, str], ...] = ()  # each `QuotaHolder` whose jobs wait for GPU-hours, and why
    changes: tuple[tuple[str, float], ...] = ()  # owners whose jobs have lately changed, and when
    leading_since: float | None = None  # `changes` may lack what happened just before

    def without(self, owner: str) -> Self:
        waiters = {job_id: waiter for job_id, waiter in self.waiters.items() if waiter[0] != owner}
        held = tuple(pair for pair in self.held if pair[0].partition(" ")[0] != owner)
        changes = tuple(pair for pair in self.changes if pair[0] != owner)
        return self.but(waiters=waiters, held=held, changes=changes)

"""A job: what to run, what it needs, and how far it has come. Times are seconds since the epoch."""

from enum import StrEnum
from typing import Literal, NamedTuple, Self

from pydantic import Field

from rai_shared.models.autograders import AutograderRun
from rai_shared.models.record import Record
from rai_shared.models.suites import Suite
from rai_shared.models.users import DEFAULT_COURSE
from rai_shared.models.volumes import VolumeMount, VolumeOutcome
from rai_shared.units import DAY, HOUR, MIB

MAX_ATTEMPTS = 3  # that end by our fault
MAX_EVICTIONS = 10  # attempts whose machine the engine takes away, which are counted apart
# Floors, because the engine reads a limit of zero as none.
MIN_TIME = 1
MIN_SIZE = 32 * MIB  # of memory and of disk
MAX_GRACE = HOUR
MAX_BLOCKED = 30 * DAY  # for which a job waits for its parents, and its source is kept for that
VARIABLE_NAME = "[A-Za-z_][A-Za-z0-9_]{0,255}"

SealedSecrets = tuple[tuple[str, str], ...]  # names and values, which are sealed as the password of a `Login` is


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    OUT_OF_MEMORY = "out_of_memory"
    OUT_OF_DISK = "out_of_disk"
    CANCELLED = "cancelled"
    ERROR = "error"  # our fault, never the user's

    @property
    def is_final(self) -> bool:
        return self not in (State.QUEUED, State.RUNNING)


class Phase(StrEnum):
    """Of a job that has not ended. Records hold it as plain text, because a newer release may have more."""

    BLOCKED = "blocked"  # it is queued, and has no place in line until its parents have ended
    PENDING = "pending"  # it is placed on a pool, and waits in the engine
    RUNNING = "running"


class Step(Record):
    text: str  # for the job's shell
    line: int | None = None  # in the file that the user wrote


class Limits(Record):
    time: float
    memory: int
    disk: int
    cores: int  # 0 for all that the machine has
    processes: int
    output: int
    files: int  # in the zip
    grace: float = 0  # from SIGTERM to SIGKILL, within `time`


class ImageBuild(Record):
    dockerfile: str  # within the source, which is the context
    args: tuple[tuple[str, str], ...] = ()
    no_cache: bool = False
    network: bool = True
    allowed_bases: tuple[str, ...] = ()  # patterns; none allows all
    push_as: str | None = None


class Setup(Record):
    """Commands that derive the image in which a job runs from the one that it names."""

    steps: tuple[Step, ...]
    network: bool = True
    sees_source: bool = True  # those of its files that the commands name
    time: float | None = None  # its limit, if not that of the job


class Login(Record):
    """For a registry. The password is sealed: in a job to its owner, in a start order to the executor."""

    username: str
    sealed_password: str


class Program(Record):
    """Runs with no shell to read its words."""

    argv: tuple[str, ...] = ()  # none means the image's CMD
    entrypoint: bool = False  # the image's goes first
    stdin: str | None = None
    stdout: str | None = None  # names in the zip, for the whole of each stream
    stderr: str | None = None


class Terminal(Record):
    name: str = Field("xterm", pattern=r"^[\w.+-]{1,64}$")  # as in TERM
    rows: int = Field(24, ge=1, le=10_000)
    columns: int = Field(80, ge=1, le=10_000)


class Shell(Record):
    terminal: Terminal | None  # none where its input is piped in
    max_idle: float


class Base(Record):
    """An earlier job whose /build this one starts with: one of the same owner, or the one that it grades."""

    job: str
    is_resumed: bool = False  # so it is taken however it ended, and whatever has changed since


class ParentBuild(Record):
    """The /build of an earlier job of the same owner, or of each job of a group, which this one sees at a path."""

    id: str | int
    path: str


class Work(Record):
    """All that an executor needs to know of a job."""

    image: str
    steps: tuple[Step, ...]
    limits: Limits
    keep_going: bool = False
    strict: bool = False  # a step fails with any of its lines, and a pipeline with any of its parts
    terminal: bool = False
    network: bool = False
    profiling: bool = False
    build: ImageBuild | None = None  # of `image`, before the steps
    setup: Setup | None = None
    image_is_own: bool = False  # one that its owner has built, and not the shared one of that name
    image_is_published: bool = False  # by `raid image publish`, so no registry has it
    namespace: str = ""  # of its owner's images
    environment: tuple[tuple[str, str], ...] = ()
    secrets: tuple[str, ...] = ()  # the names of more variables
    program: Program | None = None  # is the only step
    inputs: tuple[tuple[str, str], ...] | None = None  # parts of the source, and where in /build they go
    outputs: tuple[str, ...] | Literal["changed"] | None = None  # what the zip holds, if not all of /build
    grades: bool = False  # the zip of `base`, or else its source, goes to /build, and the staff's to /staff
    autograder: AutograderRun | None = None
    suite: Suite | None = None  # runs in place of `steps`, on the /build of `base`
    nodes: int = 0  # containers on a network of their own; 0 for an ordinary job
    launch: tuple[Step, ...] = ()  # on node 0, once every node has run `steps`
    shell: Shell | None = None  # is the only step
    folder: str = "/build"  # in which its program or its shell starts
    volumes: tuple[VolumeMount, ...] = ()
    parent_builds: tuple[ParentBuild, ...] = ()
    base: Base | None = None
    incremental: bool = False  # its files are dated by what has changed, and its base is used only if that is safe
    max_kept: int = 0  # of a /build that the next run may start with; 0 if none may

    @property
    def is_a_graders(self) -> bool:
        return self.grades or bool(self.suite)

    def within(self, seconds: float) -> Self:
        """With less time than it asked for, it keeps its grace period if that leaves it any."""
        grace = self.limits.grace if self.limits.grace < seconds else seconds / 2
        return self.but(limits=self.limits.but(time=seconds, grace=grace))


class Needs(Record):
    """What a machine must have, and set aside, for a job. Jobs with equal needs are placed alike."""

    architecture: str | None = None
    cores: int = 0
    memory: int = 0
    gpus: int = 0
    gpu_generation: str | None = None
    gpu_memory: int = 0
    exclusive: bool = False
    queue: str | None = None
    host: str | None = None  # the engine that holds its image
    features: tuple[str, ...] = ()  # of the executor
    nodes: int = 1  # each needs all of the above

    @property
    def least_gpu_memory(self) -> float:
        """Error correction takes a sixteenth of some cards: a T4 of 16 GB reports 15 GiB."""
        return 0.93 * self.gpu_memory


class Handover(Record):
    """Of the image of a job's setup, from the attempt that gets it ready to those that run the job."""

    needs: Needs  # the job's own, which it has again once it has ended
    architecture: str
    by: Literal["archiver", "registry"]
    image: str | None = None  # its name there, once it is there


class Placement(Record):
    executor: str
    boot: str
    host: str = ""
    gpus: tuple[str, ...] = ()  # UUIDs
    pooled: bool = False  # the executor offers a pool
    adopted: bool = False  # `boot` took it over from an earlier one


class Holdup(Record):
    """Why a job is pending, as its engine last said."""

    reason: str
    since: float  # when the engine first gave one


class Outcome(Record):
    state: State
    reason: str
    exit_code: int | None = None
    failed_step: int | None = None  # from 0: the one whose status that is
    run_seconds: float | None = None
    step_seconds: tuple[float, ...] = ()  # of each that began
    peak_memory: int | None = None
    image_id: str | None = None
    built_image: str | None = None  # the name of the one that it built
    handed_over: str | None = None  # as Handover.image
    chunks: int | None = None  # how many the output has; unknown where the executor was lost
    build_size: int | None = None  # of the zip, if there is one
    volumes: tuple[VolumeOutcome, ...] = ()  # of each of its work's, once they are mounted
    evicted: bool = False  # an error: the engine has taken its machine away


class FailedAttempt(Record):
    """An attempt that was not the last."""

    executor: str
    reason: str
    is_our_fault: bool = True
    excuse: Literal["evicted", "held up"] | None = None  # where its executor is not to blame
    seconds: float = 0  # that it ran
    ended_at: float | None = None  # none in the records of earlier releases


class Group(Record):
    """Jobs that were submitted as one. Each names its group."""

    version: Literal[1] = 1
    owner: str
    number: int  # from 1 for each owner
    name: str = ""
    variables: tuple[str, ...] = ()  # the names of those that it sweeps
    created_at: float


class Member(NamedTuple):
    """Where one job of a group stands."""

    id: str
    state: State
    is_pending: bool


class Parent(Record):
    """A job, or a group by its number, for which a job of the same owner waits."""

    id: str | int
    must_succeed: bool = True

    def __str__(self) -> str:
        return f"{'group' if isinstance(self.id, int) else 'job'} {self.id}"


class Labels(Record):
    """By which its owner tells one job from another."""

    name: str | None = None
    project: str | None = None
    commit: str | None = None


class Job(Record):
    version: Literal[1] = 1
    revision: int = 0  # grows with each write, for compare-and-set
    id: str
    owner: str
    course: str = DEFAULT_COURSE
    team: str | None = None  # in that course
    group: int | None = None
    index: int | None = None  # in its group
    assignment: str | None = None  # that it is a submission to, or grades or reruns one to
    labels: Labels = Labels()
    folder: str | None = None  # of an incremental run: the next run from there starts with its /build
    spec_name: str | None = None  # of the user's file that the lines of its steps are in
    source: str
    staff_source: str | None = None
    work: Work
    needs: Needs = Needs()
    handover: Handover | None = None  # then `needs` are those of this attempt
    login: Login | None = None
    sealed_secrets: SealedSecrets = ()  # as they were when it was submitted; none once it has ended
    max_running: int | None = None  # it waits while its owner has this many jobs running
    retries: int = 0  # more runs that its owner wants, until it exits with `success_code`
    success_code: int = 0
    after: tuple[Parent, ...] = ()  # those that it still waits for
    warnings: tuple[str, ...] = ()
    state: State = State.QUEUED
    phase: str | None = None  # none while it is not running, and in the records of earlier releases
    holdup: Holdup | None = None
    cancel_requested: bool = False
    attempt: int = 1
    placements: tuple[Placement, ...] = ()  # of this attempt, one per node
    setbacks: tuple[FailedAttempt, ...] = ()
    outcome: Outcome | None = None
    submitted_at: float
    unblocked_at: float | None = None  # when the last of its parents ended
    started_at: float | None = None  # none while it is pending
    ended_at: float | None = None

    @property
    def is_pending(self) -> bool:
        return self.phase == Phase.PENDING

    @property
    def is_blocked(self) -> bool:
        return self.state is State.QUEUED and bool(self.after)

    @property
    def in_line_since(self) -> float:
        return self.unblocked_at or self.submitted_at

    @property
    def is_handing_over(self) -> bool:
        return bool(self.handover and not self.handover.image)

    def seconds_waited(self, now: float) -> float:
        """Of a job that is in line or pending: all since it got in line, but for the runs of its earlier attempts."""
        return now - self.in_line_since - sum(setback.seconds for setback in self.setbacks)

    def compacted(self) -> Self:
        """For a long queue: half of a job's memory is pydantic's note of which fields were given, which none reads."""
        for record in self, self.work, self.work.limits, self.needs:
            record.model_fields_set.clear()
        return self

    def queued_again(self) -> Self:
        return self.but(state=State.QUEUED, phase=None, holdup=None, placements=(), started_at=None)

    def submitted_again(self, job_id: str, now: float) -> Self:
        """A new job that asks for the same. It is the newer of the two, whatever the gateways' clocks say."""
        fresh = {"revision": 0, "cancel_requested": False, "attempt": 1, "setbacks": (), "outcome": None}
        submitted_at = max(now, self.submitted_at + 1e-6)
        return self.queued_again().but(id=job_id, submitted_at=submitted_at, unblocked_at=None, ended_at=None, **fresh)

    def is_running(self, attempt: int) -> bool:
        return self.state is State.RUNNING and self.attempt == attempt

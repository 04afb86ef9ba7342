"""What the API answers. A released field keeps its name and its meaning for good."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PlainSerializer, WithJsonSchema

from rai_shared.models.fleet import Gpu, Pool
from rai_shared.models.jobs import State
from rai_shared.models.volumes import Conflict


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _about(description: str) -> Any:
    return Field(description=description)


Instant = Annotated[float, PlainSerializer(iso), WithJsonSchema({"type": "string", "format": "date-time"})]


class Problem(BaseModel):
    """A refusal (4xx) or a fault of the service (5xx). 429 and 503 carry Retry-After."""

    title: str
    status: int
    detail: str = _about("The cause and the next step.")


class Health(BaseModel):
    status: Literal["ok"]


# Jobs


class JobsVolume(BaseModel):
    owner: str
    name: str
    path: str
    write: bool
    mounted: int | None = Field(None, description="The version that the job saw, once it has ended. 0 is empty.")
    saved: int | None = Field(None, description="The version that holds what it wrote.")
    conflicts: tuple[Conflict, ...] = Field((), description="With what others had saved meanwhile; the first 100.")
    conflict_count: int = 0


class Job(BaseModel):
    id: str
    state: State = _about("`error` is the service's fault, never the user's.")
    phase: str | None = _about(
        "While it is queued, `blocked` if it waits for other jobs. "
        "While it is running, `pending` until a pool's engine starts it, and else `running`."
    )
    reason: str | None = _about("Why it waits, or why it ended.")
    place: int | None = _about("In the line, from 1.")
    exit_code: int | None = _about("The first failing command's status.")
    failed_step: int | None = _about("That command, from 0. Null for several nodes.")
    spec_name: str | None = _about("The file whose lines `reason` names. Null if that is an assignment's spec.")
    nodes: int = _about("0 for an ordinary job.")
    attempt: int
    name: str | None
    project: str | None = _about("The name of its folder.")
    commit: str | None = _about("Of its project, in git.")
    command: str = _about("Its last one, on one line of up to 200 characters.")
    shell: Literal["terminal", "pipe"] | None = _about("What its shell reads, if it has one in place of commands.")
    owner: str
    assignment: str | None
    group: int | None
    index: int | None = _about("In its group, from 0.")
    environment: dict[str, str] = _about("What its spec and its request added. To all but its owner, each is `***`.")
    volumes: list[JobsVolume]
    cancel_requested: bool
    image: str
    image_id: str | None = _about("The digest of the image that ran.")
    executor: str | None
    gpus: list[str]
    source: str
    warnings: tuple[str, ...]
    submitted_at: Instant
    started_at: Instant | None = _about("Null while it is queued or pending.")
    ended_at: Instant | None
    run_seconds: float | None = _about("Without the wait, the pull and the transfers.")
    step_seconds: tuple[float, ...] = _about("Of each `step` event. Empty for several nodes.")
    peak_memory: int | None
    build_size: int | None
    build_url: str | None = _about("Absolute; needs no keys; expires.")
    build_url_expires_at: Instant | None


class Jobs(BaseModel):
    jobs: list[Job]
    next: str | None = _about("For `before`, if there are more. With `order=oldest`, for `after`.")


class File(BaseModel):
    name: str
    size: int
    is_picture: bool
    url: str = _about("Needs no keys; expires.")


class Link(BaseModel):
    name: str
    target: str | None = _about("Relative to the link's folder. Null past the first 50 links.")


class Files(BaseModel):
    files: list[File]
    links: list[Link] = _about("Symbolic ones, nearest the top first.")


class GroupSummary(BaseModel):
    number: int
    name: str
    created_at: Instant
    variables: tuple[str, ...] = _about("The names of those that it sweeps.")
    counts: dict[State, int] = _about("Of its jobs by state. A job that was retried counts by its newest run.")
    pending: int = _about("Those of the running ones that wait in a pool's engine.")


class Group(GroupSummary):
    states: list[State] = _about("By index.")


class Groups(BaseModel):
    groups: list[GroupSummary]


class Result(BaseModel):
    index: int
    id: str = _about("Of its newest run.")
    state: State
    phase: str | None
    variables: dict[str, str] = _about("Those that the group sweeps.")
    metrics: dict[str, Any] = _about("Its `/build/metrics.json` once it has ended, with NaN and Infinity as text.")
    problem: str | None = _about("Why that file could not be used.")


class Results(BaseModel):
    results: list[Result] = _about("By index.")
    next: int | None = _about("For `start`, if there are more.")


# On the way to a job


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
    max_gpu_hours: float | None = _about("In a week.")


class CheckedSpec(BaseModel):
    spec: dict[str, Any] = _about("As the service reads it, in the standard key names.")
    warnings: list[str]
    limits: Limits


class Source(BaseModel):
    id: str
    files: int
    size: int


class MissingFiles(BaseModel):
    missing: list[str] = _about("Those of the digests that must be sent.")


class Sealed(BaseModel):
    sealed: str = _about("A value for a spec or a profile.")


# Volumes


class Version(BaseModel):
    number: int
    files: int = _about("With folders and links.")
    size: int
    saved_at: Instant
    saved_by: str
    job: str | None = _about("That saved it.")
    kept_until: Instant | None = Field(None, description="Null for the current one.")


class Share(BaseModel):
    kind: str = _about("`user` or `team`.")
    grantee: str
    write: bool


class Volume(BaseModel):
    owner: str
    name: str
    version: int = _about("The current one; 0 until something is saved.")
    files: int = _about("With folders and links.")
    size: int
    saved_at: Instant
    write: bool = _about("Whether you may.")
    unfinished: int = _about("Bytes of uploads that are under way or broke off.")
    shares: list[Share] = _about("Only its owner sees them.")


class VolumeHistory(Volume):
    versions: list[Version] = _about("Up to 1,000, newest first.")


class Volumes(BaseModel):
    volumes: list[Volume]


class Received(BaseModel):
    """It is stored."""


# Secrets


class Secret(BaseModel):
    name: str
    set_at: Instant


class Secrets(BaseModel):
    secrets: list[Secret]


# The course


class Assignment(BaseModel):
    name: str
    deadline: Instant | None = _about("With your extension.")
    require: tuple[str, ...] = _about("Paths or patterns that the project must hold.")
    counts: Literal["best", "last"]
    teams: bool
    spec: str | None = _about("Replaces the project's.")
    graded: bool
    best: Literal["lowest", "highest"] | None = _about("Null if it has no score.")


class Assignments(BaseModel):
    assignments: list[Assignment]


class Submission(BaseModel):
    id: str = _about("Of its job.")
    assignment: str
    team: str = _about("For solo work, the user's name.")
    submitted_by: str
    members: tuple[str, ...]
    submitted_at: Instant
    digest: str = _about("Of the source.")
    late: bool
    counts: bool
    state: str = _about("`pending` until it is graded, and then its job's.")
    score: float | None = _about("The best of its own and its reruns'.")
    note: str | None = _about("Why it has none.")
    reruns: int
    grader: str | None = _about("For staff: the job that graded it.")
    failure: str | None = _about("For staff: what went wrong when it was last graded.")


class Submissions(BaseModel):
    submissions: list[Submission] = _about("Newest first.")


class PageOfSubmissions(Submissions):
    total: int


class Rank(BaseModel):
    rank: int = _about("Ties share one.")
    team: str
    score: float
    you: bool
    late: bool = _about("The team sent nothing on time.")


class Ranking(BaseModel):
    ranking: list[Rank]


# The fleet


class Executor(BaseModel):
    name: str
    status: Literal["ready", "draining", "sick", "silent"]
    running: int = _about("Slots in use.")
    pending: int = _about("Those of them whose job waits in a pool's engine.")
    busy_gpus: int
    summary: str
    architecture: str
    cores: int
    memory: int
    slots: int
    gpus: tuple[Gpu, ...]
    labels: tuple[str, ...]
    pool: Pool | None = _about("If it offers one. Its shapes then stand for the architecture, the sizes and the GPUs.")


class Waiting(BaseModel):
    needs: str
    jobs: int
    reason: str


class Totals(BaseModel):
    waiting: int
    pending: int
    machines: int = _about("Those that are ready or draining. The rest is of these.")
    slots: int
    running: int = _about("Slots in use.")
    gpus: int
    busy_gpus: int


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
    wait: float = _about("The longest.")


class Load(BaseModel):
    samples: list[Sample] = _about("Up to 360, oldest first. Each holds the peaks since the one before.")


# The caller


class Usage(BaseModel):
    gpu_hours: float = _about("In this week, against `max_gpu_hours`.")
    week_ends_at: Instant
    storage: int = _about("Bytes in your volumes, against `max_storage`.")


class Account(BaseModel):
    username: str
    team: str | None
    role: Literal["student", "staff"]
    access_key: str
    limits: Limits
    usage: Usage


class SignInLink(BaseModel):
    url: str


class Session(BaseModel):
    token: str
    expires_at: Instant

"""Jobs and their files."""

from typing import Literal

from pydantic import BaseModel, Field

from rai_gateway.api.responses.base import Instant, about
from rai_shared.models.jobs import State
from rai_shared.models.volumes import Conflict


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
    state: State = about("`error` is the service's fault, never the user's.")
    phase: str | None = about(
        "While it is queued, `blocked` if it waits for other jobs. "
        "While it is running, `pending` until a pool's engine starts it, and else `running`."
    )
    reason: str | None = about("Why it waits, or why it ended.")
    place: int | None = about("In the line, from 1.")
    exit_code: int | None = about("The first failing command's status.")
    failed_step: int | None = about("That command, from 0. Null for several nodes.")
    spec_name: str | None = about("The file whose lines `reason` names. Null if that is an assignment's spec.")
    nodes: int = about("0 for an ordinary job.")
    attempt: int
    name: str | None
    project: str | None = about("The name of its folder.")
    commit: str | None = about("Of its project, in git.")
    command: str = about("Its last one, on one line of up to 200 characters.")
    shell: Literal["terminal", "pipe"] | None = about("What its shell reads, if it has one in place of commands.")
    owner: str
    course: str
    assignment: str | None
    graded_job: str | None = about("Of a grader: the job whose results it checks.")
    group: int | None
    index: int | None = about("In its group, from 0.")
    environment: dict[str, str] = about("What its spec and its request added. To all but its owner, each is `***`.")
    volumes: list[JobsVolume]
    cancel_requested: bool
    image: str
    image_id: str | None = about("The digest of the image that ran.")
    executor: str | None
    gpus: list[str]
    source: str
    warnings: tuple[str, ...]
    submitted_at: Instant
    started_at: Instant | None = about("Null while it is queued or pending.")
    ended_at: Instant | None
    run_seconds: float | None = about("Without the wait, the pull and the transfers.")
    step_seconds: tuple[float, ...] = about("Of each `step` event. Empty for several nodes.")
    peak_memory: int | None
    build_size: int | None
    build_url: str | None = about("Absolute; needs no keys; expires.")
    build_url_expires_at: Instant | None


class Jobs(BaseModel):
    jobs: list[Job]
    next: str | None = about("For `before`, if there are more. With `order=oldest`, for `after`.")


class File(BaseModel):
    name: str
    size: int
    is_picture: bool
    url: str = about("Needs no keys; expires.")


class Link(BaseModel):
    name: str
    target: str | None = about("Relative to the link's folder. Null past the first 50 links.")


class Files(BaseModel):
    files: list[File]
    links: list[Link] = about("Symbolic ones, nearest the top first.")

"""What a request says of a job, beside its spec. No I/O."""

import hashlib
import json
import shlex
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from rai_gateway.jobs.registry_credentials import Credentials
from rai_shared.admission import SHELL_IS_OFF, Options
from rai_shared.errors import Refusal
from rai_shared.models.jobs import VARIABLE_NAME, Labels, Program, Shell, Step, Terminal, Work
from rai_shared.settings import ImageName, Settings
from rai_shared.spec import Spec
from rai_shared.units import KIB, size_text

MAX_PARENTS = 100
_MAX_WORDS = 256 * KIB  # of a command, and of a request's variables


def _within_the_limit(words: dict[str, str] | tuple[str, ...]) -> object:
    if len(str(words).encode()) > _MAX_WORDS:
        raise ValueError(f"this is more than {size_text(_MAX_WORDS)}; move some of it into a file")
    return words


Word = Annotated[str, Field(max_length=100 * KIB, pattern=r"^[^\x00]*$")]
Variable = Annotated[str, Field(pattern=f"^{VARIABLE_NAME}$")]
Variables = Annotated[dict[Variable, Word], AfterValidator(_within_the_limit)]
Command = Annotated[tuple[Word, ...], Field(min_length=1), AfterValidator(_within_the_limit)]
Line = Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]  # it is shown on terminals
JobName = Annotated[str, Field(max_length=64)]
JobOrGroup = Annotated[
    JobName | Annotated[int, Field(ge=1, lt=10**9)], Field(description="A job's id, or a group's number.")
]


class Origin(BaseModel):
    """Also taken from the query beside a JSON body, where the gateway of an earlier release passes over it."""

    project: Line | None = Field(None, description="The name of the project's folder.")
    commit: Line | None = Field(None, description="The project's git commit.")
    folder: Line = Field("", description="Tells this folder from your others, for `commands.incremental`.")


class RunOptions(Origin, Options):
    name: Line | None = Field(None, description="What lists call the job.")
    clean: bool = Field(False, description="Start with an empty /build, in spite of `commands.incremental`.")

    @property
    def labels(self) -> Labels:
        return Labels(name=self.name or None, project=self.project, commit=self.commit)


class JobRequest(RunOptions):
    """What one job and a group have in common."""

    source: str = Field(pattern="^[0-9a-f]{32}$")
    spec: str | None = Field(None, description="The text of a spec, in place of the source's own.")
    credentials: Credentials = Credentials()
    environment: Variables = Field({}, description="Variables, which win over the spec's `env`.")
    image: ImageName | None = Field(None, description="In place of the spec's.")
    gpus: int | None = Field(None, ge=0, le=1000, description="In place of the spec's count.")
    command: Command | None = Field(
        None, description="A program and its arguments, in place of the spec's commands. It starts in /src."
    )
    after: tuple[JobOrGroup, ...] = Field(
        (), max_length=MAX_PARENTS, description="It starts once these have succeeded."
    )
    inputs: dict[Line, JobOrGroup] = Field(
        {}, max_length=MAX_PARENTS, description="As `after`, and it sees the /build of each at that path."
    )
    resume: JobName | None = Field(
        None, description="It starts with this job's /build, once that has ended in any way."
    )

    @property
    def runs_the_specs_commands(self) -> bool:
        return not self.command

    @property
    def is_submission(self) -> bool:
        return False

    def sent_from(self, origin: Origin) -> Self:
        return self.model_copy(update=origin.model_dump(exclude_unset=True))

    def applied_to_spec(self, spec: Spec) -> Spec:
        spec = spec.but(env=tuple((dict(spec.env or ()) | self.environment).items()))
        if self.image:
            spec = spec.but(image=self.image, builds_image=False)
        if self.gpus is not None:
            spec = spec.but(gpus=self.gpus)
        return spec if self.runs_the_specs_commands else _without_commands(spec)

    def applied_to_work(self, work: Work, settings: Settings) -> Work:
        return with_program(work.but(folder="/src"), Program(argv=self.command)) if self.command else work


class SubmitOptions(RunOptions):
    assignment: str | None = Field(
        None, min_length=1, description="Makes the job a submission to it. Its receipt is at `/v1/submissions/{job}`."
    )
    stamp: str | None = Field(None, max_length=64, description="The id of the stamp whose time it is to have.")


class StampRequest(BaseModel):
    """What a submission will bring. The fields beside `digest` are as its own request will have them."""

    digest: str = Field(pattern="^[0-9a-f]{64}$", description="The exact digest of its source.")
    spec: str | None = None
    environment: Variables = {}
    image: ImageName | None = None


def extras_of(request: StampRequest | JobRequest) -> str:
    """A digest of what could bring work into a job, beside its source."""
    return hashlib.sha256(
        json.dumps([request.spec, request.environment, request.image], sort_keys=True).encode()
    ).hexdigest()


class ShellRequest(BaseModel):
    """The job holds a shell until that exits. Its tunnel leads to it."""

    model_config = ConfigDict(extra="forbid")

    terminal: Terminal | None = Field(None, description="Without one, the shell reads commands as from a pipe.")

    def applied_to(self, work: Work, settings: Settings) -> Work:
        if not settings.shell:
            raise Refusal(403, SHELL_IS_OFF)
        shell = Shell(terminal=self.terminal, max_idle=settings.max_shell_idle)
        return work.but(shell=shell, steps=(Step(text="a shell"),), terminal=False)


class ReopeningRequest(ShellRequest):
    name: Line | None = None
    environment: Variables = Field({}, description="Variables, which win over that job's.")


class SingleJobRequest(JobRequest, SubmitOptions):
    """Unlike a group, one job may be a submission. Or it may have a shell in place of the spec's commands."""

    shell: ShellRequest | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if sum(each is not None for each in (self.assignment, self.command, self.shell)) > 1:
            raise ValueError("give only one of assignment, command and shell")
        return self

    @property
    def runs_the_specs_commands(self) -> bool:
        return not (self.command or self.shell)

    @property
    def is_submission(self) -> bool:
        return bool(self.assignment)

    def applied_to_spec(self, spec: Spec) -> Spec:
        """The spec's time limit is for its commands, and may be far too short for a person."""
        return super().applied_to_spec(spec.but(time=None, grace=None) if self.shell else spec)

    def applied_to_work(self, work: Work, settings: Settings) -> Work:
        if self.shell:
            return self.shell.applied_to(work.but(folder="/src"), settings)
        return super().applied_to_work(work, settings)


def with_program(work: Work, program: Program) -> Work:
    return work.but(program=program, steps=(Step(text=shlex.join(program.argv)[:KIB] or "the image's own command"),))


def _without_commands(spec: Spec) -> Spec:
    """Its image, its variables, and the resources of one node."""
    return spec.but(build=(), launch=None, nodes=None, push=None, strict=None, incremental=None, keep_going=False)

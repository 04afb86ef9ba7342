"""How one job of a group differs from what its spec says. No I/O."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from rai_gateway.jobs.job_request import Variable, Word, with_program
from rai_shared.models.jobs import Program, Work
from rai_shared.models.sources import MAX_DEPTH, MAX_NAME_BYTES, MAX_PATH_BYTES

MAX_RETRIES = 100


def _inner_path(text: str) -> str:
    parts = text.encode().split(b"/")
    is_too_long = len(text.encode()) > MAX_PATH_BYTES or len(parts) > MAX_DEPTH or max(map(len, parts)) > MAX_NAME_BYTES
    if is_too_long or "\0" in text or {b"", b".", b".."} & set(parts):
        raise ValueError(f"{text[:100]!r} is not a plain relative path of at most {MAX_PATH_BYTES} bytes")
    return text


InnerPath = Annotated[str, AfterValidator(_inner_path)]
FileName = Annotated[str, Field(pattern="^[^/]+$"), AfterValidator(_inner_path)]


class ProgramRequest(BaseModel):
    """Runs in /build, in place of the spec's commands. No shell reads its words."""

    model_config = ConfigDict(extra="forbid")

    argv: tuple[Word, ...] = Field((), description="None means the image's CMD.")
    entrypoint: bool = Field(False, description="Put the image's ENTRYPOINT first.")
    stdin: InnerPath | None = Field(None, description="A file in /build.")
    stdout: FileName | None = Field(None, description="A name under which the zip holds the whole stream, uncut.")
    stderr: FileName | None = Field(None, description="The same. It may be the same name.")


class GroupMember(BaseModel):
    """How one job of a group differs. Paths are relative, with `/`, and hold no `.` or `..`."""

    model_config = ConfigDict(extra="forbid")

    spec: str | None = Field(None, description="The text of a spec, in place of the group's.")
    environment: dict[Variable, Word] = Field(
        {},
        description="Here and in `argv`, `$(RAI_JOB_ID)`, `$(RAI_EXECUTOR)` and `$(RAI_GPUS)` are replaced by that "
        "variable of the job.",
    )
    program: ProgramRequest | None = None
    inputs: tuple[tuple[InnerPath, InnerPath | Literal[""]], ...] | None = Field(
        None,
        description='Pairs of a file or folder in the source and its path in /build, where "" is /build itself. '
        "Folders merge, and a later file wins. /src is then empty.",
    )
    outputs: tuple[InnerPath, ...] | Literal["changed"] | None = Field(
        None,
        description="What the zip holds, if not all of /build: these files and folders, or for `changed`, the files at "
        "the top that the job made or changed. A link among them to a file in /build becomes that file.",
    )
    retries: int = Field(0, ge=0, le=MAX_RETRIES, description="More runs until it exits with `success_code`.")
    success_code: int = Field(0, ge=0, le=255)

    def applied_to(self, work: Work) -> Work:
        environment = tuple((dict(work.environment) | self.environment).items())
        work = work.but(environment=environment, inputs=self.inputs, outputs=self.outputs)
        return with_program(work, Program(**dict(self.program))) if self.program else work

"""All that goes into a derived image, and running it."""

import asyncio
import hashlib
import secrets
from dataclasses import dataclass

from rai_executor import script, verdict
from rai_executor.drivers import Image, ImageBuilding, SandboxConfig, ScriptFailed
from rai_executor.output.step_markers import MarkerReader
from rai_executor.output.transcript import Transcript
from rai_executor.sources.tree import Tree
from rai_executor.verdict import JobOver, Shortage
from rai_shared.models.autograders import SETUP_SCRIPT
from rai_shared.models.jobs import Needs, State, Work
from rai_shared.models.output import Kind, last_line
from rai_shared.units import KIB

_VARIABLES = {"DEBIAN_FRONTEND": "noninteractive"}  # nobody is there to answer


@dataclass(frozen=True)
class Recipe:
    base: Image
    work: Work  # its steps, its limits, its network and whose it is
    files: Tree  # in /src

    def fingerprint(self) -> str:
        """Times and limits do not count. It blocks."""
        commands = [step.text for step in self.work.steps]
        digest = hashlib.sha256(ascii((self.work.namespace, self.base.id, self.base.architecture, commands)).encode())
        for each in sorted(self.files.entries):
            digest.update(ascii((each.path, each.kind, each.mode, each.digest, each.target)).encode())
        return digest.hexdigest()

    async def run(self, name: str, builder: ImageBuilding, transcript: Transcript) -> Image:
        """Always strictly, or a failure in passing would be kept. The job's stdout stays as on its next run."""

        def show(kind: Kind, data: bytes) -> None:
            if kind is Kind.STEP:
                transcript.note("Setup: " + data.decode().replace("\n", "\n  "))
            else:
                transcript.add(Kind.STDERR, data)
                last_output[:] = (last_output + data)[-KIB:]

        last_output = bytearray()
        work, nonce = self.work.but(strict=True, terminal=True), secrets.token_hex(8)  # a terminal is one stream
        markers = MarkerReader(work, nonce, show)
        config = SandboxConfig.of(work, self.base, Needs())
        commands = script.for_job(work, self.base, nonce, _VARIABLES, secrets={}, node=script.NodeSetup())
        try:
            async with asyncio.timeout(work.limits.time):
                return await builder.derive(
                    work.namespace, name, config, self.files, commands, lambda data: markers.feed(Kind.STDOUT, data)
                )
        except TimeoutError:
            raise JobOver(verdict.timed_out(work).reason, state=State.TIMED_OUT) from None
        except ScriptFailed as failure:
            raise _cause_of(failure, work, markers, bytes(last_output)) from None
        finally:
            markers.finish()


def _cause_of(failure: ScriptFailed, work: Work, markers: MarkerReader, last_output: bytes) -> JobOver:
    if markers.is_shell_unfit:
        return JobOver(f"the shell of {work.image} would hide a failure in a pipeline; use an image with bash")
    shortage = Shortage.JOB if markers.tells_of_oom_kill.is_set() else None
    seen = verdict.Evidence(failure.status, markers.step, shortage=shortage, memory_limit=failure.memory_limit)
    outcome = verdict.judge(work, seen)
    if work.autograder and outcome.state is State.FAILED and markers.step >= 0:  # its one command is ours
        said = f": {line}" if (line := last_line(last_output)) else ""
        return JobOver(f"{SETUP_SCRIPT} failed with status {failure.status}{said}", failure.status)
    return JobOver(outcome.reason, outcome.exit_code, outcome.state)

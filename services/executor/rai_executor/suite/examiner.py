"""From one test to its result. The expected output is read only here, or in a checker's own sandbox."""

import dataclasses
import os
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO

from rai_executor.drivers import Mount, SandboxConfig
from rai_executor.large_files import large_file
from rai_executor.sources.tree import Tree
from rai_executor.suite import comparison, excerpts
from rai_executor.suite.materials import Materials
from rai_executor.suite.sandboxes import Ending, Sandboxes, Task
from rai_executor.verdict import JobOver, status_text
from rai_shared.models.sources import Entry
from rai_shared.models.suites import CHECK_TIME, Case, CaseResult
from rai_shared.scratch import in_thread, scratch_file

_FOLDER, _INPUT, _OUTPUT = "/.case", "input", "output"  # Apptainer has a /.test of its own
_CANNOT_RUN = 126, 127  # a shell's statuses


class Examiner:
    def __init__(
        self,
        sandboxes: Sandboxes,
        config: SandboxConfig,
        materials: Materials,
        scratch: Path,
        note: Callable[[str], None],
    ) -> None:
        self._sandboxes, self._materials, self._scratch, self._note = sandboxes, materials, scratch, note
        self._config = dataclasses.replace(config, mounts=(Mount(_FOLDER),))

    async def examine(self, case: Case, *, is_timed: bool = False) -> tuple[CaseResult, str]:
        """Of a timed one, also the kind of machine on which it ran."""
        with large_file(self._scratch) as output, scratch_file(self._scratch) as expected:
            if case.expect:
                await in_thread(
                    expected.writelines, self._materials.staff.content_of(self._materials.file(case.expect))
                )
            task = await in_thread(self._task_for, case, expected.tell())
            ending = await self._sandboxes.run(task._replace(is_timed=is_timed), output)
            result = CaseResult(name=case.name, seconds=round(ending.seconds, 4), errors=excerpts.end_of(ending.stderr))
            result = await self._judge(case, result.but(failure=_failure_of(case, ending)), output, expected)
            shown = [await in_thread(excerpts.lines_of, file, result.first_line) for file in (output, expected)]
            return result.but(output=shown[0], expected=shown[1]), ending.machine

    def _task_for(self, case: Case, expected_size: int) -> Task:
        trees = {"/build": self._materials.build_for(case), _FOLDER: self._materials.stdin_of(case, _INPUT)}
        max_output = self._sandboxes.usual_max_output + 2 * expected_size
        return Task(dataclasses.replace(self._config, time=case.time), trees, commands_of(case), max_output)

    async def _judge(self, case: Case, result: CaseResult, output: IO[bytes], expected: IO[bytes]) -> CaseResult:
        if result.failure:
            return result
        if case.check:
            return await self._check(case, result, output)
        if case.expect and (found := await in_thread(comparison.first_difference, output, expected, case.tolerance)):
            failure = f"{case.output or 'its output'} differs at line {found.line:,}: {found.words}"
            return result.but(failure=excerpts.printable(failure), first_line=excerpts.first_line_for(found.line))
        return result

    async def _check(self, case: Case, result: CaseResult, output: IO[bytes]) -> CaseResult:
        needs = self._config.needs.but(gpus=0, gpu_generation=None, gpu_memory=0, exclusive=False)
        config = dataclasses.replace(self._config, time=CHECK_TIME, grades=True, gpus=(), needs=needs)
        size = await in_thread(output.seek, 0, os.SEEK_END)  # which flushes it
        taken = Tree([Entry(_OUTPUT, "file", 0o444, time.time(), size, pack=_OUTPUT)], {_OUTPUT: output})
        trees = {"/staff": self._materials.staff, _FOLDER: taken}
        with scratch_file(self._scratch) as remarks:
            task = Task(config, trees, (_checking_of(case),), self._sandboxes.usual_max_output)
            ending = await self._sandboxes.run(task, remarks)
            result = result.but(remarks=await in_thread(excerpts.lines_of, remarks, 1))
        if complaint := excerpts.end_of(ending.stderr).strip():  # for staff alone, since it may quote the answer
            self._note(f"The check of the test {case.name} wrote on stderr: {complaint}")
        if ending.status in _CANNOT_RUN:
            cause = complaint.rpartition("\n")[2]
            raise JobOver(f"the check of the test {case.name} could not run ({cause}); mend it and regrade")
        if ending.limit:
            return result.but(failure=f"the check of its output was stopped: {ending.limit}")
        return result.but(failure="the check did not accept its output" if ending.status else None)


def commands_of(case: Case) -> tuple[str, ...]:
    """A file comes out by stdout too. Were it fetched afterwards, it could be written once the clock has stopped."""
    command = " ".join([case.run.strip(), *map(shlex.quote, case.args)])
    running = f"( {command}\n)" + (f" <{_FOLDER}/{_INPUT}" if case.stdin else "")
    return (f"{running} >&2", f"cat <{shlex.quote(f'/build/{case.output}')}") if case.output else (running,)


def _checking_of(case: Case) -> str:
    staffs = {"RAI_INPUT": case.stdin, "RAI_EXPECTED": case.expect}
    files = {name: f"/staff/{path}" if path else os.devnull for name, path in staffs.items()}
    variables = (
        f"{name}={shlex.quote(path)}" for name, path in {**files, "RAI_OUTPUT": f"{_FOLDER}/{_OUTPUT}"}.items()
    )
    return f"cd /staff; export {' '.join(variables)}; {case.check}"


def _failure_of(case: Case, ending: Ending) -> str | None:
    if ending.limit or not ending.status:
        return ending.limit
    return f"it left no file {case.output}" if ending.command == 1 else f"it ended with {status_text(ending.status)}"

"""An attempt at a job whose work is a suite. Its log holds nothing of a test's output, and its zip only the result."""

import contextlib
import io
import stat
import time
import zipfile
from collections import defaultdict

from rai_executor import verdict
from rai_executor.attempt import Attempt
from rai_executor.context import ExecutorContext
from rai_executor.drivers import SandboxConfig
from rai_executor.suite.examiner import Examiner
from rai_executor.suite.materials import Materials
from rai_executor.suite.sandboxes import Sandboxes
from rai_executor.verdict import Evicted
from rai_shared.loops import both, unless
from rai_shared.models.jobs import Outcome, State
from rai_shared.models.messages import StartOrder
from rai_shared.models.output import Kind
from rai_shared.models.suites import RESULT_NAME, Case, CaseResult, Suite, SuiteResult, TimedCase, Timing
from rai_shared.units import duration_text


class SuiteAttempt(Attempt):
    def __init__(self, order: StartOrder, suite: Suite, context: ExecutorContext) -> None:
        shut_in = order.work.but(network=False, terminal=False, profiling=False, grades=False, secrets=(), volumes=())
        super().__init__(order.but(work=shut_in), context)
        self._suite = suite
        self._sandboxes = Sandboxes(self._driver, self._id, self._work, self.transcript.note, self._on_pending)
        self._began: float | None = None
        self._last_holdup = ""

    async def _run_job(self) -> Outcome:
        if self._is_resumed:
            raise Evicted("its executor restarted, and lost the results of its tests")
        if not (outcome := await unless(self._stopping, self._run_suite())):
            return self._stopped_for or verdict.CANCELLED
        return outcome.but(run_seconds=round(time.monotonic() - self._began, 3) if self._began else 0)

    async def _destroy_sandboxes(self) -> None:
        await self._sandboxes.until_all_are_gone()
        self._free_gpus()

    async def _run_suite(self) -> Outcome:
        with contextlib.ExitStack() as open_files:
            fetching = Materials.fetch(self._work, self.link, self._context.packs, open_files)
            image, materials = await both(self._image(), fetching)
            config = SandboxConfig.of(self._work, image, self._needs, self.gpus)
            examiner = Examiner(
                self._sandboxes, config, materials, self._context.directory.folder, self.transcript.note
            )
            cases = await self._run_cases(examiner)
            passed = sum(not case.failure for case in cases)
            contest = self._suite.contest if passed == len(cases) else None
            result = SuiteResult(cases=cases, contest=await self._time(examiner, contest) if contest else None)
        await self.link.send_build(archive := _zip_of(result))
        reason = f"{passed} of {len(cases)} tests passed" if cases else "its contest has run"
        size = len(archive.getvalue())
        return Outcome(state=State.SUCCEEDED, reason=reason, exit_code=0, image_id=image.id, build_size=size)

    async def _run_cases(self, examiner: Examiner) -> tuple[CaseResult, ...]:
        """A hidden test could leave traces in the machine's caches, so none runs before one that is shown."""
        results: dict[Case, CaseResult] = {}
        for case in sorted(self._suite.cases, key=lambda case: case.hidden):
            results[case], _ = await examiner.examine(case)
            self._tell(f"Test {case.name}", results[case])
        return tuple(results[case] for case in self._suite.cases)

    async def _time(self, examiner: Examiner, contest: TimedCase) -> Timing:
        """A pool may give each run another machine, so it goes on until enough have had the same kind."""
        times: defaultdict[str, list[float]] = defaultdict(list)
        while True:
            await self._sandboxes.until_all_are_gone()
            result, machine = await examiner.examine(contest.case, is_timed=True)
            self._tell(f"A run of the contest, on {machine},", result)
            if result.failure:
                return Timing(machine=machine, failed=result)
            times[machine].append(result.seconds)
            if len(times[machine]) >= contest.runs:
                return Timing(seconds=tuple(times[machine]), machine=machine)

    def _tell(self, what: str, result: CaseResult) -> None:
        self.transcript.note(f"{what} {'failed' if result.failure else 'passed'} in {duration_text(result.seconds)}.")

    def _on_pending(self, reason: str | None) -> None:
        """To the scheduler, a job is pending only until its first sandbox has started."""
        if not self._began:
            self._began = time.monotonic() if reason is None else None
            self._note_pending(reason)
        elif reason and reason != self._last_holdup:
            self._last_holdup = reason
            self.transcript.note(f"The next test is pending: {reason}.", Kind.PROGRESS)


def _zip_of(result: SuiteResult) -> io.BytesIO:
    entry = zipfile.ZipInfo(RESULT_NAME)
    entry.external_attr = (stat.S_IFREG | 0o644) << 16  # the archiver serves only what is marked as a file
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(entry, result.model_dump_json(), zipfile.ZIP_DEFLATED)
    return file

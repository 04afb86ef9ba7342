"""One attempt at a job, from its start order until nothing of it is left."""

import asyncio
import contextlib
import hashlib
import signal
import time
from itertools import pairwise

import structlog

from rai_executor import grace, script, verdict
from rai_executor.archiver_link import ArchiverLink
from rai_executor.context import ExecutorContext
from rai_executor.drivers import BuildResult, Exit, Image, Mount, RegistryAuth, Sandbox, SandboxConfig
from rai_executor.hooks import Hooks
from rai_executor.output.build_zip import LeftOut
from rai_executor.output.masking import Masker
from rai_executor.output.results import Results
from rai_executor.output.step_markers import MarkerReader
from rai_executor.output.transcript import Transcript
from rai_executor.setup.image import SetupImage
from rai_executor.sources.tree import fetch_tree
from rai_executor.tunnels.server import TunnelServer
from rai_executor.verdict import Evicted, JobOver
from rai_executor.volumes.mounting import Volumes
from rai_executor.workspace import Workspace
from rai_shared.errors import Unavailable
from rai_shared.loops import alongside, both, unless, wait_for
from rai_shared.models.jobs import Outcome, State
from rai_shared.models.messages import Report, StartOrder
from rai_shared.models.output import Chunk, Kind, encode
from rai_shared.units import duration_text

log = structlog.get_logger()

_MEASURE_INTERVAL = 1
_LONGEST_REASON = 2000  # it may quote the user's text, and travels in every heartbeat
_TOO_BRIEF_TO_MEASURE = 0.2  # seconds; such a job's disk use is measured only if it failed


class Attempt:
    def __init__(self, order: StartOrder, context: ExecutorContext, hooks: Hooks | None = None) -> None:
        self._id, self._work, self._context, self._driver = order.attempt, order.work, context, context.driver
        login = order.login
        self._auth = RegistryAuth(login.username, context.key.open(login.sealed_password)) if login else None
        self._secrets = {name: context.key.open(sealed) for name, sealed in order.sealed_secrets}
        self._needs, self._is_resumed = order.needs, order.resumed
        self._nonce = hashlib.sha256(f"{self._id.job} {self._id.number}".encode()).hexdigest()[:16]  # of its markers
        pool = self._driver.machine.pool
        self._pending = "" if pool else None  # as Report.pending
        self._build = BuildResult()
        self._config: SandboxConfig | None = None
        self._stopping, self._stopping_at_once, self._abandoned = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._has_exited = asyncio.Event()  # by the engine's word, and with all of its output read
        self._stopped_for: Outcome | None = None
        self._step_times: list[float] = []
        self._peak_memory = 0
        self.hooks = hooks or Hooks()
        self.link = ArchiverLink(context.session, order.link, self._id.node)
        self.transcript = Transcript(self._work.limits.output)
        if pool and pool.max_time and pool.max_time < self._work.limits.time:
            self._work = self._work.within(pool.max_time)
            if not order.resumed:
                self.transcript.note(f"Its time limit is {duration_text(pool.max_time)}, the most in the {pool.title}.")
        self._workspace = Workspace(self._work, self.link, context.packs, self.transcript.note)
        self._volumes = Volumes(self._work, self._id.node, self.link, context, self.transcript.note)
        setup = order.work.setup
        self._setup = SetupImage(order, setup, context, self.link, self.transcript) if setup else None
        self.tunnels = TunnelServer(self._work)
        self.gpus = order.gpus  # until its sandbox has let go of them
        self.disk_used = 0
        self.outcome: Outcome | None = None

    def report(self) -> Report:
        return Report(attempt=self._id, progress=self.hooks.progress, pending=self._pending, outcome=self.outcome)

    def stop(self, why: Outcome) -> None:
        """Ends the job, which still gets its output and its zip."""
        self._stopped_for = self._stopped_for or why
        self._stopping.set()
        if not (self._work.limits.grace and why.state in grace.GRACEFUL_ENDS):
            self._stopping_at_once.set()

    def abandon(self, reason: str, *, evicted: bool = False) -> None:
        """Ends the job and sends nothing more."""
        self.outcome = self.outcome or Outcome(state=State.ERROR, reason=reason, evicted=evicted)
        self._abandoned.set()

    async def run(self) -> None:
        structlog.contextvars.bind_contextvars(job=self._id.job, attempt=self._id.number)
        log.info("attempt started", image=self._work.image)
        try:
            self.outcome = await unless(self._abandoned, self._run_and_send_output()) or self.outcome
        except (Unavailable, OSError) as error:
            self.abandon(str(error)[:_LONGEST_REASON], evicted=isinstance(error, Evicted))
        except Exception:
            log.exception("attempt failed")  # one job's trouble must not reach the others
            self.abandon("the executor failed")
        assert self.outcome
        log.info("attempt ended", state=self.outcome.state, reason=self.outcome.reason)
        self._context.on_change()
        if self._driver.adoption:
            await self._abandoned.wait()  # until the outcome is recorded, the next boot may need the sandbox
        else:
            await wait_for(self._abandoned, 0.1)  # the outcome travels faster while the engine is idle
        await self._destroy_sandboxes()
        self._volumes.release()
        # Only now, so that it slows no job's own run. A new image is seldom used again, and a network never.
        if self._config and self.outcome.state is not State.ERROR and not (self._work.build or self._work.nodes):
            self._driver.prewarm(self._config)

    async def _run_and_send_output(self) -> Outcome:
        if self._is_resumed:
            await self._resume_transcript()
        sent = asyncio.Event()
        async with alongside(self._send_output(sent)):
            try:
                outcome = await self.hooks.around_job(self._run_job())
            except JobOver as over:
                outcome = over.outcome
            except Evicted as eviction:
                if not (self._stopped_for or self._volumes.are_writable):
                    raise
                outcome = self._stopped_for or Outcome(state=State.ERROR, reason=str(eviction), evicted=True)
                self.transcript.note("Its sandbox was gone before /build could be fetched.")
            self.transcript.close()
            await sent.wait()
        outcome = self._volumes.completed(outcome)
        if self._work.build:
            outcome = outcome.but(run_seconds=round(self._build.seconds + (outcome.run_seconds or 0), 3))
        if self._build.image:
            outcome = outcome.but(built_image=self._work.image, image_id=self._build.image.id)
        if self._setup and outcome.state is State.SUCCEEDED:
            outcome = outcome.but(handed_over=self._setup.handed_over_as)
        return outcome.but(chunks=self.transcript.chunks, reason=outcome.reason[:_LONGEST_REASON])

    async def _send_output(self, sent: asyncio.Event) -> None:
        async for frames in self.transcript.batches():
            await self.link.send_output(frames)
        sent.set()

    async def _run_job(self) -> Outcome:
        if lost := [name for name in self._work.secrets if name not in self._secrets]:
            raise JobOver(f"the service's key has changed since its secret {lost[0]} was sealed; set that again")
        if not (self._work.steps or self._work.nodes):
            ready = Outcome(state=State.SUCCEEDED, reason=f"the image {self._work.image} is ready", exit_code=0)
            return ready if await unless(self._stopping, self._image()) else self._stopped_for or verdict.CANCELLED
        adopted = await self._adopt() if self._is_resumed else None
        if not (started := adopted or await unless(self._stopping, self._start())):
            return self._stopped_for or verdict.CANCELLED
        sandbox, began = started
        self._note_pending(None)
        with Results(self._work, self._workspace.source.entries, self._context.directory) as results:
            outcome, (build_size, left_out) = await both(
                self._follow(sandbox, began, results, is_adopted=bool(adopted)), self._send_zip(sandbox, results)
            )
        for note in left_out.notes():
            self.transcript.note(note)
        await self._workspace.keep(outcome, left_out)
        return outcome.but(image_id=sandbox.image_id, build_size=build_size)

    async def _follow(self, sandbox: Sandbox, began: float, results: Results, *, is_adopted: bool) -> Outcome:
        try:
            markers, ending = await self._watch(sandbox, began, results)
        except (Evicted, JobOver):
            await self._volumes.save(sandbox)
            raise
        self._has_exited.set()
        if is_adopted:
            self._step_times.clear()  # those of its earlier steps were lost with the boot that saw them
        ended = max(ending.at, began, *self._step_times)
        outcome = await self._judge(sandbox, results, markers, ending, ended - began)
        limit = sandbox.memory_limit
        peak = limit if outcome.state is State.OUT_OF_MEMORY else max(self._peak_memory, markers.peak_memory)
        return outcome.but(
            run_seconds=round(ended - began, 3),
            step_seconds=tuple(round(end - start, 3) for start, end in pairwise([*self._step_times, ended])),
            peak_memory=min(peak, limit) or None,
        )

    # Before its script runs

    async def _start(self) -> tuple[Sandbox, float]:
        with contextlib.ExitStack() as open_files:
            sandbox, _ = await both(self._create_sandbox(), self._workspace.fetch(open_files))
            await self._workspace.fill(sandbox, self._driver.machine.gpu_kinds(self._needs, self.gpus), open_files)
        await self._volumes.fill(sandbox)
        node = await self.hooks.before_start()
        executor = self._context.directory.name
        facts = {"RAI_JOB_ID": self._id.job, "RAI_EXECUTOR": executor, "RAI_GPUS": ",".join(self.gpus)}
        work = self._work.within(self._time_allowed)
        files = script.for_job(work, sandbox.config.image, self._nonce, facts, self._secrets, node)
        return sandbox, await sandbox.start(files)

    async def _create_sandbox(self) -> Sandbox:
        image, _ = await both(self.hooks.around_image(self._image), self._volumes.fetch())
        if (program := self._work.program) and (program.entrypoint or not program.argv):
            image = await self._driver.with_command(image, self.transcript.note)
        self._config = SandboxConfig.of(self._work, image, self._needs, self.gpus, self.hooks.node_name, self._mounts)
        return await self._driver.create(self._id, self._config, self.transcript.note, self._note_pending)

    @property
    def _mounts(self) -> tuple[Mount, ...]:
        return *self._volumes.mounts, *self._workspace.mounts

    def _note_pending(self, reason: str | None) -> None:
        if reason != self._pending:
            self._pending = reason
            self._context.on_change()

    async def _image(self) -> Image:
        if not self._setup:
            return await self._named_image()
        return await self._setup.taken_over() or await self._setup.derived_from(await self._named_image())

    async def _named_image(self) -> Image:
        work, context = self._work, self._context
        if work.build:
            with contextlib.ExitStack() as packs:
                # Not the workspace's own tree, whose packs must stay open for longer.
                tree = await fetch_tree(work, self.link, context.packs, packs)
                return await context.image_building.build(
                    work, work.build, tree, self._auth, self.transcript, self._build
                )
        if not work.image_is_own:
            return await self._driver.image(work.image, self.transcript.note, self._auth)
        if not (image := await context.image_building.own(work.namespace, work.image)):
            raise JobOver(f"your image {work.image} is no longer kept; build it again")
        return image

    # After a restart of its executor

    async def _resume_transcript(self) -> None:
        """The last boot's last batch may still be on its way. Of it and a note in its place, the archiver keeps one."""
        await self._read_stored_output()
        await self.link.send_output(encode([Chunk(self.transcript.chunks, Kind.NOTE, b"Its executor has restarted.")]))
        await self._read_stored_output()

    async def _read_stored_output(self) -> None:
        while chunks := await self.link.stored_output(self.transcript.chunks):
            for chunk in chunks:
                self.transcript.resume_after(chunk)

    async def _adopt(self) -> tuple[Sandbox, float] | None:
        """None if its script had not begun, so that it can start as any other."""
        await self._volumes.adopt()
        config = SandboxConfig.of(self._work, await self._image(), self._needs, mounts=self._mounts)
        if not (self._driver.adoption and (found := await self._driver.adoption.adopt(self._id, config))):
            if self.transcript.holds_earlier_output:
                raise Evicted("its sandbox did not outlast a restart of its executor")
            return None
        log.info("attempt adopted")
        if self._work.inputs:  # its zip may depend on what they were
            with contextlib.ExitStack() as packs:
                await self._workspace.fetch_source(packs)
        return found

    # While it runs

    async def _watch(self, sandbox: Sandbox, began: float, results: Results) -> tuple[MarkerReader, Exit]:
        show = self.hooks.show or self.transcript.add

        def emit(kind: Kind, data: bytes) -> None:
            if kind is Kind.STEP:
                self._step_times.append(time.monotonic())
            show(kind, data)
            results.copy(kind, data)

        masker = Masker(self._secrets.values(), emit)
        markers = MarkerReader(self._work, self._nonce, masker.feed)
        async with alongside(
            self._kill_when_due(sandbox, began),
            self._measure(sandbox, results),
            self._resume_after_hold(sandbox, markers, began),
            self._resume_after_oom_kill(sandbox, markers),
            self.tunnels.run(sandbox),
        ):
            async for stream, data in sandbox.output():
                markers.feed(stream, data)
                if results.is_due_a_flush:
                    await results.flush()
            markers.finish()
            masker.finish()
            await results.flush()
            self.transcript.end_output()
            return markers, await sandbox.wait()

    @property
    def _time_allowed(self) -> float:
        return self._work.limits.time - self._build.seconds

    @property
    def _time_before_grace(self) -> float:
        return self._time_allowed - self._work.within(self._time_allowed).limits.grace

    async def _kill_when_due(self, sandbox: Sandbox, began: float) -> None:
        if not await wait_for(self._stopping, began + self._time_before_grace - time.monotonic()):
            self.stop(verdict.timed_out(self._work))
        if not self._stopping_at_once.is_set():
            seconds_left = min(self._work.limits.grace, began + self._time_allowed - time.monotonic())
            async with alongside(grace.terminate(sandbox, seconds_left, self.transcript.note)):
                await wait_for(self._stopping_at_once, seconds_left)
        await sandbox.kill()

    async def _measure(self, sandbox: Sandbox, results: Results) -> None:
        while True:
            await asyncio.sleep(_MEASURE_INTERVAL / 2 if not self._peak_memory else _MEASURE_INTERVAL)
            with contextlib.suppress(Unavailable):  # a measurement trips over files that come and go
                self._peak_memory = max(self._peak_memory, await sandbox.memory_used())
                self.disk_used = await sandbox.disk_used() + results.disk_used
            if self.disk_used >= self._work.limits.disk:
                self.stop(verdict.out_of_disk(self._work.limits.disk))

    async def _resume_after_hold(self, sandbox: Sandbox, markers: MarkerReader, began: float) -> None:
        await markers.is_held.wait()
        if self.tunnels.shell:
            self.stop(await self.tunnels.shell.run(sandbox, deadline=began + self._time_allowed))
        else:
            await self.hooks.on_hold()
            await sandbox.resume()

    async def _resume_after_oom_kill(self, sandbox: Sandbox, markers: MarkerReader) -> None:
        await markers.tells_of_oom_kill.wait()
        await sandbox.examine_oom_kill()
        await sandbox.resume()

    # Once it has ended

    async def _judge(
        self, sandbox: Sandbox, results: Results, markers: MarkerReader, ending: Exit, run_seconds: float
    ) -> Outcome:
        if markers.ignored_failure:
            self.transcript.note(verdict.ignored_failure(self._work, *markers.ignored_failure))
        ended_by_itself_in_time = ending.status != 128 + signal.SIGKILL and run_seconds < self._time_before_grace
        if ended_by_itself_in_time and self._stopped_for == verdict.timed_out(self._work):
            self._stopped_for = None  # the limit fell while the engine was taking its sandbox down
        if not self._stopped_for and (ending.status or markers.first_failure or run_seconds > _TOO_BRIEF_TO_MEASURE):
            self.disk_used = await sandbox.disk_used() + results.disk_used
        evidence = verdict.Evidence(
            status=ending.status,
            step=markers.step,
            was_held=markers.is_held.is_set(),
            first_failure=markers.first_failure,
            stopped_for=self._stopped_for,
            killed_from_outside=ending.killed_from_outside,
            is_shell_unfit=markers.is_shell_unfit,
            shortage=ending.shortage,
            memory_limit=sandbox.memory_limit,
            disk_used=self.disk_used,
        )
        self.hooks.on_verdict(outcome := verdict.judge(self._work, evidence))
        return outcome

    async def _send_zip(self, sandbox: Sandbox, results: Results) -> tuple[int, LeftOut]:
        """Returns its size, and what it lacks. Where only /build is to be saved, that overlaps the engine's exit."""
        saves_more = results.choice.additions or self._volumes.are_writable
        if saves_more or not await unless(self._has_exited, sandbox.until_empty()):
            await self._has_exited.wait()
        await self._volumes.save(sandbox)
        await self.hooks.before_zip(results)
        file = results.new_file()
        left_out = await sandbox.collect(results.choice, self._work.limits, file)
        size = file.tell()
        await self.link.send_build(file)
        return size, left_out

    async def _destroy_sandboxes(self) -> None:
        await self._driver.destroy(self._id, self._free_gpus)

    def _free_gpus(self) -> None:
        if self.gpus:
            self.gpus = ()
            self._context.on_change()

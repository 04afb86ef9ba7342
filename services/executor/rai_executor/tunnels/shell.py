"""A job's shell. It belongs to the job and not to a connection, so that a user who is cut off can come back."""

import asyncio
import contextlib
import time
from collections import deque
from typing import NoReturn

from rai_executor.drivers import Sandbox
from rai_executor.tunnels.command import Command
from rai_executor.tunnels.connection import Connection
from rai_shared.errors import Refusal, Unavailable
from rai_shared.loops import Changes, alongside, unless, wait_for
from rai_shared.models.jobs import Outcome, Shell, State, Terminal
from rai_shared.models.output import Kind
from rai_shared.models.tunnels import TunnelEvent
from rai_shared.units import KIB, MINUTE, duration_text

_BASH_OR_ELSE_SH = ["/bin/sh", "-c", "command -v bash >/dev/null && exec bash; exec /bin/sh"]
_MAX_UNREAD = 256 * KIB
_PARTING_SECONDS = 5


class ShellSession:
    def __init__(self, shell: Shell, folder: str) -> None:
        self._shell, self._folder = shell, folder
        self._command: Command | None = None
        self._unread: deque[tuple[Kind, bytes]] = deque()
        self._unread_size = 0
        self._changes = Changes()
        self._user: Connection | None = None
        self._displaced = asyncio.Event()  # of that user
        self._was_attached = self._has_exited = False
        self._active_at = time.monotonic()
        self._outcome: Outcome | None = None
        self._is_over = asyncio.Event()

    def note_activity(self) -> None:
        self._active_at = time.monotonic()

    async def run(self, sandbox: Sandbox, deadline: float) -> Outcome:
        self.note_activity()
        try:
            async with (
                Command.start(sandbox, _BASH_OR_ELSE_SH, self._shell.terminal, self._folder) as self._command,
                alongside(self._collect(self._command), self._end_when_idle(), self._warn_of(deadline)),
            ):
                self._changes.announce()
                await self._is_over.wait()
        except Unavailable as error:  # another attempt would only repeat it to someone who is waiting
            return Outcome(state=State.FAILED, reason=f"its shell could not be started: {error}")
        assert self._outcome
        return self._outcome

    async def attach(self, user: Connection, terminal: Terminal | None) -> None:
        if bool(terminal) != bool(self._shell.terminal):
            how = "from a terminal" if self._shell.terminal else "with its commands piped in"
            raise Refusal(409, f"This shell can be attached only {how}. `rai exec` runs any other command beside it.")
        await self._changes.until(lambda: self._command)
        assert self._command
        self._displaced.set()
        self._user, self._displaced = user, (displaced := asyncio.Event())
        self.note_activity()
        try:
            await unless(displaced, self._serve(user, self._command, terminal))
            raise Refusal(409, "The shell was attached from somewhere else.")
        finally:
            if self._user is user:
                self._user = None
                self._changes.announce()
                if not (terminal or self._has_exited):  # some of its commands or their output may be lost
                    self._end(Outcome(state=State.CANCELLED, reason="the connection to its shell was lost"))

    async def _serve(self, user: Connection, command: Command, terminal: Terminal | None) -> NoReturn:
        await user.tell(TunnelEvent(event="open"))
        if terminal and self._was_attached:  # a change of size makes a prompt or an editor draw itself again
            await command.resize(terminal.rows, terminal.columns + 1)
            await asyncio.sleep(0.05)
        if terminal and (self._was_attached or terminal != self._shell.terminal):
            await command.resize(terminal.rows, terminal.columns)
        self._was_attached = True
        async with alongside(self._pass_output_to(user, command)):
            await user.pass_input_to(command)

    async def _pass_output_to(self, user: Connection, command: Command) -> None:
        while self._unread or not self._has_exited:
            await self._changes.until(lambda: self._unread or self._has_exited)
            if self._unread:
                await user.send(*self._take())
        await user.tell(command.last_word)

    async def _collect(self, command: Command) -> None:
        """While nobody is attached to its terminal, its programs go on and the oldest output is dropped."""
        has_terminal = bool(self._shell.terminal)
        async for chunk in command.output():
            self.note_activity()
            self._unread.append(chunk)
            self._unread_size += len(chunk[1])
            self._changes.announce()
            await self._changes.until(lambda: self._unread_size <= _MAX_UNREAD or (has_terminal and not self._user))
            while self._unread_size > _MAX_UNREAD:
                self._take()
        self._has_exited = True
        self._changes.announce()
        with contextlib.suppress(TimeoutError):  # the user leaves once all has arrived
            async with asyncio.timeout(_PARTING_SECONDS if has_terminal else None):
                await self._changes.until(lambda: self._was_attached and not self._user)
        self._end(_outcome_of(command.status))

    def _take(self) -> tuple[Kind, bytes]:
        chunk = self._unread.popleft()
        self._unread_size -= len(chunk[1])
        self._changes.announce()
        return chunk

    async def _end_when_idle(self) -> None:
        most = self._shell.max_idle
        notice = min(MINUTE, most / 2)
        while True:
            await asyncio.sleep((active_at := self._active_at) + most - notice - time.monotonic())
            if self._active_at == active_at:
                await self._warn(f"This shell is idle, and ends in {duration_text(notice)}. Press a key to keep it.")
                await asyncio.sleep(notice)
            if self._active_at == active_at:
                return self._end(Outcome(state=State.TIMED_OUT, reason=f"its shell was idle for {duration_text(most)}"))

    async def _warn_of(self, deadline: float) -> None:
        if (until_due := deadline - MINUTE - time.monotonic()) > 0 and not await wait_for(self._is_over, until_due):
            await self._warn("This shell reaches its time limit in 1m. What is in /build then comes back.")

    async def _warn(self, text: str) -> None:
        if self._user:
            await self._user.try_to_tell(TunnelEvent(event="note", text=text))

    def _end(self, outcome: Outcome) -> None:
        self._outcome = self._outcome or outcome
        self._is_over.set()


def _outcome_of(status: int | None) -> Outcome:
    if status is None:
        return Outcome(state=State.FAILED, reason="its shell was killed, or its engine cut it off")
    if status:
        return Outcome(state=State.FAILED, reason=f"its shell exited with status {status}", exit_code=status)
    return Outcome(state=State.SUCCEEDED, reason="its shell exited", exit_code=0)

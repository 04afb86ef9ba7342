"""The tunnels into one attempt. They open while its script runs, and close with it."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Sequence
from typing import NoReturn

import structlog

from rai_executor.drivers import Sandbox
from rai_executor.tunnels.command import Command, script_line
from rai_executor.tunnels.connection import Connection, GatewayOutOfReach
from rai_executor.tunnels.shell import ShellSession
from rai_shared.errors import Refusal, Unavailable
from rai_shared.loops import alongside
from rai_shared.models.jobs import Terminal, Work
from rai_shared.models.messages import TunnelOrder
from rai_shared.models.tunnels import TunnelEvent

log = structlog.get_logger()

MAX_TUNNELS = 64


class TunnelServer:
    def __init__(self, work: Work) -> None:
        self._work = work
        self.shell = ShellSession(work.shell, work.folder) if work.shell else None
        self._orders: asyncio.Queue[TunnelOrder] = asyncio.Queue(MAX_TUNNELS)
        self._tickets: deque[str] = deque(maxlen=1000)  # a gateway repeats its order until we have dialled
        self._open = 0

    def obey(self, order: TunnelOrder) -> None:
        if order.ticket not in self._tickets and not self._orders.full() and not self._work.grades:
            self._tickets.append(order.ticket)
            self._orders.put_nowait(order)

    async def run(self, sandbox: Sandbox) -> NoReturn:
        async with asyncio.TaskGroup() as tunnels:
            while True:
                tunnels.create_task(self._serve(await self._orders.get(), sandbox), name="tunnel")

    async def _serve(self, order: TunnelOrder, sandbox: Sandbox) -> None:
        """No tunnel's trouble reaches the job."""
        self._open += 1
        try:
            async with Connection.dial(order, self.shell.note_activity if self.shell else lambda: None) as user:
                await self._converse(user, sandbox)
        except GatewayOutOfReach as error:
            log.warning("the gateway is out of reach; see RAID_GATEWAY_URL", at=order.url, cause=str(error))
        except ConnectionError:
            pass
        except Exception:
            log.exception("tunnel failed")
        finally:
            self._open -= 1

    async def _converse(self, user: Connection, sandbox: Sandbox) -> None:
        try:
            request = await user.request()
            if self._open > MAX_TUNNELS:
                raise Refusal(429, f"A job takes {MAX_TUNNELS} commands and connections at once. Close some.")
            if request.port:
                await self._run(user, sandbox, script_line("connect", request.port), None)
            elif request.command:
                await self._run(user, sandbox, request.command, request.terminal)
            elif self.shell:
                await self.shell.attach(user, request.terminal)
            else:
                raise Refusal(409, "This job has no shell. Ask for a command or a port.")
        except Refusal as refusal:
            await user.try_to_tell(TunnelEvent(event="error", text=str(refusal)))
        except Unavailable as error:
            await user.try_to_tell(TunnelEvent(event="error", text=f"The job could not be entered: {error}."))
        except asyncio.CancelledError:
            await user.try_to_tell(TunnelEvent(event="ended"))
            raise

    async def _run(self, user: Connection, sandbox: Sandbox, argv: Sequence[str], terminal: Terminal | None) -> None:
        async def pass_output() -> None:
            async for kind, data in command.output():
                await user.send(kind, data)
            await user.tell(command.last_word)

        async with Command.start(sandbox, argv, terminal, self._work.folder) as command:
            with contextlib.suppress(ConnectionError):  # the user leaves once all has arrived, or sooner
                await user.tell(TunnelEvent(event="open"))
                async with alongside(pass_output()):
                    await user.pass_input_to(command)
            await command.hang_up()

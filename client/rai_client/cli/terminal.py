"""The user's own terminal, lent to a program in a job: each key goes there as it is, Ctrl-C too."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rai_client.api import Json
from rai_client.cli.console import Console, is_terminal

if TYPE_CHECKING:
    from rai_client.api.tunnel import Tunnel

# Leaves an editor's screen, shows the cursor, and ends mouse reports and bracketed paste.
_RESET = b"\x1b[?1047l\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1006l\x1b[?2004l\x1b[0m\r\n"
_SIZE_INTERVAL = 0.1  # Windows has no signal for it


def own_terminal() -> Json | None:
    """As the service takes one. None unless both stdin and stdout are a terminal."""
    if not (sys.stdin and sys.stdin.isatty() and is_terminal(sys.stdout)):
        return None
    name = os.environ.get("TERM", "")
    return {"name": name if re.fullmatch(r"[\w.+-]{1,64}", name, re.ASCII) else "xterm-256color", **_size()}


class Session:
    """Joins stdin, stdout and stderr to one tunnel after another."""

    def __init__(self, terminal: Json | None, console: Console) -> None:
        self.terminal, self._console = terminal, console
        self._tunnel: Tunnel | None = None

    @property
    def has_begun(self) -> bool:
        return bool(self._tunnel)

    def run(self, tunnel: Tunnel) -> int:
        """Returns the command's status."""
        from rai_client.api.tunnel import NOTE, STDOUT

        is_first, self._tunnel = not self.has_begun, tunnel
        with _raw_mode() if self.terminal else contextlib.nullcontext():
            if is_first:
                threading.Thread(target=self._pass_input, daemon=True).start()
            if is_first and self.terminal:
                threading.Thread(target=self._pass_size, daemon=True).start()
            for kind, data in tunnel.output():
                if kind == NOTE:
                    self._console.interject(data.decode())
                else:
                    self._console.pass_on(data, sys.stdout if kind == STDOUT else sys.stderr)
        return tunnel.status

    def _pass_input(self) -> None:
        assert self._tunnel
        # Unbuffered, or Python could not end while this thread holds the buffer's lock. stdin may be closed.
        with contextlib.suppress(OSError), open(0, "rb", buffering=0, closefd=False) as stdin:
            while data := stdin.read(1 << 18):
                self._tunnel.write(data)
        self._tunnel.end_input()

    def _pass_size(self) -> None:
        assert self._tunnel
        assert self.terminal
        known = {name: self.terminal[name] for name in ("rows", "columns")}
        with contextlib.suppress(OSError):  # the window has been closed
            while True:
                if (size := _size()) != known:
                    self._tunnel.resize(**(known := size))
                time.sleep(_SIZE_INTERVAL)


def _size() -> dict[str, int]:
    size = os.get_terminal_size(sys.stdout.fileno())
    return {"rows": min(size.lines or 24, 10_000), "columns": min(size.columns or 80, 10_000)}


@contextlib.contextmanager
def _raw_mode() -> Iterator[None]:
    with _keys_as_bytes():
        try:
            yield
        except BaseException:  # the program had no chance to tidy up
            sys.stdout.buffer.write(_RESET)
            sys.stdout.buffer.flush()
            raise


if sys.platform == "win32":

    @contextlib.contextmanager
    def _keys_as_bytes() -> Iterator[None]:
        import ctypes
        import msvcrt

        virtual_terminal_input = 0x200  # alone, it also turns off echo, line editing and Ctrl-C
        os.system("")  # as a side effect, the console starts to honour escape codes
        handle, earlier = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stdin.fileno())), ctypes.c_ulong()
        ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(earlier))
        ctypes.windll.kernel32.SetConsoleMode(handle, virtual_terminal_input)
        try:
            yield
        finally:
            ctypes.windll.kernel32.SetConsoleMode(handle, earlier)

else:

    @contextlib.contextmanager
    def _keys_as_bytes() -> Iterator[None]:
        import termios
        import tty

        earlier = termios.tcgetattr(sys.stdin)
        tty.setraw(sys.stdin, termios.TCSADRAIN)  # which keeps what was typed ahead
        try:
            yield
        finally:
            termios.tcsetattr(sys.stdin, termios.TCSADRAIN, earlier)

"""The user's screen. The client's own words go to stderr; the job's bytes pass through untouched."""

from __future__ import annotations

import os
import sys
import time
from typing import TextIO

from rai_client.reporter import Reporter

BOLD, DIM, RED, GREEN, YELLOW = "1", "2", "31", "32", "33"


def is_terminal(stream: TextIO) -> bool:
    """Windows calls NUL a tty too, but it has no size."""
    try:
        os.get_terminal_size(stream.fileno())
    except OSError:
        return False
    return stream.isatty()


class Console(Reporter):
    def __init__(self, *, color: bool = True, verbose: bool = False, debug: bool = False) -> None:
        plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        self.is_live = color and not plain and is_terminal(sys.stderr)
        self._verbose, self._debug = verbose, debug
        self._bullet = "✱" if sys.stderr.encoding.lower().startswith("utf") else "*"
        self._progress_shown = False
        self._progress_at = 0.0
        self._mid_line = False
        if self.is_live and sys.platform == "win32":
            os.system("")  # as a side effect, the console starts to honour escape codes

    def say(self, text: str, style: str = "") -> None:
        stamp = time.strftime("[%H:%M:%S] ") if self._verbose else ""
        line = f"{self._bullet} {stamp}{text}"
        self._clear()
        start = "\n" if self._mid_line else ""
        self._mid_line = False
        self._write(f"{start}\x1b[{style}m{line}\x1b[0m\n" if self.is_live and style else f"{start}{line}\n")

    def warn(self, text: str) -> None:
        self.say(f"Warning: {text}", YELLOW)

    def error(self, text: str) -> None:
        self.say(text, RED)

    def interject(self, text: str) -> None:
        """Into a job's own screen, while the terminal may be raw."""
        self._write(f"\a\r\n\x1b[{YELLOW}m{self._bullet} {text}\x1b[0m\r\n" if self.is_live else f"\r\n{text}\r\n")

    def detail(self, text: str) -> None:
        if self._verbose or self._debug:
            self.say(text, DIM)

    def debug(self, text: str) -> None:
        if self._debug:
            self.say(text, DIM)

    def progress(self, text: str, *, is_news: bool = False) -> None:
        """A line that the next replaces. Only a terminal gets it."""
        is_due = not self._progress_shown or time.monotonic() > self._progress_at + 0.1
        if self.is_live and not self._mid_line and (is_due or is_news):
            self._progress_shown, self._progress_at = True, time.monotonic()
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            self._write(f"\r\x1b[K\x1b[{DIM}m{self._bullet} {text[: width - 3]}\x1b[0m")

    def transfer(self, verb: str, done: int, total: int) -> None:
        if self.is_live:
            from rai_client.formatting import size

            filled = 20 * min(done, total) // max(total, 1)
            self.progress(f"{verb} [{'#' * filled:-<20}] {size(done)} of {size(total)}", is_news=done >= total)

    def pass_on(self, data: bytes, stream: TextIO) -> None:
        self._clear()
        stream.buffer.write(data)
        stream.buffer.flush()
        if stream is sys.stderr or stream.isatty():
            self._mid_line = not data.endswith(b"\n")

    def _clear(self) -> None:
        if self._progress_shown:
            self._progress_shown = False
            self._write("\r\x1b[K")

    def _write(self, text: str) -> None:
        sys.stderr.write(text)
        sys.stderr.flush()

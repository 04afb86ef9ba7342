"""A program on a terminal of its own, at which a test types."""

import contextlib
import os
import pty
import re
import select
import subprocess
import termios
import time


class Terminal:
    def __init__(self, command, env=None, cwd=None, size=(24, 200)):
        self._ours, self._theirs = pty.openpty()
        self.resize(*size)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._theirs)
        self.process = subprocess.Popen(["setsid", "--ctty", *map(str, command)], env=env, cwd=cwd, **streams)
        self._unread = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)
        os.close(self._theirs)

    @property
    def is_raw(self):
        return not termios.tcgetattr(self._theirs)[3] & termios.ICANON

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._ours, (rows, columns))

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def expect(self, pattern, seconds=120):
        """Returns what was shown up to the end of the match, which is then behind us."""
        deadline = time.monotonic() + seconds
        while not (found := re.search(pattern, self._unread)):
            assert time.monotonic() < deadline, f"{pattern!r} was not shown after {self._unread[-2000:]!r}"
            has_ended = self.process.poll() is not None
            assert self._read() or not has_ended, f"It ended without {pattern!r}, after {self._unread[-2000:]!r}"
        shown, self._unread = self._unread[: found.end()], self._unread[found.end() :]
        return shown

    def finish(self):
        """Its status, and the rest of what it showed."""
        while self.process.poll() is None:
            self._read()
        while self._read():
            pass
        assert "Traceback" not in self._unread, self._unread
        return self.process.returncode, self._unread

    def _read(self):
        with contextlib.suppress(OSError):
            if select.select([self._ours], [], [], 0.05)[0]:
                self._unread += (text := os.read(self._ours, 65536).decode(errors="replace"))
                return text
        return ""

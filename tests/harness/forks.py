"""Starts `rai` and `raid` from a process that has imported them, since imports are most of what a start costs.

What starts is a process of its own that runs the same `main`. Any other command starts afresh, and so do these two
with other settings for Python itself, as an earlier release has, or outside a test, as in a benchmark.
`as_user` is the first words of a command that make it another user's.
"""

import atexit
import contextlib
import functools
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

RAI, RAID = (Path(sys.executable).with_name(name) for name in ("rai", "raid"))
_READ_AT_THE_START = "PYTHON", "LANG", "LC_", "TZ", "SSL_", "LD_"


def clean_environment():
    """Also with cached bytecode, as an installed program has."""
    foreign = ("RAI_", "RAID_", "DOCKER_", "PYTHONDONTWRITEBYTECODE")
    return {name: value for name, value in os.environ.items() if not name.startswith(foreign)}


def _read_at_the_start(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_THE_START)}


_SERVERS_ENVIRONMENT = clean_environment()


def can_fork(command, env):
    return (
        "PYTEST_CURRENT_TEST" in os.environ
        and Path(command[0]) in (RAI, RAID)
        and _read_at_the_start(env) == _read_at_the_start(_SERVERS_ENVIRONMENT)
    )


def run(command, env, cwd=None, text=True, as_user=(), **options):
    """As `subprocess.run`, with the output captured."""
    if options or not can_fork(command, env):
        return subprocess.run([*as_user, *command], env=env, cwd=cwd, capture_output=True, text=text, **options)
    mode = "w+" if text else "w+b"
    with tempfile.TemporaryFile(mode) as stdout, tempfile.TemporaryFile(mode) as stderr:
        process = Fork(command, env, stdout, stderr, cwd, as_user)
        try:
            process.wait()
        finally:
            process.send_signal(signal.SIGKILL)
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, process.returncode, stdout.read(), stderr.read())


class Fork:
    """As much of `subprocess.Popen` as the tests use. It leads a session of its own, and has no input."""

    def __init__(self, command, env, stdout, stderr, cwd=None, as_user=()):
        self.args, self.returncode, self._polling = list(map(str, command)), None, threading.Lock()
        ours, theirs = socket.socketpair()
        with ours, theirs, open(os.devnull) as stdin:
            descriptors = [each.fileno() for each in (theirs, stdin, stdout, stderr)]
            socket.send_fds(_server_of(Path(command[0]).name, *as_user), [b"."], descriptors)
            folder = cwd or ("/" if as_user else os.getcwd())
            ours.sendall(json.dumps([self.args, env, folder], default=str).encode() + b"\n")
            self._answers = ours.detach()
        self.pid = self._next_answer()

    def poll(self, timeout=0):
        with self._polling:
            if self.returncode is None and _is_readable(self._answers, timeout):
                self.returncode = self._next_answer()
                os.close(self._answers)
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def _next_answer(self):
        with open(self._answers, "rb", buffering=0, closefd=False) as answers:
            return int(answers.readline())


def _is_readable(descriptor, timeout):
    (poller := select.poll()).register(descriptor, select.POLLIN)
    return bool(poller.poll(timeout and timeout * 1000))


@functools.cache
def _server_of(program, *as_user):
    """Its socket. It ends when that is closed."""
    ours, theirs = socket.socketpair()
    with theirs:
        command = [*as_user, sys.executable, "-P", Path(__file__).with_name("fork_server.py"), program]
        server = subprocess.Popen(
            command, env=_SERVERS_ENVIRONMENT, stdin=theirs, stdout=subprocess.DEVNULL, start_new_session=True
        )
    atexit.register(server.wait)
    atexit.register(ours.close)
    return ours

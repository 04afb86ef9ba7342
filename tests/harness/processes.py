"""Child processes that the tests own, and waiting for a condition."""

import asyncio
import contextlib
import itertools
import os
import signal
import socket
import subprocess
import time

from tests.harness.forks import Fork, can_fork

# Below the kernel's range for outgoing connections, so that a restarted server finds its port still free.
_ports = itertools.count(10_000 + os.getpid() % 40 * 500)


def free_port():
    for port in _ports:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(condition, timeout=45, what=None):
    """Returns the condition's first true value. A long wait asks less often, since asking may cost a process."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < timeout, f"gave up waiting for {what or condition}"
        time.sleep(min(max(0.05, waited / 20), 0.5))
    return value


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def is_cgroup_removed(cgroup):
    """It is busy until its last process is gone."""
    for folder, _, _ in os.walk(cgroup, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(folder)
    return not cgroup.exists()


@contextlib.contextmanager
def running(thing):
    try:
        yield thing.start()
    finally:
        thing.stop()


class Process:
    """Can be stopped and started again. Its output goes to a file."""

    def __init__(self, command, log, env=None, as_user=(), **options):
        self.command, self.log, self.env, self._options = [str(word) for word in command], log, env, options
        self._as_user, self.popen = as_user, None

    def start(self):
        with self.log.open("ab") as log:
            if self.env and not self._options and can_fork(self.command, self.env):
                self.popen = Fork(self.command, self.env, log, log, as_user=self._as_user)
            else:
                self.popen = subprocess.Popen(
                    [*self._as_user, *self.command], env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                    start_new_session=True, **self._options,
                )  # fmt: skip
        return self

    @property
    def is_running(self):
        return self.popen is not None and self.popen.poll() is None

    def wait_until(self, condition, timeout=90):
        def holds():
            assert self.is_running, f"{self.command} has exited:\n{self.log.read_text(errors='replace')[-3000:]}"
            return condition()

        return eventually(holds, timeout, what=self.command)

    def send(self, number):
        """To its whole group, since some servers start through a script."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.popen.pid, number)

    def kill(self):
        self.send(signal.SIGKILL)
        self.popen.wait()

    def stop(self, number=signal.SIGTERM):
        if self.is_running:
            self.send(signal.SIGCONT)
            self.popen.send_signal(number)
            try:
                self.popen.wait(45)
            except subprocess.TimeoutExpired:
                self.kill()
                raise

"""Imports `rai` or `raid` once, and forks a process that runs its `main` for each request. forks.py is the other end.

A request is a socket and the three standard streams. On the socket comes a line of JSON with the command, variables
and folder, and back go two lines: the process's id, and at its end its status.
"""

import contextlib
import gc
import importlib
import json
import os
import pkgutil
import socket
import sys

_RAIDS_MODULES = (
    "rai_admin.commands.parser", "rai_admin.bootstrap.services", "rai_admin.doctor",
    "rai_archiver.service", "rai_executor.service", "rai_gateway.service", "rai_scheduler.service",
    "rai_shared.store.sqlite", "rai_shared.store.mongodb", "rai_shared.bus.memory", "rai_shared.bus.rabbitmq",
    "rai_executor.drivers.docker.driver", "rai_executor.drivers.kubernetes.driver", "uvloop",
)  # fmt: skip


def load_rai():
    import rai_client.cli.commands as commands

    for module in pkgutil.walk_packages(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name)
    return importlib.import_module("rai_client.cli").main


def load_raid():
    sys.modules["rich"] = None  # as its `main` has it
    for name in _RAIDS_MODULES:
        importlib.import_module(name)
    from rai_admin import cli
    from rai_admin.bootstrap import client_file, client_wheel

    client_file.plain_client()  # each gateway would pack these anew
    client_wheel.unfinished_wheel()
    return cli.main


def serve(requests):
    """Returns only in a forked process, once that is as the request says."""
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if not os.fork():
            requests.close()
            return fork_and_report(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        reap()
    reap()
    os._exit(0)


def reap():
    """Were they ignored instead, their CPU time would be missing from that of the test run."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def fork_and_report(connection, *streams):
    if pid := os.fork():
        try:
            os.write(connection, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    with open(connection) as request:
        sys.argv, variables, folder = json.loads(request.readline())
        os.write(connection, b"%d\n" % os.getpid())
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(folder)


if __name__ == "__main__":
    gc.disable()
    main = {"rai": load_rai, "raid": load_raid}[sys.argv[1]]()
    gc.freeze()
    gc.enable()
    serve(socket.socket(fileno=os.dup(0)))
    sys.exit(main())

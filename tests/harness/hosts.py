"""Two machines in one: a Docker engine in each of two network namespaces, with a cable between them."""

import contextlib
import secrets
import subprocess
import sys

from tests.harness.processes import Process, running
from tests.harness.servers import DockerEngine


class Host:
    def __init__(self, folder, address):
        self.namespace, self.address = f"rai-{secrets.token_hex(3)}", address
        self._inside = "nsenter", f"--net=/run/netns/{self.namespace}"
        self.engine = DockerEngine(folder, prefix=self._inside, bridge=True)

    def run(self, *words, check=True):
        return subprocess.run([*self._inside, *map(str, words)], check=check, capture_output=True, text=True)

    def addresses(self):
        lines = self.run("ip", "-4", "-o", "address", "show", "scope", "global").stdout.splitlines()
        return [line.split()[3].partition("/")[0] for line in lines]

    @contextlib.contextmanager
    def listening(self, port):
        """On all of its addresses."""
        command = [*self._inside, sys.executable, "-m", "http.server", "--directory", self.engine.folder / "bin", port]
        with running(Process(command, self.engine.folder / "listener.log")) as listener:
            listener.wait_until(
                lambda: not self.run("curl", "--noproxy", "*", f"{self.address}:{port}", check=False).returncode
            )
            yield

    def job_networks(self):
        return self.engine.docker("network", "ls", "-q", "--filter=name=rai-job-").stdout.split()


@contextlib.contextmanager
def swarm_of_two(folder):
    manager, worker = hosts = Host(folder / "a", "10.99.0.1"), Host(folder / "b", "10.99.0.2")
    with contextlib.ExitStack() as stack:
        for host in hosts:
            subprocess.run(["ip", "netns", "add", host.namespace], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", host.namespace])
        manager.run("ip", "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", worker.namespace)
        for host in hosts:
            host.run("ip", "address", "add", f"{host.address}/24", "dev", "cable")
            for link in ("lo", "cable"):
                host.run("ip", "link", "set", link, "up")
            stack.callback(_unmount_below, host.engine.folder)
            stack.enter_context(running(host.engine))
        manager.engine.docker("swarm", "init", "--advertise-addr", manager.address)
        token = manager.engine.docker("swarm", "join-token", "-q", "worker").stdout.decode().strip()
        worker.engine.docker("swarm", "join", "--advertise-addr", worker.address, "--token", token, manager.address)
        yield hosts


def _unmount_below(folder):
    for namespace in folder.glob("exec/netns/*"):
        subprocess.run(["umount", namespace], capture_output=True)

"""The real parts, each with a folder of its own and bound to loopback."""

import atexit
import json
import os
import platform
import secrets
import shutil
import socket
import subprocess
import urllib.request

import pytest

from rai_executor.drivers.docker.daemon import flags_to_stand_apart
from tests.harness.processes import Process, free_port, listens

S3_KEYS = "test-access-key", "test-secret-key"
REGISTRY_LOGIN = "ada", "correct-horse-battery"
REGISTRY_PASSWORD_HASH = "$2b$04$lQOcrJHHLOuZelx2pIFi0eCvS9S8HMfi1nXRN.a1WhsDD2XUquBNS"
_NO_ROUTING = "--iptables=false", "--ip-forward=false", "--ip-masq=false"


def program(name, instead=""):
    """Skips loudly where it cannot be had, and never in CI on a machine that can have it."""
    if path := shutil.which(name):
        return path
    message = f"{name} is not installed; ./scripts/test installs it where it can. {instead}"
    if os.environ.get("CI") and platform.machine() == "x86_64":
        pytest.fail(message)
    pytest.skip(message)


def _no_bridge():
    """`none` makes an engine delete docker0, so beside the machine's own engine it gets a bridge that leads nowhere."""
    if not os.path.exists("/sys/class/net/docker0"):
        return "none"
    name, address = f"rai-test{os.getpid()}", f"198.18.{os.getpid() % 256}.1/24"
    if not os.path.exists(f"/sys/class/net/{name}"):
        subprocess.run(f"ip link add {name} type bridge && ip address add {address} dev {name}", shell=True, check=True)
        atexit.register(subprocess.run, ["ip", "link", "delete", name])
    return name


class DockerClient:
    url: str

    @property
    def settings(self):
        return {"docker_host": self.url}

    @property
    def environment(self):
        return {}

    def docker(self, *words, check=True, **options):
        result = subprocess.run(["docker", "-H", self.url, *map(str, words)], capture_output=True, **options)
        assert not (check and result.returncode), result.stderr
        return result

    def containers(self, label="rai.executor", name=""):
        return self.docker("ps", "-aq", f"--filter=label={label}", f"--filter=name={name}").stdout.decode().split()

    def job_containers(self, label="rai.executor"):
        """Without those that wait in a pool."""
        return self.containers(label, name=".job-")

    def jobs_of(self, executor):
        return self.job_containers(f"rai.executor={executor}")

    def sandboxes_of(self, attempt):
        return self.containers(name=f".job-{attempt.job}-")

    def names(self):
        return self.docker("ps", "-a", "--format={{.Names}}").stdout.decode().split()

    def inspect(self, name):
        return json.loads(self.docker("inspect", name).stdout)[0]


class DockerEngine(DockerClient, Process):
    def __init__(self, folder, *, prefix=(), bridge=False):
        self.folder, self.url = folder, f"unix://{folder}/docker.sock"
        # An engine that finds this hook accepts DeviceRequests. It stands in for GPUs, which we lack.
        hook = folder / "bin" / "nvidia-container-runtime-hook"
        hook.parent.mkdir(parents=True)
        hook.write_text("#!/bin/sh\n")
        hook.chmod(0o755)
        # The other image store would leave the tests' images in the machine's containerd, outside this folder.
        (folder / "daemon.json").write_text(json.dumps({"features": {"containerd-snapshotter": False}}))
        command = [
            *prefix, program("dockerd"), f"--config-file={folder}/daemon.json", f"--data-root={folder}/data",
            f"--exec-root={folder}/exec", f"--pidfile={folder}/pid", f"--host={self.url}", "--shutdown-timeout=2",
            *flags_to_stand_apart(f"test-{secrets.token_hex(4)}"),
            *([] if bridge else [f"--bridge={_no_bridge()}", *_NO_ROUTING]),
        ]  # fmt: skip
        super().__init__(command, folder / "log", os.environ | {"PATH": f"{hook.parent}:{os.environ['PATH']}"})

    def listener(self):
        """On the engine's machine."""
        return socket.create_server(("127.0.0.1", 0))

    def reach(self, port):
        """Makes sure that the engine can reach a port of this machine's loopback."""

    def kill_from_outside(self, attempt):
        self.docker("kill", *self.sandboxes_of(attempt))

    def start(self):
        super().start()
        self.wait_until(lambda: self.docker("version", check=False).returncode == 0)
        return self

    def stop(self):
        super().stop()
        subprocess.run(["umount", self.folder / "exec/netns/default"], capture_output=True)


class RabbitMQ(Process):
    def __init__(self, folder, config="", **advanced):
        """`advanced` is for settings that rabbitmq.conf has no name for."""
        folder.mkdir()
        self.port, epmd_port = free_port(), free_port()
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}/"
        (folder / "rabbitmq.conf").write_text(f"listeners.tcp.1 = 127.0.0.1:{self.port}\n{config}")
        terms = ", ".join(f"{{{name}, {value}}}" for name, value in advanced.items())
        (folder / "advanced.config").write_text(f"[{{rabbit, [{terms}]}}].")
        (folder / "plugins").write_text("[].")
        # The script on the PATH changes to a folder and a user of its own; this is the one behind it.
        wrapper = program("rabbitmq-server", "Or name a broker in RAI_TEST_AMQP_URL.")
        prefix = os.path.dirname(os.path.dirname(wrapper))
        self._bin = next(filter(os.path.isdir, [f"{prefix}/lib/rabbitmq/sbin", "/usr/lib/rabbitmq/bin"]))
        env = os.environ | {
            "HOME": str(folder),
            "ERL_EPMD_PORT": str(epmd_port),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(folder / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+sbwt none +sbwtdcpu none +sbwtdio none "
            "-kernel inet_dist_use_interface {127,0,0,1}",
        }
        # Started here, or Erlang would leave one behind as a daemon.
        self._epmd = Process([program("epmd"), "-port", epmd_port], folder / "epmd.log", env)
        super().__init__([f"{self._bin}/rabbitmq-server"], folder / "log", env, cwd=folder)

    def start(self):
        if not self._epmd.is_running:
            self._epmd.start()
        super().start()
        self.wait_until(lambda: listens(self.port))
        return self

    def stop(self):
        if self.popen:
            self.kill()
        self._epmd.stop()

    def control(self, *words):
        return subprocess.run([f"{self._bin}/rabbitmqctl", *words], env=self.env, capture_output=True, check=True)


class MongoDB(Process):
    def __init__(self, folder):
        folder.mkdir()
        self.port = free_port()
        self.url = f"mongodb://127.0.0.1:{self.port}"
        mongod = program("mongod", "Or name a server in RAI_TEST_MONGO_URL.")
        command = [mongod, "--dbpath", folder, "--port", self.port, "--bind_ip", "127.0.0.1", "--nounixsocket"]
        command += ["--setParameter", "diagnosticDataCollectionEnabled=false"]  # which it would gather each second
        super().__init__([*command, "--wiredTigerCacheSizeGB", "0.5"], folder.with_suffix(".log"))

    def start(self):
        super().start()
        self.wait_until(lambda: listens(self.port))
        return self

    def stop(self):
        if self.popen:
            self.kill()


class S3(Process):
    def __init__(self, folder):
        folder.mkdir()
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        credentials = [{"accessKey": S3_KEYS[0], "secretKey": S3_KEYS[1]}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = {part: free_port() for part in ("master", "volume", "filer")} | {"s3": self.port}
        command = [program("weed"), "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
        command += [f"-{part}.port={port}" for part, port in ports.items()]
        command += [f"-{part}.port.grpc={free_port()}" for part in ports]
        command += [f"-s3.config={folder}/s3.json", "-s3.port.iceberg=0", "-master.raftHashicorp", "-volume.max=100"]
        super().__init__([*command, "-master.volumeSizeLimitMB=1024"], folder / "log", cwd=folder)
        self._filer = f"http://127.0.0.1:{ports['filer']}"

    def start(self):
        super().start()
        self.wait_until(lambda: listens(self.port))
        urllib.request.urlopen(urllib.request.Request(f"{self._filer}/buckets/rai/", method="POST")).close()
        return self

    def stop(self):
        if self.popen:
            self.kill()

    def settings(self, prefix):
        return {
            "s3_url": f"s3://rai/{prefix}",
            "s3_endpoint": self.endpoint,
            "s3_region": "us-east-1",
            "s3_access_key": S3_KEYS[0],
            "s3_secret_key": S3_KEYS[1],
        }


class Registry(Process):
    def __init__(self, folder, **config):
        folder.mkdir()
        self.port = free_port()
        self.host = f"127.0.0.1:{self.port}"
        config |= {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": str(folder)}},
            "http": {"addr": self.host},
        }
        (folder / "config.yml").write_text(json.dumps(config))
        super().__init__([program("docker-registry"), "serve", folder / "config.yml"], folder / "log")

    def start(self):
        super().start()
        self.wait_until(lambda: listens(self.port))
        return self

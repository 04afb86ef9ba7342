"""A private Slurm of one node on loopback, as the peer."""

import os
import secrets
import shutil
import socket
import subprocess

from tests.harness.processes import Process, free_port

PROGRAMS = "munged", "slurmctld", "slurmd", "sinfo", "srun"


def is_installed():
    return all(map(shutil.which, PROGRAMS))


class Slurm:
    def __init__(self, folder):
        folder.mkdir()
        key, munge, host = folder / "key", folder / "munge.sock", socket.gethostname().partition(".")[0]
        key.touch(0o600)
        key.write_bytes(secrets.token_bytes(128))
        (folder / "slurm.conf").write_text(f"""
            ClusterName=bench
            SlurmctldHost={host}(127.0.0.1)
            SlurmctldPort={free_port()}
            SlurmdPort={free_port()}
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            AuthInfo=socket={munge}
            StateSaveLocation={folder}/state
            SlurmdSpoolDir={folder}/spool
            SlurmctldPidFile={folder}/slurmctld.pid
            SlurmdPidFile={folder}/slurmd.pid
            ProctrackType=proctrack/linuxproc
            MpiDefault=none
            NodeName={host} NodeAddr=127.0.0.1
            PartitionName=bench Nodes=ALL Default=YES
        """)
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # unused; the other kind needs systemd
        self._munge, self._env = munge, os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
        munged = ["munged", "--foreground", "--force", f"--key-file={key}", f"--socket={munge}"]
        munged += [f"--pid-file={folder}/munged.pid", f"--seed-file={folder}/seed"]
        self._daemons = [
            Process(command, folder / f"{command[0]}.log", self._env)
            for command in (munged, ["slurmctld", "-D"], ["slurmd", "-D"])
        ]

    def start(self):
        munged, controller, node = self._daemons
        munged.start().wait_until(self._munge.exists)
        controller.start()
        node.start().wait_until(lambda: self._run("sinfo", "-h", "-o%T").stdout.strip() == b"idle")
        return self

    def stop(self):
        for daemon in reversed(self._daemons):
            daemon.stop()

    def srun(self, *words):
        result = self._run("srun", *words)
        assert result.returncode == 0, result.stderr

    def _run(self, *words):
        return subprocess.run(words, env=self._env, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)

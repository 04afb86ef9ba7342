"""A private Slurm of two nodes on loopback, with memory limits, pre-emption and Apptainer.

Each node has processes of its own, so killing it is a real failure. Its GPUs are files that Slurm counts.
"""

import contextlib
import os
import pwd
import secrets
import shlex
import shutil
import socket
import stat
import subprocess
import sys
from pathlib import Path

from tests.harness.processes import Process, eventually, free_port, is_cgroup_removed
from tests.harness.servers import program
from tests.harness.slurm.account import Account

CHECKOUT = Path(__file__).parents[3]
USER = pwd.getpwnam("nobody")
GPUS = "a100", "t4"  # one on each node
LOST_ANSWER = """"$real" "$@" >/dev/null
echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2; exit 1"""
_WRAPPED = "sbatch", "srun", "squeue", "scancel", "scontrol", "apptainer"
_CPUS = 6
# A stand-in for the faults that cannot be had on demand. It also counts calls.
_WRAPPER = """#!/bin/bash
real={real}
echo "{name} $*" >>{folder}/calls
[ ! -e {folder}/bin/{name}.fault ] || . {folder}/bin/{name}.fault
exec "$real" "$@"
"""


class Cluster:
    def __init__(self, folder):
        self.folder, self.node_disk, self._name = folder, folder / "node-disk", f"rai{secrets.token_hex(3)}"
        self.node_names = [f"{self._name}-{gpu}" for gpu in GPUS]
        tools = os.environ.get("RAI_TEST_APPTAINER", f"{CHECKOUT}/.servers/apptainer/bin")
        path = f"{tools}:{os.environ['PATH']}:/usr/sbin"
        self._real = {name: shutil.which(name, path=path) or program(name) for name in _WRAPPED}
        self._environment = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": path}
        self._cleanup = contextlib.ExitStack()

    def start(self):
        self._lay_out()
        self._cleanup.callback(self._remove_cgroups)
        files = {"key-file": "munge.key", "socket": "munge.sock", "pid-file": "munge.pid", "seed-file": "seed"}
        flags = [f"--{flag}={self.folder / name}" for flag, name in files.items()]
        munged = self._launch("munged", program("munged"), "--foreground", "--force", *flags)
        munged.wait_until((self.folder / "munge.sock").exists)
        self.controller = self._launch("controller", program("slurmctld"), "-D")
        own_processes = [*self._view("--pid", "--fork", "--kill-child", "--mount-proc"), "sh", "-c", '"$@" & wait', "-"]
        self.nodes = {
            name: self._launch(name, *own_processes, program("slurmd"), "-D", "-N", name) for name in self.node_names
        }
        self.wait_until_idle()
        self.give(home := self.folder / "home")
        environment = {
            "HOME": str(home),
            "USER": USER.pw_name,
            "APPTAINER_MKSQUASHFS_ARGS": "-noD -noF",  # or each job would inflate its image's files anew
            "PATH": f"{self.folder}/bin:{self._environment['PATH']}",
        }
        as_user = ["setpriv", f"--reuid={USER.pw_uid}", f"--regid={USER.pw_gid}", "--clear-groups"]
        self.account = Account(home, self._environment | environment, [*self._view(), *as_user], self)
        return self

    def stop(self):
        self._cleanup.close()

    def give(self, folder):
        folder.mkdir(exist_ok=True)
        os.chown(folder, USER.pw_uid, USER.pw_gid)

    def run(self, *words):
        """As its staff."""
        result = subprocess.run(list(map(str, words)), env=self._environment, capture_output=True, text=True)
        assert not result.returncode, result.stderr
        return result.stdout

    def wait_until_idle(self):
        def states():
            with contextlib.suppress(AssertionError):
                return self.run("sinfo", "--noheader", "--partition=main", "--format=%D %T")

        eventually(lambda: states() == f"{len(GPUS)} idle\n", what="Slurm's nodes")

    def node_of(self, slurm_job):
        return self.run("squeue", "--noheader", f"--jobs={slurm_job}", "--format=%N").strip()

    def pre_empt(self, node):
        whole_node = "--partition=urgent", f"--nodelist={node}", "--mem=4000M", f"--cpus-per-task={_CPUS}"
        self.run("sbatch", *whole_node, "--output=/dev/null", "--chdir=/", "--wrap=sleep 1")

    def fail_node(self, name):
        """Its processes die at once, and Slurm learns of it as it would after SlurmdTimeout."""
        self.nodes[name].kill()
        self.run("scontrol", "update", f"NodeName={name}", "State=DOWN", "Reason=failed")

    def mend_node(self, name):
        self.nodes[name].start()
        with contextlib.suppress(AssertionError):  # it may have returned by itself
            self.run("scontrol", "update", f"NodeName={name}", "State=RESUME")

    @contextlib.contextmanager
    def fault(self, name, lines):
        """Bash that runs before the program, which is `$real`."""
        (file := self.folder / f"bin/{name}.fault").write_text(lines)
        try:
            yield
        finally:
            file.unlink()

    def calls(self, name=""):
        return [line for line in (self.folder / "calls").read_text().splitlines() if line.startswith(name)]

    def _launch(self, name, *command):
        process = Process(command, self.folder / f"{name}.log", self._environment).start()
        self._cleanup.callback(process.kill)
        return process

    def _view(self, *flags):
        """A command's first words. In its own mounts a user may use FUSE, and Python even if that is in root's home."""
        needed = {Path(each).resolve() for each in (CHECKOUT, sys.prefix, sys.base_prefix)}
        hidden = {path: closed for path in sorted(needed) if (closed := _first_closed(path))}
        lines = [f"exec {10 + number}<{shlex.quote(str(path))}" for number, path in enumerate(hidden)]
        lines += [f"mount -t tmpfs -o mode=755 none {shlex.quote(str(closed))}" for closed in set(hidden.values())]
        for number, path in enumerate(map(shlex.quote, map(str, hidden)), 10):
            lines += [f"mkdir -p {path}", f"mount -c --rbind /proc/self/fd/{number} {path}", f"exec {number}<&-"]
        lines += [f"mount --bind {self.folder}/fuse /dev/fuse", "cd /", 'exec "$@"']
        return ["unshare", "--mount", *flags, "bash", "-ec", "\n".join(lines), "-"]

    def _lay_out(self):
        folder, host = self.folder, socket.gethostname().partition(".")[0]
        (folder / "bin").mkdir(parents=True)
        folder.chmod(0o755)
        self.give(self.node_disk)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))
        (folder / "calls").touch()
        os.chown(folder / "calls", USER.pw_uid, USER.pw_gid)
        for name, device in {"fuse": os.makedev(10, 229), "gpu": os.makedev(1, 7)}.items():
            os.mknod(folder / name, stat.S_IFCHR, device)
            (folder / name).chmod(0o666)
        scripts = {name: _WRAPPER.format(name=name, real=real, folder=folder) for name, real in self._real.items()}
        for name, text in (scripts | {"prolog": f"#!/bin/sh\necho export TMPDIR={self.node_disk}\n"}).items():
            (folder / "bin" / name).write_text(text)
            (folder / "bin" / name).chmod(0o755)
        nodes = dict(zip(self.node_names, GPUS, strict=True))
        (folder / "gres.conf").write_text(
            "".join(f"NodeName={name} Name=gpu Type={gpu} File={folder}/gpu\n" for name, gpu in nodes.items())
        )
        version = (
            "IgnoreSystemd=yes" if Path("/sys/fs/cgroup/cgroup.controllers").exists() else "CgroupPlugin=cgroup/v1"
        )
        (folder / "cgroup.conf").write_text(f"{version}\nConstrainRAMSpace=yes\nConstrainSwapSpace=yes\n")
        node_lines = "\n".join(
            f"NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={free_port()} CPUs={_CPUS} RealMemory=4000 "
            f"Gres=gpu:{gpu}:1"
            for name, gpu in nodes.items()
        )
        (folder / "slurm.conf").write_text(f"""
            ClusterName={self._name}
            SlurmctldHost={host}(127.0.0.1)
            SlurmctldPort={free_port()}
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            AuthInfo=socket={folder}/munge.sock
            StateSaveLocation={folder}/state
            SlurmdSpoolDir={folder}/spool-%n
            SlurmctldPidFile={folder}/controller.pid
            SlurmdPidFile={folder}/%n.pid
            SlurmdParameters=config_overrides
            ReturnToService=2
            ProctrackType=proctrack/cgroup
            TaskPlugin=task/cgroup
            TaskProlog={folder}/bin/prolog
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU_Memory
            SchedulerParameters=bf_interval=2
            PreemptType=preempt/partition_prio
            PreemptMode=CANCEL
            GresTypes=gpu
            MpiDefault=none
            {node_lines}
            PartitionName=main Nodes=ALL Default=YES MaxTime=2-00:00:00
            PartitionName=brief Nodes=ALL MaxTime=1
            PartitionName=urgent Nodes=ALL PriorityTier=10 PreemptMode=OFF
        """)

    def _remove_cgroups(self):
        for cgroup in Path("/sys/fs/cgroup").glob(f"*/*{self._name}*"):
            eventually(lambda cgroup=cgroup: is_cgroup_removed(cgroup))


def _first_closed(path):
    return next((folder for folder in reversed(path.parents) if not folder.stat().st_mode & stat.S_IXOTH), None)

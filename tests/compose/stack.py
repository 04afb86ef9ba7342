"""The compose file on an engine in a network namespace of its own, so that no bridge, rule or port is the host's."""

import json
import resource
import secrets
import subprocess

from tests.compose.base_images import TOP
from tests.harness.forks import RAI, clean_environment
from tests.harness.servers import DockerEngine, program

FLEET_ADDRESS = "192.0.2.1"  # the namespace's own


def isolated_engine(folder):
    set_up = f'ip link set lo up && ip address add {FLEET_ADDRESS}/32 dev lo && exec "$@"'
    return DockerEngine(folder, prefix=["unshare", "--net", "sh", "-c", set_up, "-"], bridge=True)


class Stack:
    def __init__(self, folder, engine):
        """The folder is the project's, as a checkout would be, so that the operator's own files are left alone."""
        self.folder, self.engine = folder, engine
        self.inside = ["nsenter", f"--net=/proc/{engine.popen.pid}/ns/net"]
        self.variables = {f"RAI_{name}_PASSWORD": secrets.token_hex(24) for name in ("BROKER", "EXECUTOR", "DATABASE")}
        self.variables |= {"RAI_DOCKER_SOCKET": engine.folder / "docker.sock", "RAI_EXECUTOR_DATA": folder / "jobs"}
        self.variables["RAI_OPEN_FILES"] = min(65536, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        self._env = clean_environment() | {"DOCKER_HOST": engine.url, "RAI_PROFILE": str(folder / "profile")}
        folder.mkdir()
        listing = ["git", "-c", "safe.directory=*", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        files = subprocess.check_output(listing, cwd=TOP)
        subprocess.run(["xargs", "-0", "cp", "--parents", "-t", folder], input=files, cwd=TOP, check=True)

    def compose(self, *words):
        (self.folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in self.variables.items()))
        return self._run(program("docker-compose"), *words)

    def up(self, executors=2):
        self.compose("up", "--wait", "--wait-timeout=300", f"--scale=executor={executors}")

    def raid(self, *words):
        return self.compose("exec", "-T", "gateway", "raid", *words)

    def rai(self, *words, typed=""):
        return self._run(RAI, *words, typed=typed)

    def project(self, spec):
        project = self.folder / f"project-{secrets.token_hex(4)}"
        project.mkdir()
        (project / "rai_build.yml").write_text(spec)
        return project

    def submit(self, spec):
        return self.rai("-p", self.project(spec), "--detach").strip()

    def job(self, job_id):
        return json.loads(self.rai("status", job_id, "--json"))

    def ready_executors(self):
        executors = json.loads(self.raid("fleet", "--json"))["executors"]
        return [executor["name"] for executor in executors if executor["status"] == "ready"]

    def _run(self, *words, typed=""):
        result = subprocess.run(
            [*self.inside, *map(str, words)],
            cwd=self.folder, env=self._env, input=typed, capture_output=True, text=True,
        )  # fmt: skip
        assert result.returncode == 0, (result.stdout + result.stderr)[-5000:]
        return result.stdout

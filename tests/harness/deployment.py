"""A running RAI of either size, made of real `raid` processes."""

import asyncio
import itertools
import secrets
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aio_pika
import yaml

from rai_admin.bootstrap.adapters import open_store
from rai_admin.commands.users import add_user, new_user
from rai_shared.models.messages import AttemptId
from rai_shared.models.users import Grants, Membership
from rai_shared.settings import Settings
from tests.harness import forks
from tests.harness.clients import Student, http
from tests.harness.forks import RAID, clean_environment
from tests.harness.images import BASH
from tests.harness.processes import Process, eventually, free_port
from tests.harness.slurm.account import Account


def variables(settings):
    return {f"RAID_{name.upper()}": str(value) for name, value in settings.items()}


def run_async(coroutine):
    """From a plain test or an async one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


class Service(Process):
    def __init__(self, command, log, env, prefix=(), as_user=()):
        super().__init__([*prefix, RAID, command], log, env, as_user)
        self.url = f"http://{env['RAID_LISTEN']}"

    def is_healthy(self):
        try:
            return http("GET", f"{self.url}/healthz").status == 200
        except OSError:
            return False

    def wait_until_healthy(self):
        self.wait_until(self.is_healthy)
        return self

    def stop(self):
        super().stop(signal.SIGINT)


class Deployment:
    """Embedded, or a cluster if it is given `amqp_url` and `mongo_url`. A broker serves one cluster at a time.

    Its engine is a Docker engine, a Kubernetes namespace or an account on a Slurm cluster.
    """

    def __init__(self, folder, engine, **settings):
        self.folder, self.engine, self._as_operator = folder, engine, ()
        if isinstance(engine, Account):
            engine.cluster.give(folder)
            self._as_operator = engine.prefix
        self.is_cluster = "amqp_url" in settings
        self.settings = {
            "data": folder / "data",
            "listen": f"127.0.0.1:{free_port()}",
            "default_image": BASH,
            **engine.settings,
            "slots": 4,
            "gpus": "none",
            "log_level": "debug",
        } | settings
        if self.is_cluster:
            self.settings["mongo_url"] += f"/rai-{secrets.token_hex(4)}"
            self.settings["archiver_url"] = f"http://127.0.0.1:{free_port()}"
        self.url = f"http://{self.settings['listen']}"
        self.services = {}
        self.release = {}  # the variables that make `raid` an earlier release's
        self._names = itertools.count()
        self._earlier_containers = set(engine.job_containers())

    def start(self, executors=1):
        if not self.is_cluster:
            self.launch("serve", listen=self.settings["listen"])
        else:
            run_async(_forget_old_messages(self.settings["amqp_url"]))
            self.launch("gateway", listen=self.settings["listen"])
            self.launch("archiver", listen=self.settings["archiver_url"].removeprefix("http://"))
            self.launch("scheduler")
            for number in range(executors):
                self.launch("executor", f"executor-{number}", name=f"executor-{number}")
        for service in self.services.values():
            service.wait_until_healthy()
        return self

    def launch(self, command, key=None, /, *, prefix=(), **settings):
        settings = self.settings | {"listen": f"127.0.0.1:{free_port()}"} | settings
        if command == "executor":  # it must get by without these
            settings = {
                name: value for name, value in settings.items() if not name.startswith(("mongo", "s3", "archiver"))
            }
        env = self._environment(settings)
        service = Service(command, self.folder / f"{key or command}.log", env, prefix, self._as_operator)
        self.services[key or command] = service
        return service.start()

    def stop(self):
        for service in reversed(self.services.values()):
            service.stop()
        assert "Traceback" not in self.logs(), self.logs()[self.logs().find("Traceback") :][:5000]
        if self.engine.is_running and all(service.popen.returncode >= 0 for service in self.services.values()):
            eventually(
                lambda: set(self.engine.job_containers()) <= self._earlier_containers, 10, "its containers to go"
            )

    def logs(self):
        return "".join(service.log.read_text() for service in self.services.values())

    def raid(self, *words, check=True, **settings):
        env = self._environment(self.settings | settings)
        result = forks.run([RAID, *map(str, words)], env, as_user=self._as_operator)
        assert "Traceback" not in result.stderr, result.stderr
        assert not (check and result.returncode), result.stderr
        return result

    def student(self, team=None, **grants):
        """A new user. Quicker than `raid user add`, which has tests of its own."""
        name = f"student{next(self._names)}"

        async def add():
            settings = Settings(**self.settings)
            async with open_store(settings) as store:
                membership = Membership(course="default", team=team, grants=Grants(**grants))
                return await add_user(store, settings, new_user(name, membership))

        return self.student_with(run_async(add()))

    def student_with(self, profile):
        fields = yaml.safe_load(profile)["profile"]
        home = self.folder / f"home-{fields['username']}-{secrets.token_hex(2)}"
        home.mkdir()
        (home / ".rai_profile").write_text(profile)
        return Student(home, fields, clean_environment())

    def containers_of(self, job_id):
        return self.engine.sandboxes_of(AttemptId(job=job_id, number=0))

    def wait_until_nothing_is_left(self):
        """Of any job: no container, no mount and no file. Containers that wait in a pool have their empty folders."""
        work = Path(self.settings["data"], "work")

        def leftovers():
            if isinstance(self.engine, Account):
                return self.engine.leftovers(work)
            names = self.engine.names()
            mounts = [line for line in Path("/proc/mounts").read_text().splitlines() if str(work) in line]
            places = [*mounts, *map(str, work.glob("*/rai-*"))]
            return self.engine.job_containers() + [each for each in places if not any(name in each for name in names)]

        eventually(lambda: not leftovers(), what="the jobs' containers, mounts and files to go")

    def _environment(self, settings):
        return clean_environment() | self.engine.environment | self.release | variables(settings)


async def _forget_old_messages(url):
    async with await aio_pika.connect(url) as connection:
        await (await connection.channel()).queue_delete("rai.scheduler")

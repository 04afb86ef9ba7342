"""The chaos run at scale: real services and servers, simulated executors, and jobs of several kinds."""

import asyncio
import io
import random
import time
import zipfile
from types import SimpleNamespace

import uvloop

from rai_admin.bootstrap.adapters import open_blobs, open_store
from rai_shared.http.client import client_session
from rai_shared.logs import configure_logging
from rai_shared.loops import alongside
from rai_shared.models import output
from rai_shared.models.blob_keys import build_key, log_key
from rai_shared.models.users import STAFF
from rai_shared.settings import Settings
from tests.faults.chaos import FAULTS, Result
from tests.faults.inspection import times_logged, wait_for_status
from tests.faults.simulated.executor import Executor
from tests.faults.simulated.user import ASSIGNMENT, VOLUME, User
from tests.harness.course import publish
from tests.harness.volumes import files_in

NO_ENGINE = SimpleNamespace(settings={}, environment={}, job_containers=list, is_running=False)
SETTINGS = {"log_level": "info", "max_rate": 10**6, "max_submissions": 10**6}
_EXECUTORS, _MOST_USERS = 10, 100


class SimulatedChaos:
    def __init__(self, cluster, broker, database, seed):
        self._cluster, self._settings, self._dice = cluster, Settings(**cluster.settings), random.Random(seed)
        self._parts = cluster.services | {"RabbitMQ": broker, "MongoDB": database}
        self._users, self._executors, self._result = [], [], Result()

    def run(self, jobs, rounds):
        """Each round strikes every kind of fault once. Jobs flow until there are enough and the last has struck."""
        configure_logging("error")
        publish(self._cluster, ASSIGNMENT)
        students = [self._cluster.student() for _ in range(min(jobs // 100 + 1, _MOST_USERS))]
        faults = [fault for _ in range(rounds) for fault in self._dice.sample(FAULTS, len(FAULTS))]
        began = time.monotonic()
        uvloop.run(self._play(students, jobs, faults))
        self._result.seconds = time.monotonic() - began
        uvloop.run(self._audit())
        return self._result

    async def _play(self, students, jobs, faults):
        async def use(user):
            await user.upload()
            while self._submitted() < jobs or self._result.faults.total() < len(faults):
                await user.run_a_batch()

        async with client_session(self._settings.idle_timeout) as session:
            self._users = [User(student, session) for student in students]
            self._executors = [Executor(f"executor-{each}", self._settings, session) for each in range(_EXECUTORS)]
            async with alongside(*(each.run() for each in self._executors)), asyncio.TaskGroup() as group:
                for user in self._users:
                    group.create_task(use(user))
                for index, fault in enumerate(faults, 1):
                    await _until(lambda index=index: self._submitted() >= index * jobs // (len(faults) + 1))
                    await self._strike(fault)

    def _submitted(self):
        """With a grader for each submission."""
        return sum(len(user.jobs) + len(user.submissions) for user in self._users)

    async def _strike(self, fault):
        busy = self._dice.choice(await _until(lambda: [each for each in self._executors if each.is_busy]))
        if fault == "executor":
            busy.kill()
        elif fault == "frozen executor":
            busy.is_frozen = True
            await asyncio.to_thread(wait_for_status, self._cluster, busy.name, "gone")
            busy.is_frozen = False
        else:
            await asyncio.to_thread(self._parts[fault].kill)
            await asyncio.sleep(self._dice.uniform(0, 2))
            await asyncio.to_thread(self._parts[fault].start)
        for service in self._cluster.services.values():
            await asyncio.to_thread(service.wait_until_healthy)
        self._result.faults[fault] += 1

    async def _audit(self):
        async with open_store(self._settings) as store:
            async with asyncio.timeout(200 + self._submitted() / 50):
                while await store.output.attempts():  # noqa: ASYNC110 - another process does it
                    await asyncio.sleep(2)
            assert not await store.jobs.live()
            assert not await store.submissions.pending()
            graders = set()
            for user in self._users:
                await self._audit_jobs_of(user, store)
                submissions = await store.submissions.get_many(user.submissions)
                scores = {each.id: each.grade.score for each in submissions}
                assert scores == {job_id: user.jobs[job_id].number for job_id in user.submissions}
                graders.update(each.grade.grader for each in submissions)
                assert files_in(user.student, VOLUME) == {"out": user.last_writer.text}
            async for grader in store.jobs_of(STAFF):
                assert grader.id in graders, "a submission was graded twice"
                self._count(grader)
        assert self._result.states.total() == self._submitted()
        assert max(times_logged(self._cluster, "job ended").values()) == 1

    async def _audit_jobs_of(self, user, store):
        jobs, blobs = [job async for job in store.jobs_of(user.student.name)], open_blobs(self._settings)

        async def content_of(key):
            return b"".join([block async for block in blobs.read(key)])

        assert {job.id for job in jobs} == user.jobs.keys(), "a job is lost, or a repeated request made a second"
        for job in jobs:
            expected = user.jobs[job.id]
            assert (job.state, job.attempt) == (expected.state, user.attempts_seen[job.id]), "it ended twice"
            self._count(job)
            if job.started_at:
                [chunk] = output.decode(await content_of(log_key(job.id, job.attempt)))
                built = zipfile.ZipFile(io.BytesIO(await content_of(build_key(job.id, job.attempt))))
                assert chunk.data == built.read("out") == expected.text.encode(), job

    def _count(self, job):
        self._result.states[job.state] += 1
        self._result.attempts[job.attempt] += 1
        self._result.setbacks.update(each.reason.replace(f" {each.executor}", "") for each in job.setbacks)


async def _until(condition):
    while not (value := condition()):  # noqa: ASYNC110 - many tasks have a part in it
        await asyncio.sleep(0.05)
    return value

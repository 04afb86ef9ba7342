"""A user who submits one batch of jobs after another, through any fault, and knows what must become of each."""

import asyncio
import contextlib
from typing import NamedTuple

import aiohttp

from tests.harness.clients import spec_of, tar_of

ASSIGNMENT = "name: lab1\ngrade: {run: [cat out]}\nscore: {pattern: 'Job ([0-9]+)', best: highest}"
VOLUME = "data"
_WRITING = spec_of("true", volumes={VOLUME: {"path": "/out", "write": True}})
_PATIENCE = 600  # seconds for one batch


class Expected(NamedTuple):
    number: int  # among its owner's; a submission's score
    state: str

    @property
    def text(self):
        return f"Job {self.number}\n"


class User:
    def __init__(self, student, session):
        self.student, self._session = student, session
        self.jobs, self.submissions = {}, []  # by id, what is expected; and ids
        self.attempts_seen = {}  # by id: the one in which it was seen to end
        self.last_writer = None
        self._source, self._saved_version = None, 0

    async def upload(self):
        self._source = (await self._ask("POST", "/v1/sources", data=tar_of({"rai_build.yml": spec_of("true")})))["id"]

    async def run_a_batch(self):
        """Nine jobs and a grader."""
        async with asyncio.timeout(_PATIENCE):
            good, bad = await self._submit(), await self._submit("failed")
            writer = await self._submit(spec=_WRITING)
            child = await self._submit(after=[good])
            await self._submit(after=[child, writer])
            await self._submit("cancelled", after=[good, bad])
            self.submissions.append(submission := await self._submit(assignment="lab1"))
            await self._submit()
            await self._submit()
            ends = {job_id: await self._end_of(job_id) for job_id in list(self.jobs)[len(self.attempts_seen) :]}
            assert ends[child]["started_at"] >= ends[good]["ended_at"], "a child ran before its parent had ended"
            self._note_write(ends[writer])
            while (receipt := await self._ask("GET", f"/v1/submissions/{submission}?wait=10"))["state"] == "pending":
                pass
            assert receipt["score"] == self.jobs[submission].number, receipt

    async def _submit(self, state="succeeded", **options):
        expected = Expected(len(self.jobs) + 1, state)
        variables = {"TEXT": expected.text, "STATUS": "7" if state == "failed" else "0"}
        request = {"source": self._source, "environment": variables, **options}
        job = await self._ask("POST", "/v1/jobs", {"Idempotency-Key": f"job-{expected.number}"}, json=request)
        self.jobs[job["id"]] = expected
        return job["id"]

    async def _end_of(self, job_id):
        while not (job := await self._ask("GET", f"/v1/jobs/{job_id}?wait=10"))["ended_at"]:
            pass
        assert job["state"] == self.jobs[job_id].state, job
        self.attempts_seen[job_id] = job["attempt"]
        return job

    def _note_write(self, job):
        [volume] = job["volumes"]
        assert (volume["saved"], volume["conflict_count"]) == (self._saved_version + 1, 0), job
        self.last_writer, self._saved_version = self.jobs[job["id"]], volume["saved"]

    async def _ask(self, method, path, headers=(), **body):
        url, headers = self.student.url + path, self.student.keys | dict(headers)
        while True:
            with contextlib.suppress(aiohttp.ClientError):
                async with self._session.request(method, url, headers=headers, **body) as answer:
                    if answer.ok:
                        return await answer.json()
                    assert answer.status == 503, await answer.text()
            await asyncio.sleep(0.3)

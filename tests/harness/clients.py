"""A user, who has the `rai` command and plain HTTP."""

import base64
import contextlib
import io
import itertools
import json
import os
import pty
import subprocess
import tarfile
import urllib.error
import urllib.request
import zipfile
from typing import NamedTuple

import yaml

from tests.harness import forks
from tests.harness.forks import RAI
from tests.harness.processes import eventually
from tests.harness.terminal import Terminal

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Answer(NamedTuple):
    status: int
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def detail(self):
        assert self.headers.get_content_type() == "application/problem+json"
        return self.json["detail"]


def http(method, url, body=None, headers=None):
    try:
        response = _direct.open(urllib.request.Request(url, body, headers or {}, method=method), timeout=200)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return Answer(response.status, response.headers, response.read())


def basic(access_key, secret_key):
    return {"Authorization": "Basic " + base64.b64encode(f"{access_key}:{secret_key}".encode()).decode()}


def spec_of(
    *commands,
    image=None,
    keep_going=False,
    build_image=None,
    launch=None,
    setup=None,
    volumes=None,
    secrets=None,
    **resources,
):
    spec = {"rai": {"version": "0.2", "image": image}, "resources": resources}
    spec["commands"] = {"build": list(commands), "keep_going": keep_going}
    if volumes:
        spec["volumes"] = volumes
    if setup:
        spec["commands"]["setup"] = setup
    if launch:
        spec["commands"]["launch"] = launch
    if build_image:
        spec["commands"]["build_image"] = build_image
    if secrets:
        spec["secrets"] = secrets
    return yaml.safe_dump(spec, sort_keys=False)


def tar_of(files, mode="w:gz"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as tar:
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return packed.getvalue()


def zip_of(job):
    answer = http("GET", job["build_url"])
    assert answer.status == 200
    return zipfile.ZipFile(io.BytesIO(answer.body))


class Student:
    def __init__(self, home, profile, environment):
        self.home, self.profile, self.name, self.url = home, profile, profile["username"], profile["url"]
        self.keys = basic(profile["access_key"], profile["secret_key"])
        self.env = environment | {"HOME": str(home), "TERM": "xterm", "NO_COLOR": "", "XDG_CACHE_HOME": ""}
        self._projects = itertools.count()

    # With the `rai` command

    def project(self, *commands, files=None, **spec):
        folder = self.home / f"project{next(self._projects)}"
        for name, content in {"rai_build.yml": spec_of(*commands, **spec), **(files or {})}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder

    def rai(self, *words, env=None, text=True, cwd=None, **options):
        result = forks.run([RAI, *map(str, words)], self.env | (env or {}), cwd or self.home, text, **options)
        assert "Traceback" not in str(result.stderr), result.stderr
        return result

    def run(self, *commands, **spec):
        return self.rai("-p", self.project(*commands, **spec))

    @contextlib.contextmanager
    def started(self, *words, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        with subprocess.Popen([RAI, *map(str, words)], env=self.env | (env or {}), cwd=self.home, **options) as client:
            try:
                yield client
            finally:
                client.kill()

    def terminal(self, *words, env=None, cwd=None):
        return Terminal([RAI, *words], self.env | (env or {}), cwd or self.home)

    def on_a_terminal(self, *words, env=None):
        ours, theirs = pty.openpty()
        with self.started(*words, env=env, stdout=theirs, stderr=theirs) as client, open(ours, "rb", 0) as screen:
            os.close(theirs)
            shown = b""
            with contextlib.suppress(OSError):  # EIO is a terminal's end of file
                while block := screen.read(65536):
                    shown += block
            return client.wait(), shown.decode()

    # Over HTTP

    def http(self, method, path, body=None, headers=None):
        if isinstance(body, dict):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json"} | (headers or {})
        return http(method, self.url + path, body, self.keys | (headers or {}))

    def post(self, *commands, files=None, query="", headers=None, **spec):
        body = tar_of({"rai_build.yml": spec_of(*commands, **spec), **(files or {})})
        return self.http("POST", f"/v1/jobs{query}", body, headers)

    def submit(self, *commands, **spec):
        answer = self.post(*commands, **spec)
        assert answer.status == 201, answer.body
        return answer.json["id"]

    def set_secret(self, name, value):
        assert self.http("PUT", f"/v1/secrets/{name}", {"value": value}).status == 200

    def job(self, job_id):
        return self.http("GET", f"/v1/jobs/{job_id}").json

    def wait(self, job_id):
        job = self.http("GET", f"/v1/jobs/{job_id}?wait=180").json
        assert job["ended_at"], job
        return job

    def finish(self, *commands, **spec):
        return self.wait(self.submit(*commands, **spec))

    def log(self, job):
        return self.http("GET", f"/v1/jobs/{job if isinstance(job, str) else job['id']}/log").body

    def events(self, job, query=""):
        return self.http("GET", f"/v1/jobs/{job if isinstance(job, str) else job['id']}/events{query}").body.decode()

    def wait_for_output(self, job_id, text):
        eventually(lambda: text.encode() in self.log(job_id), what=f"{text!r} from job {job_id}")

    def cancel(self, *job_ids):
        for job_id in job_ids:
            self.http("DELETE", f"/v1/jobs/{job_id}")
        return [self.wait(job_id) for job_id in job_ids]

"""Tries a built client on the system that built it: `python tests/release/smoke.py dist/rai`.

The service does not run on macOS or Windows, so a stand-in takes the upload and serves one job's results.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

LIMITS = dict.fromkeys(["max_files", "max_upload", "max_unpacked", "max_disk"], 1 << 20)
ANSWERS = {
    "/v1/whoami": {"username": "ada"},
    "/v1/check": {"spec": {}, "warnings": [], "limits": LIMITS},
    "/v1/sources": {"id": "source"},
    "/v1/jobs": {"id": "job1", "jobs": [], "next": None},
}
received = {}


def results():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("sub/result.txt", "42")
    return packed.getvalue()


class StandIn(BaseHTTPRequestHandler):
    def do_GET(self):
        route = self.path.partition("?")[0]
        job = {"id": "job1", "state": "succeeded", "ended_at": "now", "build_size": len(results())}
        job["build_url"] = f"http://{self.headers['Host']}/v1/builds/job1/1/build.zip?signature=none"
        body = results() if route.endswith(".zip") else json.dumps(ANSWERS.get(route, job)).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        while self.headers["Transfer-Encoding"] and (chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]):
            body += chunk
        received[self.path] = body
        self.do_GET()

    def log_message(self, *_):
        pass


def try_client(client, home, url):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("RAI_", "HOME", "XDG_"))}
    env["USERPROFILE" if os.name == "nt" else "HOME"] = str(home)
    command = [sys.executable, "-I", "-S", client] if client.suffix == ".pyz" else [client]

    def rai(*words, typed=""):
        return subprocess.check_output([*command, *words], input=typed, env=env, cwd=home, text=True, timeout=120)

    print(rai("version"), end="")
    assert rai("buildtime")[:4].isdigit()
    assert "--keep-going" in rai("completion", "bash")
    rai("login", typed=f"{url}\naccess\nsecret\n")
    assert "secret_key: secret" in (home / ".rai_profile").read_text()
    assert rai("history") == "You have no jobs yet.\n"

    rai("init", "-p", "lab")
    for name, content in {"go": b"#!/bin/sh\r\n", "a.o": b"", ".raiignore": b"*.o\r\n"}.items():
        (home / "lab" / name).write_bytes(content)
    assert rai("-p", "lab", "--detach") == "job1\n"
    with tarfile.open(fileobj=io.BytesIO(received["/v1/sources"])) as tar:
        assert sorted(tar.getnames()) == [".raiignore", "go", "rai_build.yml"]
        assert (tar.getmember("go").mode & 0o100, tar.extractfile("go").read()) == (0o100, b"#!/bin/sh\n")

    rai("download", "job1", "-o", "out")
    assert (home / "out/sub/result.txt").read_text() == "42"


if __name__ == "__main__":
    with HTTPServer(("127.0.0.1", 0), StandIn) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try_client(Path(sys.argv[1]).resolve(), Path(folder), f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    print(f"{sys.argv[1]} works.")

"""`rai exec`, `rai cp` and `rai forward`."""

import os
import re
import socket
import subprocess
from pathlib import Path

import aiohttp
import pytest
import trustme

from rai_shared.units import MIB
from tests.harness.clients import http
from tests.harness.course import hand_in, publish
from tests.harness.images import BUSYBOX
from tests.harness.processes import eventually


@pytest.fixture
def job(student):
    job_id = student.submit("echo up", "sleep 600")
    yield job_id
    student.cancel(job_id)


@pytest.mark.both_sizes
def test_a_command_has_the_jobs_files_and_variables_and_its_own_streams_and_status(student, job):
    data = os.urandom(3 * MIB)
    script = 'cat; echo "$PWD $RAI_JOB_ID $1" >&2; exit 9'
    result = student.rai("exec", job[:5], "--", "sh", "-c", script, "sh", "-- $x", input=data, text=False)
    assert (result.returncode, result.stdout == data, result.stderr) == (9, True, f"/build {job} -- $x\n".encode())
    assert student.rai("exec", "--", "no-such-program", input="").returncode == 127
    assert student.log(job) == b"up\n"


def test_on_a_terminal_it_has_one(student, job):
    with student.terminal("exec", "--", "sh", "-c", "stty size; sleep 600") as terminal:
        terminal.expect("24 200")
        terminal.type("\x03")
        assert terminal.finish()[0] == 130


def test_a_slow_reader_holds_no_memory_and_loses_nothing_and_one_who_leaves_ends_the_command(service, student, job):
    def memory():
        status = Path(f"/proc/{service.services['serve'].popen.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) * 1024

    def written():
        return student.rai("exec", "--", "cat", "count", input="").stdout

    script, before = "for n in $(seq 200); do head -c 1048576 /dev/zero; echo $n >count; done", memory()
    with student.started("exec", "--", "sh", "-c", script, stdin=subprocess.DEVNULL) as client:
        assert client.stdout.read(1) == b"\0"
        eventually(lambda: written() == written() == written(), what="the writer to be held up")
        assert int(written()) < 100
        assert memory() < before + 30 * MIB
        assert sum(map(len, iter(lambda: client.stdout.read(MIB), b""))) == 200 * MIB - 1
    with student.started("exec", "--", "sh", "-c", "echo up; sleep 777; :", stdin=subprocess.DEVNULL) as client:
        assert client.stdout.readline() == b"up\n"
    sleepers = "ps -o args | grep -Ec '^sleep (600|777|86400)'"  # the job, that command, and what waits to be hung up
    eventually(lambda: student.rai("exec", "--", "sh", "-c", sleepers, input="").stdout == "1\n")


def test_files_and_folders_are_copied_both_ways(student, job):
    (folder := student.home / "a b").mkdir()
    (folder / "empty").mkdir()
    (folder / "-data").write_bytes(data := os.urandom(MIB))
    (folder / "-data").chmod(0o755)

    def copy(origin, destination):
        result = student.rai("cp", origin, destination)
        assert result.returncode == 0, result.stderr

    copy("a b", f"{job}:/build")
    copy("a b/-data", "last:renamed")
    student.rai("exec", "--", "sh", "-c", "ln -s ../renamed 'a b/link'; ln 'a b/-data' 'a b/twin'", input="")
    copy(f"{job}:/build/a b/", "back")
    copy(":renamed", "back/empty")
    copy(":a b/-data", "lone")
    for name in ("back/-data", "back/link", "back/twin", "back/empty/renamed", "lone"):
        assert ((student.home / name).read_bytes() == data, os.access(student.home / name, os.X_OK)) == (True, True)
    for words, cause in {
        (":missing", "."): "there is no such file",
        ("missing", ":."): "missing cannot be used",
        ("lone", ":/no/such/folder"): "could not be copied",
        ("lone", "back"): "must be in a job",
    }.items():
        result = student.rai("cp", *words)
        assert (result.returncode, cause in result.stderr) == (125, True), result.stderr


@pytest.mark.parametrize("relay", ["python3", "bash", "nc"])
def test_a_port_is_forwarded_to_loopback_until_the_job_ends(request, student, relay):
    image = request.getfixturevalue("debian") if relay == "python3" else BUSYBOX if relay == "nc" else None
    server = ["python3", "-m", "http.server", "8888"] if relay == "python3" else ["httpd", "-f", "-p", "8888"]
    job_id = student.submit("cp /src/data .", "sleep 600", image=image, files={"data": (data := os.urandom(2 * MIB))})
    with student.started("forward", "0:8888") as forward:
        url = forward.stdout.readline().decode().strip()
        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as early:
            assert early.recv(1) == b""
        assert b"cannot be reached" in forward.stderr.readline() + forward.stderr.readline()
        student.rai("exec", "--", "sh", "-c", '"$@" >/dev/null 2>&1 &', "sh", *server, input="")

        def fetched():
            try:
                return http("GET", f"{url}/data").body
            except OSError:
                return None

        assert eventually(fetched) == data
        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as until_it_closes:
            until_it_closes.sendall(b"GET /data HTTP/1.0\r\n\r\n")
            assert b"".join(iter(lambda: until_it_closes.recv(MIB), b"")).endswith(data)
        student.cancel(job_id)
        assert forward.wait() == 0
    assert "has ended" in student.rai("forward", "0:8888").stderr


async def test_only_its_owner_enters_a_job_and_nobody_a_submission(service, student, job):
    publish(service, "name: lab1\nspec: {commands: {build: [sh /src/run.sh]}}")
    submission = hand_in(student, "sleep 600")
    staff = service.student_with(service.raid("user", "add", "ta", "--role", "staff").stdout)
    session = {"Authorization": f"Bearer {student.http('POST', '/v1/session').json['token']}"}
    assert "Nobody may enter a submission" in student.rai("exec", submission, "--", "true").stderr
    assert "can enter it" in staff.rai("exec", job, "--", "true").stderr
    assert "You have no job" in service.student().rai("exec", job, "--", "true").stderr
    student.cancel(submission)
    async with aiohttp.ClientSession(service.url) as client:
        for path, headers, status in [
            (f"/v1/jobs/{job}/tunnel", session, 403),
            (f"/v1/jobs/{job}/tunnel", student.keys | {"Origin": service.url}, 403),
            ("/v1/tunnels", {"RAI-Ticket": "made-up"}, 404),
        ]:
            with pytest.raises(aiohttp.WSServerHandshakeError, match=f"^{status}"):
                await client.ws_connect(path, headers=headers)
        for request, cause in {"{}": "has no shell", '{"port": 0}': "port", "nonsense": "not valid"}.items():
            async with client.ws_connect(f"/v1/jobs/{job}/tunnel", headers=student.keys) as tunnel:
                await tunnel.send_str(request)
                assert cause in (await tunnel.receive_json())["text"]
    assert student.job(job)["state"] == "running"


def test_the_executor_trusts_the_gateways_own_certificate_under_any_name(deploy, tmp_path):
    trustme.CA().issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "tls.pem")
    service = deploy(start=False, tls_cert=pem)
    service.launch(
        "serve",
        listen=service.settings["listen"],
        public_url=service.url.replace("http://127.0.0.1", "https://localhost"),
    )
    eventually(lambda: "listening" in service.logs())
    student = service.student()
    data = os.urandom(4 * MIB)
    student.rai("-p", student.project("sleep 600"), "--detach")
    result = student.rai("exec", "--", "cat", input=data, text=False)
    assert result.returncode == 0, result.stderr
    assert result.stdout == data

"""The limits on uploads and requests, grants, TLS, proxies, and the OpenAPI file."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from http.client import HTTPResponse
from pathlib import Path

import pytest
import trustme

from tests.harness.clients import basic, http, spec_of, tar_of
from tests.harness.processes import Process, eventually, listens, running
from tests.harness.proxy import Relay

SETTINGS = {
    "max_upload": "64KiB", "max_unpacked": "256KiB", "max_files": 20, "max_failed_logins": 3, "max_streams": 1,
    "idle_timeout": "2s", "max_memory": "256MiB", "on_demand": "s390x", "allowed_images": "rai-test/*",
}  # fmt: skip
NO_MACHINE_YET = {"cpu": {"architecture": "s390x"}}
GENERATION = """
phases.coverage.unexpected-methods = ["PATCH"]

[[operations]] # The staff's routes refuse a student before they read a parameter, so no bound of one is reached.
include-path-regex = "^/v1/courses/[^/]+/"
phases.coverage.enabled = false
"""


def port_of(service):
    return int(service.url.rpartition(":")[2])


def connected(service, start):
    connection = socket.create_connection(("127.0.0.1", port_of(service)), timeout=30)
    connection.sendall(start)
    return connection


def head(student, route, *headers):
    lines = [f"{route} HTTP/1.1", "Host: rai", f"Authorization: {student.keys['Authorization']}", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def assert_slowed(answer, cause):
    assert answer.status == 429
    assert 1 <= int(answer.headers["Retry-After"]) <= 60
    assert cause in answer.detail


@pytest.mark.parametrize(
    ("files", "status", "cause"),
    [
        ({"a": os.urandom(65 << 10)}, 413, "limit of 64KiB"),
        ({"a": bytes(257 << 10)}, 413, "larger than 256KiB"),
        (dict.fromkeys(map(str, range(20)), ""), 413, "more than 20 files"),
        ({"a" * 256: ""}, 400, "too long"),
        ({"rai_build.yml": "#" * (129 << 10)}, 422, "larger than 128KiB"),
    ],
)
def test_an_upload_past_a_limit_is_refused_and_makes_no_job(student, files, status, cause):
    answer = student.post("true", files=files)
    assert (answer.status, cause in answer.detail) == (status, True), answer.detail
    assert student.http("GET", "/v1/jobs").json["jobs"] == []


def test_a_spec_and_a_json_request_have_limits(student):
    assert student.http("POST", "/v1/check", b"#" * (129 << 10)).status == 413
    assert "limit of 2MiB" in student.http("POST", "/v1/jobs", {"spec": "#" * (2 << 20)}).detail


@pytest.mark.parametrize(
    ("header", "start", "status", "cause"),
    [
        ("Content-Length: 70000", b"", 413, "limit of 64KiB"),
        ("Transfer-Encoding: chunked", b"11000\r\n" + bytes(0x11000) + b"\r\n", 413, "limit of 64KiB"),
        ("Content-Length: 1000", b"x", 408, "stalled for 2s"),
        ("Transfer-Encoding: chunked", b"1\r\nx\r\n", 408, "stalled for 2s"),
    ],
    ids=["large", "large in chunks", "stalled", "stalled in chunks"],
)
def test_an_upload_is_refused_without_waiting_for_its_end(service, student, header, start, status, cause):
    with connected(service, head(student, "POST /v1/sources", header) + start) as line, HTTPResponse(line) as answer:
        answer.begin()
        assert answer.status == status
        assert cause in json.load(answer)["detail"]


def test_idle_connections_are_closed(service):
    with connected(service, b"") as silent, connected(service, b"GET /healthz HTTP/1.1\r\nHo") as halting:
        assert silent.recv(1) == halting.recv(1) == b""


def test_submissions_and_uploads_a_minute_are_limited_for_each_user(service, student):
    hasty = service.student(max_rate=1)
    source = hasty.post("true").json["source"]
    assert_slowed(hasty.http("POST", "/v1/jobs", {"source": source}), "1 jobs a minute")
    assert hasty.http("POST", "/v1/check", spec_of("true").encode()).status == 200
    assert hasty.http("POST", "/v1/sources", tar_of({"a": ""})).status == 201
    assert_slowed(hasty.http("POST", "/v1/sources", tar_of({"a": ""})), "upload 2 times a minute")
    assert student.post("true").status == 201


def test_waiting_jobs_and_open_streams_are_limited(service):
    student = service.student(max_waiting=2)
    jobs = [student.submit("true", **NO_MACHINE_YET) for _ in range(2)]
    assert_slowed(student.post("true"), "2 jobs waiting")
    with connected(service, head(student, f"GET /v1/jobs/{jobs[0]}/events")) as stream:
        assert b" 200 " in stream.recv(100)
        assert_slowed(student.http("GET", f"/v1/jobs/{jobs[1]}/events?follow=false"), "following")
    for job in jobs:
        student.http("DELETE", f"/v1/jobs/{job}")
    eventually(lambda: student.job(jobs[0])["ended_at"])
    assert student.post("true").status == 201


def test_failed_logins_are_slowed_and_right_keys_still_work(service, student):
    answers = [http("GET", f"{service.url}/v1/whoami", headers=basic("wrong", "keys")) for _ in range(4)]
    assert [answer.status for answer in answers[:3]] == [401] * 3
    assert_slowed(answers[3], "too many failed logins")
    assert student.http("GET", "/v1/whoami").status == 200


@pytest.mark.parametrize("content", [os.urandom(100 << 10), bytes(300 << 10)], ids=["packed", "unpacked"])
def test_a_too_large_project_is_refused_before_it_is_sent(service, student, content):
    with Relay(port_of(service)) as relay:
        result = student.rai("-p", student.project("true", files={"data/big": content}), env={"RAI_URL": relay.url})
    assert result.returncode == 125
    assert re.search(r"Nothing was sent.*data/big.*\.raiignore", result.stderr)
    assert relay.uploaded < 2000


def test_the_last_output_folder_is_not_sent(student):
    folder = student.project("ls /src", "touch result")
    assert student.rai("-p", folder, "--output", folder / "out").returncode == 0
    assert (folder / "out/result").exists()
    assert student.rai("-p", folder).stdout.split() == ["rai_build.yml"]


def test_the_operator_raises_and_takes_back_a_users_ceilings(service, student):
    spec = spec_of("true", network=True, limits={"memory": "300MiB", "time": "2h"}).encode()

    def objections():
        return student.http("POST", "/v1/check", spec).json["warnings"]

    assert len(objections()) == 3
    assert "--max-memory 300MiB" in student.post("true", limits={"memory": "300MiB"}).detail
    assert student.post("true", network=True).status == 403
    assert "rai-test/*" in student.post("true", image="localhost/other").detail
    service.raid("user", "set", student.name, "--max-memory", "300MiB", "--max-time", "2h", "--network")
    assert objections() == []
    service.raid("user", "set", student.name, "--max-time", "default")
    assert ["your limit is 1h" in text for text in objections()] == [True]
    assert "--max-memory" in service.raid("user", "set", student.name, "--max-memory", "0", check=False).stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Forwarded-Proto": "https", "X-Forwarded-Host": "rai.test, inner", "X-Forwarded-Prefix": "/lab/"},
        {"Forwarded": "proto=https;host=rai.test", "X-Forwarded-Prefix": "/lab"},
    ],
)
def test_links_follow_a_reverse_proxy(service, student, headers):
    link = student.http("GET", f"/v1/jobs/{student.finish('true')['id']}", headers=headers).json["build_url"]
    assert link.startswith("https://rai.test/lab/v1/builds/")
    assert http("GET", link.replace("https://rai.test/lab", service.url)).status == 200


def by_the_manual(folder):
    manual = (Path(__file__).parents[2] / "docs/operating.md").read_text()
    command = re.search(r"openssl req(.*\\\n)*.*", manual)[0].replace("rai.example.edu", "localhost")
    subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)
    return {"tls_cert": folder / "cert.pem", "tls_key": folder / "key.pem"}


def by_a_private_authority(folder):
    trustme.CA().issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(folder / "both.pem")
    return {"tls_cert": folder / "both.pem"}


@pytest.mark.parametrize("certify", [by_the_manual, by_a_private_authority])
def test_the_profile_carries_what_tls_needs(deploy, tmp_path, certify):
    service = deploy(start=False, **certify(tmp_path))
    service.settings["public_url"] = f"https://localhost:{port_of(service)}"
    service.launch("serve", listen=service.settings["listen"]).wait_until(lambda: listens(port_of(service)))
    eventually(lambda: "listening" in service.logs())
    profile = service.raid("user", "add", "ada").stdout
    assert "PRIVATE" not in profile
    ada = service.student_with(profile)
    result = ada.rai("-p", ada.project("echo hello > result"), "--output", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "out/result").read_text() == "hello\n"
    assert "is not trusted" in service.student_with(profile.partition("  certificate:")[0]).rai("whoami").stderr
    assert "RAID_TLS_CERT" in service.raid("user", "add", "bo", check=False, tls_cert=tmp_path / "absent").stderr


def test_generated_requests_get_the_answers_that_the_openapi_file_describes(service, tmp_path):
    student = service.student(max_rate=10_000)
    student.finish("echo hello")
    (tmp_path / "schemathesis.toml").write_text(GENERATION)
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = [
        Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/v1/openapi.yaml", "--url", service.url,
        "--header", f"Authorization: {student.keys['Authorization']}", "--checks", checks, "--seed", "1",
        "--phases", "coverage,fuzzing", "--max-examples", "5", "--generation-database", "none",
        "--request-timeout", "120", "--exclude-path", "/v1/changes",  # which streams for minutes
        "--exclude-name", "DELETE /v1/account/credentials/{credential}",  # which would end the key that it uses
    ]  # fmt: skip
    with running(Process(command, tmp_path / "log", student.env, cwd=tmp_path)) as generator:
        while generator.is_running:  # a request may wait for the end of a job, so none may last
            for job in student.http("GET", "/v1/jobs?state=queued,running").json["jobs"]:
                student.http("DELETE", f"/v1/jobs/{job['id']}")
            time.sleep(0.5)
    assert generator.popen.returncode == 0, generator.log.read_text()[-6000:]

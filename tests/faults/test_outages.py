"""Outages that are shorter than the lease, and services that come in pairs. No running job may notice."""

import asyncio
import contextlib
import secrets
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import aio_pika
import pytest

from tests.faults.inspection import assert_held_job_succeeds, times_logged, wait_until_logs_are_blobs
from tests.harness.clients import http, zip_of
from tests.harness.deployment import run_async
from tests.harness.processes import eventually, free_port
from tests.harness.proxy import Relay


def numbers(first, last):
    return "".join(f"{number}\n" for number in range(first, last + 1)).encode()


@pytest.fixture(scope="module")
def cluster(request, new_cluster):
    blobs = request.getfixturevalue("s3").settings(secrets.token_hex(4)) if shutil.which("weed") else {}
    with new_cluster(1, lease="3m", **blobs) as cluster:
        yield cluster


@pytest.fixture
def student(cluster):
    return cluster.student()


@pytest.mark.parametrize("name", ["gateway", "scheduler", "archiver", "RabbitMQ", "MongoDB"])
def test_a_short_outage_kills_no_job_and_loses_no_output(cluster, student, gates, broker, database, name):
    part = (cluster.services | {"RabbitMQ": broker, "MongoDB": database})[name]
    ends_meanwhile, its_gate = gates.held_job(student)
    down, up, shown = gates.new(), gates.new(), student.home / "stdout"
    project = student.project(
        "seq 1 1000", down.command, "seq 1001 200000", f"echo {name} > printed", up.command, "seq 200001 201000"
    )
    with (
        shown.open("wb") as stdout,
        student.started("-p", project, "--output", "results", stdout=stdout, env={"RAI_PATIENCE": "200"}) as client,
    ):
        eventually(lambda: shown.read_bytes() == numbers(1, 1000))
        part.kill()
        try:
            down.open()
            its_gate.open()
            eventually(lambda: list(cluster.settings["data"].glob("work/*/rai-*/build/printed")))
        finally:
            part.start()
        up.open()
        said = client.communicate()[1].decode()

    assert client.returncode == 0, said
    assert "starts again" not in said
    assert shown.read_bytes() == numbers(1, 201000)
    assert (student.home / "results/printed").read_text() == f"{name}\n"
    assert_held_job_succeeds(student, ends_meanwhile, attempt=1)
    cluster.wait_until_nothing_is_left()


def test_a_job_outlasts_the_brokers_consumer_timeout_and_runs_once(cluster, student, gates, broker):
    async def sit_on_a_delivery_until_the_broker_objects():
        async with await aio_pika.connect(broker.url) as connection:
            channel, closed = await connection.channel(), asyncio.get_running_loop().create_future()
            channel.close_callbacks.add(lambda _, error: closed.set_result(error))
            queue = await channel.declare_queue(exclusive=True)
            await queue.consume(asyncio.Queue().put)
            await channel.default_exchange.publish(aio_pika.Message(b""), queue.name)
            return await asyncio.wait_for(closed, 60)

    job_id, gate = gates.held_job(student)
    assert "timed out" in str(run_async(sit_on_a_delivery_until_the_broker_objects()))
    gate.open()

    assert_held_job_succeeds(student, job_id, attempt=1)
    assert times_logged(cluster, "attempt started")[job_id] == 1


def test_two_gateways_and_two_archivers_serve_the_same_jobs(cluster, student):
    address = f"127.0.0.1:{free_port()}"
    archiver = cluster.launch("archiver", "archiver-2", listen=address, data=_own_folder_if_on_s3(cluster))
    gateway = cluster.launch("gateway", "gateway-2", archiver_url=f"http://{address}")
    archiver.wait_until_healthy()
    gateway.wait_until_healthy()
    other = cluster.student_with((student.home / ".rai_profile").read_text().replace(student.url, gateway.url))
    assert other.url != student.url

    def through_both(number):
        """The same request goes to both at once."""
        options = {"files": {"in": str(number)}, "headers": {"Idempotency-Key": str(number)}}
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(
                lambda user: user.submit("cp /src/in .", "seq 300000", **options), [student, other]
            )
        assert first == second
        return first

    job_ids = [through_both(number) for number in range(4)]
    for job_id in job_ids:
        assert other.wait(job_id)["state"] == "succeeded"
        assert other.log(job_id) == numbers(1, 300000)  # while the archivers race to move it
    wait_until_logs_are_blobs(cluster)
    for number, job_id in enumerate(job_ids):
        for user in (student, other):
            assert user.log(job_id) == numbers(1, 300000)
            assert zip_of(user.job(job_id)).read("in") == str(number).encode()
        assert times_logged(cluster, "attempt started")[job_id] == 1
    gateway.stop()
    archiver.stop()


def _own_folder_if_on_s3(cluster):
    return cluster.folder / "data-2" if "s3_url" in cluster.settings else cluster.settings["data"]


def leads(scheduler):
    return b"rai_scheduler_leading 1.0" in http("GET", f"{scheduler.url}/metrics").body


def test_a_standby_takes_over_from_a_scheduler_that_is_killed_frozen_or_cut_off(cluster, student, gates, broker):
    job_id, gate = gates.held_job(student)
    first = cluster.services["scheduler"]

    def takes_over(scheduler):
        eventually(lambda: leads(scheduler), what="the standby to lead")
        assert student.finish("true")["state"] == "succeeded"

    with Relay(broker.port) as relay:
        url = broker.url.replace(str(broker.port), str(relay.port))
        second = cluster.launch("scheduler", "scheduler-2", amqp_url=url).wait_until_healthy()
        assert (leads(first), leads(second)) == (True, False)
        first.kill()
        takes_over(second)
        first.start().wait_until_healthy()

        with frozen(second):
            takes_over(first)
        eventually(lambda: not leads(second), what="the thawed scheduler to stand by")

        first.stop()
        takes_over(second)
        first.start().wait_until_healthy()
    takes_over(first)

    gate.open()
    assert_held_job_succeeds(student, job_id, attempt=1)


@contextlib.contextmanager
def frozen(process):
    process.send(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send(signal.SIGCONT)

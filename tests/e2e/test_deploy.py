"""The files that an operator deploys with. ./scripts/try-compose brings the compose file up."""

import asyncio
import re
import secrets
import shutil
import subprocess
from pathlib import Path

import aio_pika
import pytest
import yaml

from rai_shared.settings import Settings
from tests.harness.clients import http
from tests.harness.deployment import Deployment
from tests.harness.forks import clean_environment
from tests.harness.processes import eventually, running
from tests.harness.servers import RabbitMQ, program

TOP = Path(__file__).parents[2]
PASSWORDS = {f"RAI_{name}_PASSWORD": secrets.token_hex(24) for name in ("BROKER", "EXECUTOR", "DATABASE")}


def run(*command, passwords):
    return subprocess.run(command, env=clean_environment() | passwords, capture_output=True, text=True)


@pytest.fixture
def compose_config(tmp_path):
    """Away from the checkout, where an operator may keep a .env."""
    file = shutil.copy(TOP / "docker-compose.yml", tmp_path)
    return lambda passwords: run(program("docker-compose"), "-f", file, "config", passwords=passwords)


@pytest.fixture(scope="module")
def broker_urls(scratch):
    definitions = scratch / "accounts.json"
    definitions.write_text(run(TOP / "deploy/broker-accounts", passwords=PASSWORDS).stdout)
    with running(RabbitMQ(scratch / "restricted", f"load_definitions = {definitions}\n")) as broker:
        yield {
            "trusted": f"amqp://rai:{PASSWORDS['RAI_BROKER_PASSWORD']}@127.0.0.1:{broker.port}/rai",
            "executor": f"amqp://rai-executor:{PASSWORDS['RAI_EXECUTOR_PASSWORD']}@127.0.0.1:{broker.port}/rai",
        }


@pytest.fixture(scope="module")
def cluster(scratch, engine, mongo_url, broker_urls):
    folder = scratch / "deployed"
    folder.mkdir()
    cluster = Deployment(folder, engine, amqp_url=broker_urls["trusted"], mongo_url=mongo_url)
    try:
        cluster.start(executors=0).launch("executor", amqp_url=broker_urls["executor"]).wait_until_healthy()
        yield cluster
    finally:
        cluster.stop()


@pytest.mark.parametrize("name", PASSWORDS)
def test_compose_refuses_to_go_without_a_password(compose_config, name):
    result = compose_config({other: password for other, password in PASSWORDS.items() if other != name})
    assert result.returncode
    assert f"{name} is missing a value: set it in .env" in result.stderr


def test_compose_gives_the_executor_one_password_and_a_folder_with_the_hosts_path(compose_config):
    executor = yaml.safe_load(compose_config(PASSWORDS).stdout)["services"]["executor"]
    assert [name for name, password in PASSWORDS.items() if password in str(executor)] == ["RAI_EXECUTOR_PASSWORD"]
    data = executor["environment"]["RAID_DATA"]
    assert (data, data) in [(volume["source"], volume["target"]) for volume in executor["volumes"]]


@pytest.mark.parametrize(("chosen", "image"), [({}, "mongo:7.0"), ({"RAI_MONGO_TAG": "8"}, "mongo:8")])
def test_compose_runs_a_mongodb_for_every_kernel_unless_the_data_needs_another(compose_config, chosen, image):
    assert yaml.safe_load(compose_config(PASSWORDS | chosen).stdout)["services"]["mongodb"]["image"] == image


@pytest.mark.parametrize(("chosen", "files"), [({}, 65536), ({"RAI_OPEN_FILES": "20000"}, 20000)])
def test_composes_servers_may_open_many_files_whatever_the_engines_default(compose_config, chosen, files):
    services = yaml.safe_load(compose_config(PASSWORDS | chosen).stdout)["services"]
    for name in "rabbitmq", "mongodb":
        assert services[name]["ulimits"]["nofile"] == {"soft": files, "hard": files}


def test_a_drain_is_given_longer_than_the_longest_job():
    for file in (TOP / "docker-compose.yml", *TOP.glob("deploy/systemd/*.service")):
        [minutes] = re.findall(r"(?:RAI_DRAIN_TIME:-|TimeoutStopSec=)(\d+)m", file.read_text())
        assert int(minutes) * 60 > Settings.model_fields["max_time"].default


@pytest.mark.parametrize("password", ["", "short", 'sixteen-or-more-with-a-"', "sixteen-or-more-with-an-@"])
def test_no_broker_account_gets_a_password_that_is_short_or_would_need_escaping(password):
    result = run(TOP / "deploy/broker-accounts", passwords=PASSWORDS | {"RAI_EXECUTOR_PASSWORD": password})
    assert (result.returncode, result.stdout) == (1, "")
    assert "RAI_EXECUTOR_PASSWORD must be 16 or more" in result.stderr


def test_an_executor_with_the_restricted_account_runs_a_job(cluster):
    student = cluster.student()
    job = student.finish("echo restricted")
    assert job["state"] == "succeeded"
    assert b"restricted\n" in student.log(job)


async def read_the_schedulers_queue(channel):
    await channel.basic_get("rai.scheduler")


async def copy_what_the_scheduler_is_told(channel):
    await channel.queue_declare("rai.executor.00", exclusive=True)
    await channel.queue_bind("rai.executor.00", "rai.scheduler")


async def tell_the_gateways(channel):
    await channel.basic_publish(b"{}", exchange="rai.gateways")


async def order_another_executor(channel):
    await channel.basic_publish(b"{}", exchange="", routing_key="rai.executor.01")


@pytest.mark.parametrize(
    "act", [read_the_schedulers_queue, copy_what_the_scheduler_is_told, tell_the_gateways, order_another_executor]
)
async def test_the_restricted_account_may_not(cluster, broker_urls, act):
    async with await aio_pika.connect(broker_urls["executor"]) as connection:
        channel = await (await connection.channel()).get_underlay_channel()
        with pytest.raises(aio_pika.exceptions.ChannelClosed, match="ACCESS_REFUSED"):
            await asyncio.wait_for(act(channel), 30)


def test_each_metric_in_the_alert_rules_and_the_manual_is_served(cluster):
    cluster.student().finish("true")  # a series with labels appears on first use
    text = "".join((TOP / name).read_text() for name in ("deploy/alerts.yml", "docs/metrics.md", "docs/deploying.md"))
    named = set(re.findall(r"\brai_[a-z_]+\b", text)) - {"rai_default", "rai_mongodb", "rai_profile"}
    assert "rai_jobs_waiting" in named

    def missing():
        pages = "".join(http("GET", f"{service.url}/metrics").body.decode() for service in cluster.services.values())
        return named - set(re.findall(r"^rai_[a-z_]+", pages, re.MULTILINE))

    eventually(lambda: not missing(), what=missing())

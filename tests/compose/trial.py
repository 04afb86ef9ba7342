"""The compose file, brought up for real. ./scripts/try-compose runs it; its name keeps it out of the usual run."""

import pytest

from tests.compose.base_images import make_base_images
from tests.compose.stack import FLEET_ADDRESS, Stack, isolated_engine
from tests.harness.clients import spec_of
from tests.harness.deployment import Service, variables
from tests.harness.forks import clean_environment
from tests.harness.processes import eventually, running

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module")
def stack(request, scratch):
    with running(isolated_engine(scratch / "docker")) as engine:
        make_base_images(engine, request.config.cache.mkdir("images"))
        stack = Stack(scratch / "checkout", engine)
        try:
            stack.up()
            (stack.folder / "profile").write_text(stack.raid("user", "add", "ada"))
            yield stack
        finally:
            print(stack.compose("logs", "--tail=30"))  # shown if something failed
            stack.compose("down", "--volumes", "--timeout=10")


def test_two_executors_join_and_the_example_runs(stack):
    assert len(stack.ready_executors()) == 2
    stack.rai("-p", "examples/hello", "--output", "results")
    assert "78498" in (stack.folder / "results/result.txt").read_text()
    stack.raid("doctor")


def test_a_shell_reads_a_volume(stack):
    (stack.folder / "notes").mkdir()
    (stack.folder / "notes/note").write_text("kept in a volume\n")
    stack.rai("volume", "put", "notes", "notes")
    project = stack.project(spec_of("true", volumes={"notes": "/data/notes"}))
    assert "kept in a volume\n" in stack.rai("shell", "-p", project, typed="cat /data/notes/note\n")


def test_an_executor_has_neither_the_other_passwords_nor_the_database_network(stack):
    for name in stack.compose("ps", "-q", "executor").split():
        container = stack.engine.inspect(name)
        assert stack.variables["RAI_EXECUTOR_PASSWORD"] in str(container)
        assert stack.variables["RAI_BROKER_PASSWORD"] not in str(container)
        assert stack.variables["RAI_DATABASE_PASSWORD"] not in str(container)
        assert list(container["NetworkSettings"]["Networks"]) == ["rai_default"]


def test_down_lets_a_job_finish_and_up_brings_back_its_user_and_log(stack):
    job_id = stack.submit(spec_of("sleep 15", "echo outlasted"))  # longer than Compose would wait by default
    eventually(lambda: stack.job(job_id)["state"] == "running")
    stack.compose("down")
    assert not stack.engine.containers()
    stack.up()
    job = stack.job(job_id)
    assert (job["state"], job["attempt"]) == ("succeeded", 1)
    assert "outlasted\n" in stack.rai("logs", job_id)


def test_composed_executors_hand_out_the_gpus_that_their_settings_name(stack):
    (stack.folder / "deploy/executor.env").write_text("RAID_GPUS=GPU-1234\n")
    stack.up()
    job_id = stack.submit(spec_of("echo got $NVIDIA_VISIBLE_DEVICES", gpu={"count": 1}))
    assert "got GPU-1234\n" in stack.rai("attach", job_id)


def test_an_executor_outside_compose_joins_by_the_fleet_address(stack, scratch):
    stack.variables |= {
        "RAI_FLEET_ADDRESS": FLEET_ADDRESS,
        "COMPOSE_FILE": "docker-compose.yml:deploy/compose.fleet.yml",
    }
    stack.up()
    settings = {
        "amqp_url": f"amqp://rai-executor:{stack.variables['RAI_EXECUTOR_PASSWORD']}@{FLEET_ADDRESS}/rai",
        "data": scratch / "outsider",
        "docker_host": stack.engine.url,
        "gpus": "none",
        "listen": "127.0.0.1:8643",
        "name": "outsider",
    }
    assert "inside\n" in stack.rai("attach", stack.submit(spec_of("echo inside")))
    stack.compose("stop", "executor")
    with running(
        Service("executor", scratch / "outsider.log", clean_environment() | variables(settings), stack.inside)
    ):
        eventually(lambda: stack.ready_executors() == ["outsider"])
        assert "outside\n" in stack.rai("attach", stack.submit(spec_of("echo outside")))
        assert "entered\n" in stack.rai("shell", "-p", stack.project(spec_of("true")), typed="echo entered\n")

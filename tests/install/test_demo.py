"""The package, installed outside the checkout, and the engine that it runs where none answers."""

import contextlib
import os
import re
import secrets
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from rai_executor.drivers.docker.api import usual_sockets
from rai_executor.drivers.docker.daemon import engine_url
from rai_shared.models.images import STOCK_IMAGE
from rai_shared.settings import Settings
from tests.harness.deployment import run_async
from tests.harness.forks import clean_environment
from tests.harness.processes import Process, eventually, free_port

CHECKOUT = Path(__file__).parents[2]
RAID = [sys.executable, "-m", "rai_admin"]

needs_private_engine = pytest.mark.skipif(
    bool(usual_sockets(os.environ.get("XDG_RUNTIME_DIR"))), reason="raid would use this machine's own engine"
)


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result


def install(wheel, venv):
    """With pip, as an operator does. uv brings the dependencies sooner, and what it fails to bring is left to pip."""
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    target, locked = ["--python", venv / "bin/python"], ["-c", CHECKOUT / "requirements.lock"]
    subprocess.run([sys.executable, "-m", "uv", "pip", "install", *target, *locked, "-r", CHECKOUT / "pyproject.toml"])
    run(sys.executable, "-I", "-m", "pip", *target, "install", "--no-compile", *locked, wheel)


def environment(folder):
    """The proxy is a closed port, so a private engine reaches no registry and the default image is built."""
    (folder / "tmp").mkdir(parents=True, exist_ok=True)
    return clean_environment() | {
        "RAID_DATA": str(folder / "data"),
        "TMPDIR": str(folder / "tmp"),
        "DPKG_FORCE": "unsafe-io",  # or it would wait for the disk after each package
        "HTTPS_PROXY": f"http://127.0.0.1:{free_port()}",
    }


def processes_of(folder):
    """The program of each process that has inherited the folder's environment, by process id."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"RAID_DATA={folder}/".encode() in (process / "environ").read_bytes():
                found[int(process.name)] = (process / "comm").read_text().strip()
    return found


def engines_of(folder):
    return [pid for pid, program in processes_of(folder).items() if program == "dockerd"]


async def run_in_the_default_image(folder, script):
    async with engine_url(Settings(data=folder / "data")) as url:
        return run("docker", "-H", url, "run", "--rm", "--network=none", STOCK_IMAGE, "sh", "-ec", script).stdout


def assert_nothing_is_left(folder):
    eventually(lambda: not processes_of(folder), 10, what="every process to end")
    assert str(folder) not in Path("/proc/mounts").read_text()
    assert list((folder / "tmp").iterdir()) == []


@pytest.fixture
def folder(scratch):
    """Longer than the path of a socket may be."""
    folder = scratch / secrets.token_hex(4) / ("long" * 30)
    yield folder
    for pid in engines_of(folder):  # after a failure
        os.kill(pid, signal.SIGTERM)


@pytest.fixture
def raid(folder):
    with contextlib.ExitStack() as stack:

        def raid(*words):
            process = Process([*RAID, *words], folder / "log", environment(folder), cwd=folder)
            stack.callback(process.stop)
            return process.start()

        yield raid


@pytest.mark.timeout(600)
def test_the_installed_wheel_runs_the_demo_and_leaves_nothing_running(folder):
    env = environment(folder)
    env.pop("PYTHONPATH", None)
    programs = folder / "venv/bin"
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=CHECKOUT)
    install(*folder.glob("*.whl"), folder / "venv")

    demo = run(programs / "raid", "demo", cwd=folder, env=env)

    assert "Built target primes" in demo.stdout
    assert (folder / "rai-demo/result.txt").read_text() == "78498 primes below 1000000\n"
    assert re.fullmatch(r"20\d\d-.*Z\n", run(programs / "rai", "buildtime", env=env).stdout)
    assert run(programs / "rai", "version", env=env).stdout.startswith("rai 1.")
    assert_nothing_is_left(folder)
    tools = "python3 -c 'import json; print(json.dumps([42]))'; gdb --version"
    assert run_async(run_in_the_default_image(folder, tools)).startswith("[42]\nGNU gdb")


@needs_private_engine
@pytest.mark.parametrize(("number", "program"), [(signal.SIGINT, "containerd"), (signal.SIGTERM, "dpkg")])
def test_a_demo_interrupted_while_the_engine_starts_or_the_image_is_built_leaves_nothing(folder, raid, number, program):
    demo = raid("demo")
    demo.wait_until(lambda: {program, "containerd"} <= set(processes_of(folder).values()))

    demo.stop(number)

    assert demo.popen.returncode == 130
    assert "Traceback" not in demo.log.read_text()
    assert_nothing_is_left(folder)


@needs_private_engine
def test_serve_adopts_the_engine_of_a_killed_one_and_stops_it_on_exit(folder, raid):
    def serve():
        process = raid("serve", "--listen", f"127.0.0.1:{free_port()}")
        process.wait_until(lambda: "listening" in process.log.read_text())
        return process

    killed = serve()
    killed.kill()
    killed.log.unlink()
    (orphan,) = engines_of(folder)

    heir = serve()
    assert engines_of(folder) == [orphan]
    heir.stop()

    assert heir.popen.returncode == 0
    assert_nothing_is_left(folder)


def test_without_an_engine_raid_prints_the_command_that_mends_it(tmp_path):
    env = clean_environment() | {"RAID_DATA": str(tmp_path), "DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    result = subprocess.run([*RAID, "demo"], env=env, capture_output=True, text=True)
    assert (result.returncode, "`unset DOCKER_HOST`" in result.stderr) == (1, True)

"""The package, installed outside the checkout, on a machine where no engine runs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.deployment import clean_environment

CHECKOUT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.timeout(600)
def test_the_installed_wheel_runs_the_demo_and_leaves_nothing_running(scratch):
    folder = scratch / "demo"
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=CHECKOUT)
    run(UV, "venv", "--python", sys.executable, folder / "venv")
    install = [sys.executable, "-m", "pip", "--python", folder / "venv/bin/python", "install", "--no-compile"]
    run(*install, "-c", CHECKOUT / "requirements.lock", *folder.glob("*.whl"))
    env = clean_environment() | {"RAID_DATA": str(folder / "data")}

    demo = run(folder / "venv/bin/raid", "demo", cwd=folder, env=env)

    assert "Built target primes" in demo.stdout
    assert (folder / "rai-demo/result.txt").read_text() == "78498 primes below 1000000\n"
    assert re.fullmatch(r"20\d\d-.*Z\n", run(folder / "venv/bin/rai", "buildtime").stdout)
    assert run(folder / "venv/bin/rai", "version").stdout.startswith("rai 1.")
    assert subprocess.run(["pgrep", "-f", str(folder)]).returncode == 1
    assert str(folder) not in Path("/proc/mounts").read_text()


def test_without_an_engine_raid_prints_the_command_that_mends_it(tmp_path):
    env = clean_environment() | {"RAID_DATA": str(tmp_path), "DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    result = subprocess.run([Path(sys.executable).with_name("raid"), "demo"], env=env, capture_output=True, text=True)
    assert (result.returncode, "`unset DOCKER_HOST`" in result.stderr) == (1, True)

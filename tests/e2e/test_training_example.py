"""A lab's pipeline, driven from Python: data, a sweep, the time limit, resuming, and an evaluation."""

import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/training"


def test_the_training_example_runs(deploy, debian):
    student = deploy(default_image=debian).student()
    result = subprocess.run([sys.executable, EXAMPLE / "pipeline.py"], env=student.env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Best of group 1: {'LR': '0.1', 'WIDTH': '16'}" in result.stdout
    assert "reached its time limit; resuming it" in result.stdout
    assert float(result.stdout.split()[-1]) > 0.9

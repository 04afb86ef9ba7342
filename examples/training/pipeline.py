"""Puts the data, sweeps, trains the best setting past the time limit, and evaluates it."""

import csv
import json
import math
import random
import sys
import tempfile
from pathlib import Path

from rai_client import Client

JOB = Path(__file__).with_name("job")


def write_spirals(folder: Path) -> None:
    noise = random.Random(0)
    for name, count in {"train": 300, "validation": 100, "test": 100}.items():
        with (folder / f"{name}.csv").open("w", newline="") as file:
            for row in range(count):
                label, radius = row % 2, noise.uniform(0.15, 1)
                angle = 6 * radius + math.pi * label + noise.gauss(0, 0.2)
                csv.writer(file).writerow([radius * math.cos(angle), radius * math.sin(angle), label])


with Client() as client, tempfile.TemporaryDirectory() as scratch:
    write_spirals(Path(scratch))
    client.put_volume("spirals", scratch)

    sweep = client.sweep(JOB, {"LR": [0.001, 0.1], "WIDTH": [2, 16]}, env={"EPOCHS": "60"}).wait()
    best = sweep.results(sort="validation_loss")[0]
    print(f"Best of group {sweep.number}: {best.variables}")

    settings = best.variables | {"TRAINING_SECONDS": "4"}
    training = client.submit(JOB, JOB / "long.yml", settings).wait()
    while training.state == "timed_out":
        print(f"Job {training.id} reached its time limit; resuming it.")
        training = client.submit(JOB, JOB / "long.yml", settings, resume=training).wait()

    evaluation = client.submit(JOB, JOB / "evaluate.yml", inputs={"/model": training}).wait()
    if evaluation.state != "succeeded":
        sys.exit(f"The pipeline has failed. `rai attach {evaluation.id}` says why.")
    evaluation.download(scratch)
    print("Test accuracy:", json.loads(Path(scratch, "metrics.json").read_text())["accuracy"])

"""Trains for EPOCHS or TRAINING_SECONDS in all. It goes on from a checkpoint, and writes one on SIGTERM."""

import json
import os
import signal
import threading
import time
from pathlib import Path

from network import examples, loss_and_accuracy, new_weights, train_one_epoch

stop = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stop.set())

epochs, seconds = float(os.getenv("EPOCHS", "inf")), float(os.getenv("TRAINING_SECONDS", "inf"))
checkpoint = Path("/build/checkpoint.json")
if checkpoint.exists():
    state = json.loads(checkpoint.read_text())
else:
    state = {"weights": new_weights(int(os.environ["WIDTH"])), "epoch": 0, "seconds": 0}
print("Starting at epoch", state["epoch"])

data = examples("train")
while state["epoch"] < epochs and state["seconds"] < seconds and not stop.is_set():
    began = time.monotonic()
    train_one_epoch(state["weights"], data, float(os.environ["LR"]))
    state["epoch"] += 1
    state["seconds"] += time.monotonic() - began

checkpoint.write_text(json.dumps(state))
loss, accuracy = loss_and_accuracy(state["weights"], examples("validation"))
Path("/build/metrics.json").write_text(json.dumps({"validation_loss": loss, "validation_accuracy": accuracy}))
print("Stopped at epoch", state["epoch"])

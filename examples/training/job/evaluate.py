"""Scores a checkpoint on the data that training has never seen."""

import json
import sys
from pathlib import Path

from network import examples, loss_and_accuracy

loss, accuracy = loss_and_accuracy(json.loads(Path(sys.argv[1]).read_text())["weights"], examples("test"))
Path("/build/metrics.json").write_text(json.dumps({"loss": loss, "accuracy": accuracy}))
print(f"Accuracy {accuracy:.0%}")

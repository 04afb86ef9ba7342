import random
import sys
from pathlib import Path

seed, throws = map(int, sys.argv[1:])
random.seed(seed)
hits = sum(random.random() ** 2 + random.random() ** 2 < 1 for _ in range(throws))
Path("estimate.txt").write_text(f"{4 * hits / throws}\n")
print(f"{hits} of {throws} darts hit")

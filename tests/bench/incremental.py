"""What it costs to submit a large project again after a small change."""

import os
import time
from statistics import median
from urllib.parse import urlsplit

from rai_shared.units import KIB, MIB
from tests.bench.figures import Figure, ratio
from tests.bench.timing import COMMAND, timed
from tests.harness.proxy import Relay

SIZE, FILES = 200 * MIB, 2000
ROUNDS = 3


def measure(service):
    files = {f"{number // 100}/{number}.bin": os.urandom(SIZE // FILES) for number in range(FILES - 2)}
    project = service.student().project(f"{COMMAND} && cat /src/edited", files=files | {"edited": ""})
    for path in project.rglob("*"):
        _backdate(path, 60)

    # Apart from the timing, since the relay would slow the first submission most.
    student = service.student()
    with Relay(urlsplit(service.url).port) as relay:
        _edit_and_submit(student, project, RAI_URL=relay.url)
        at_first = relay.uploaded
        _edit_and_submit(student, project, RAI_URL=relay.url)
    sent = relay.uploaded - at_first
    name = f"{SIZE // MIB} MiB in {FILES:,} files, one changed: % of its bytes sent"
    yield Figure(name, 100 * sent / SIZE, at_most=1)

    firsts, seconds = [], []
    for _ in range(ROUNDS):
        student = service.student()  # of whose files the service has none
        for times in (firsts, seconds):
            service.wait_until_nothing_is_left()
            os.sync()
            times.append(_edit_and_submit(student, project))
    yield ratio("the same: its time ÷ the first submission's", median(seconds), median(firsts), "s", at_most=0.25)


def _edit_and_submit(student, project, **env):
    """Returns the time that `rai -p` took."""
    text = os.urandom(KIB).hex()
    (project / "edited").write_text(text)
    _backdate(project / "edited", 5)

    def submit():
        result = student.rai("-p", project, env=env)
        assert (result.returncode, result.stdout) == (0, f"hello\n{text}"), result.stderr

    return timed(submit)


def _backdate(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)

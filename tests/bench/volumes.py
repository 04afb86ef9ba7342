"""What a large volume costs a job once its executor has it, and what it costs to change one file of it."""

import os
import time
from urllib.parse import urlsplit

from rai_shared.units import GIB, MIB
from tests.bench.figures import Figure, ratio
from tests.bench.timing import COMMAND, medians, run_over_http, timed
from tests.harness.clients import spec_of, tar_of
from tests.harness.proxy import Relay

SIZE, FILES = 5 * GIB, 1280
ROUNDS = 15


def measure(service):
    student = service.student()
    (folder := student.home / "data").mkdir()
    for number in range(FILES):
        _write(folder / f"{number}.bin")
    _put(student, folder)

    def run(**spec):
        return timed(run_over_http, student, tar_of({"rai_build.yml": spec_of(COMMAND, **spec)}))

    # Both get a warm container, since the first round shows the service what is in demand.
    jobs = {"none": run, "volume": lambda: run(volumes={"data": "/data/big"})}
    name = f"a volume of {SIZE // GIB} GiB in {FILES:,} files"
    yield Figure(f"{name}: its first job on an executor, in seconds", jobs["volume"]())
    run()
    os.sync()
    time.sleep(1)
    took = medians(jobs, ROUNDS, apart=1)
    yield ratio(
        "the same, cached: a job ÷ one with none", took["volume"] * 1000, took["none"] * 1000, "ms", at_most=1.2
    )

    _write(folder / "0.bin")
    with Relay(urlsplit(service.url).port) as relay:
        _put(student, folder, RAI_URL=relay.url)
    one_file = SIZE / FILES / MIB
    yield ratio("the same, one file changed: sent ÷ that file", relay.uploaded / MIB, one_file, "MiB", at_most=1.2)
    before = _cached_files(service)
    jobs["volume"]()
    fetched = sum(size for _, _, size in _cached_files(service) - before)
    yield ratio("the same: fetched by the executor ÷ that file", fetched / MIB, one_file, "MiB", at_most=1.2)


def _write(file):
    file.write_bytes(os.urandom(SIZE // FILES))
    os.utime(file, (time.time() - 60,) * 2)


def _put(student, folder, **env):
    result = student.rai("volume", "put", "data", folder, env=env)
    assert result.returncode == 0, result.stderr


def _cached_files(service):
    """A hard link is the same file."""
    files = (path.stat() for path in service.folder.glob("data/work/*/volumes/*/*/files/*"))
    return {(file.st_ino, file.st_mtime, file.st_size) for file in files}

"""An edit against `make`, a shell against `docker run -it`, the echo of a key, and a forwarded port."""

import itertools
import socket
import subprocess
import time
from pathlib import Path
from statistics import median

from rai_shared.units import MIB
from tests.bench.figures import Figure, ratio
from tests.bench.timing import medians, timed
from tests.harness.images import BASH, DEBIAN, import_debian
from tests.harness.processes import eventually
from tests.harness.terminal import Terminal

SETTINGS = {"default_image": DEBIAN}
ROUNDS, KEYS, STREAMED = 7, 200, 512 * MIB
PROMPT = "# $"

_PART = """#include <algorithm>
#include <iostream>
#include <map>
#include <random>
#include <sstream>
#include <vector>
int part{number}() {{
    std::mt19937 random({seed});
    std::vector<unsigned> values(1000);
    std::generate(values.begin(), values.end(), random);
    std::sort(values.begin(), values.end());
    std::map<std::string, int> counts;
    for (auto value : values) counts[std::to_string(value % 10)]++;
    return counts.size();
}}
"""
_SERVER = f"""
import socket
server = socket.create_server(("127.0.0.1", 8888))
print("listening", flush=True)
while True:
    with server.accept()[0] as client:
        if client.recv(1) == b"d":
            for _ in range({STREAMED // MIB}):
                client.sendall(bytes({MIB}))
        else:
            client.sendall(b"%d" % sum(map(len, iter(lambda: client.recv({MIB}), b""))))
"""


def measure(service):
    (cache := Path(__file__).parents[2] / ".pytest_cache/d/images").mkdir(parents=True, exist_ok=True)
    import_debian(service.engine, cache)
    student = service.student()
    yield _edit(student)
    yield from _shell(service, student)
    yield from _forward(student)


def _edit(student):
    (project := student.home / "nine").mkdir()
    parts, seeds = range(8), itertools.count(1)
    for number in parts:
        (project / f"part{number}.cpp").write_text(_PART.format(number=number, seed=0))
    calls = "".join(f"int part{number}(); part{number}(); " for number in parts)
    (project / "main.cpp").write_text(f"int main() {{ {calls} }}\n")
    sources = " ".join(path.name for path in project.iterdir())
    (project / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.16)\nproject(nine CXX)\nadd_executable(nine {sources})\n"
    )
    student.rai("init", "-p", project)
    subprocess.run(["cmake", "-S", project, "-B", local := student.home / "local"], check=True, capture_output=True)

    def after_an_edit(build):
        (project / "part0.cpp").write_text(_PART.format(number=0, seed=next(seeds)))
        started, result = time.perf_counter(), build()
        assert (result.returncode, "part0.cpp.o" in result.stdout) == (0, True), result.stderr
        return time.perf_counter() - started

    contenders = {
        "make": lambda: after_an_edit(lambda: subprocess.run(["make"], cwd=local, capture_output=True, text=True)),
        "rai": lambda: after_an_edit(lambda: student.rai("-p", project)),
    }
    medians(contenders, rounds=1)
    took = medians(contenders, ROUNDS, apart=3)
    name = "a one-line edit of nine sources, the whole `rai -p` ÷ local `make`"
    return ratio(name, took["rai"], took["make"], "s", at_most=1.3)


def _shell(service, student):
    words = "shell", "-p", student.project(), "--image", BASH
    docker = ["docker", "-H", service.engine.url, "run", "--rm", "-it", "--network=none", "--entrypoint=bash", BASH]

    def until_its_prompt(open_terminal):
        started = time.perf_counter()
        with open_terminal() as terminal:
            terminal.expect(PROMPT)
            took = time.perf_counter() - started
            terminal.type("exit\r")
            assert terminal.finish()[0] == 0
        return took * 1000

    contenders = {
        "docker": lambda: until_its_prompt(lambda: Terminal(docker)),
        "rai": lambda: until_its_prompt(lambda: student.terminal(*words)),
    }
    medians(contenders, rounds=1, apart=2)
    took = medians(contenders, ROUNDS, apart=2)
    yield ratio("the prompt of `rai shell` ÷ that of `docker run -it`", took["rai"], took["docker"], "ms", at_most=1)

    with student.terminal(*words) as terminal:
        terminal.expect(PROMPT)
        echoes = [timed(lambda: (terminal.type("x"), terminal.expect("x"))) for _ in range(KEYS)]
    student.cancel("last")
    yield Figure("a key's echo in it, ms", 1000 * median(echoes), at_most=10)


def _forward(student):
    job_id = student.submit("python3 /src/server.py", files={"server.py": _SERVER})
    eventually(lambda: student.log(job_id))
    with student.started("forward", "0:8888") as forward:
        address = "127.0.0.1", int(forward.stdout.readline().rpartition(b":")[2])

        def download():
            with socket.create_connection(address) as connection:
                connection.sendall(b"d")
                assert sum(map(len, iter(lambda: connection.recv(MIB), b""))) == STREAMED

        def upload():
            with socket.create_connection(address) as connection:
                connection.sendall(b"u")
                for _ in range(STREAMED // MIB):
                    connection.sendall(bytes(MIB))
                connection.shutdown(socket.SHUT_WR)
                assert int(connection.recv(100)) == STREAMED

        for way, transfer in {"out of": download, "into": upload}.items():
            seconds = median(timed(transfer) for _ in range(3))
            yield Figure(f"`rai forward`, MB a second {way} the job", STREAMED / seconds / 1e6, at_least=50)
    student.cancel(job_id)

"""The loop of the student's tutorial, typed at a real terminal, with the tutorial's own files."""

import re
from pathlib import Path

import pytest

from tests.harness.forks import RAI
from tests.harness.images import DEBIAN
from tests.harness.terminal import Terminal

SETTINGS = {"default_image": DEBIAN}
TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial-student.md").read_text()

pytestmark = pytest.mark.usefixtures("debian")


def test_init_run_edit_rerun_crash_and_a_backtrace_where_it_crashed(student):
    (project := student.home / "first-job").mkdir()
    for name, text in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)```", TUTORIAL, re.DOTALL | re.MULTILINE):
        (project / name).write_text(text)
    env = student.env | {"PS1": "laptop$ ", "PATH": f"{RAI.parent}:{student.env['PATH']}"}
    with Terminal(["bash", "--norc"], env, project) as terminal:

        def enter(line, until=r"laptop\$ "):
            assert line in TUTORIAL
            terminal.type(f"{line}\r")
            return terminal.expect(until)

        def edit(old, new):
            assert f"`{old}` to `{new}`" in TUTORIAL
            (project / "main.cpp").write_text((project / "main.cpp").read_text().replace(old, new))

        terminal.expect(r"laptop\$ ")
        enter("rai init")
        enter("echo '    - ./main' >> rai_build.yml")
        first = enter("rai --output results")
        assert re.findall(r"Building CXX object \S+/(\w+)", first) == ["main", "sum"]
        assert "The sum is 6" in first
        edit("{1, 2, 3}", "{4, 5, 6}")
        second = enter("rai --name bigger")
        assert (re.findall(r"Building CXX object \S+/(\w+)", second), "The sum is 15" in second) == (["main"], True)
        edit("sum(values, 3)", "sum(nullptr, 3)")
        assert "failed with status 139 (segmentation fault)" in enter("rai --name crash")
        enter("rai shell --from last", until="/build# ")
        enter("gdb -q ./main", until=r"\(gdb\) ")
        enter("run", until=r"SIGSEGV(?s:.*)\(gdb\) ")
        backtrace = re.sub(r"\x1b\[[0-9;?]*[a-z]", "", enter("backtrace", until=r"\(gdb\) "))
        assert re.search(
            r"#0 .* sum \(values=0x0, count=3\) at /src/sum.cpp:3\s+#1 .* main \(\) at /src/main", backtrace
        )
        enter("quit", until="y or n")
        enter("y", until="/build# ")
        assert "its shell exited" in enter("exit")
        assert re.search(r"crash +first-job +./main .*\s.* bigger ", enter("rai history"))


@pytest.mark.skipif(Path("/proc/sys/kernel/core_pattern").read_text()[0] in "|/", reason="This host takes all cores.")
def test_a_core_file_is_left_only_for_a_job_that_raises_its_limit(student):
    crash = "(./crash; true) 2>/dev/null; ls | grep -c core || true"
    commands = "gcc -g /src/crash.c -o crash", crash, "ulimit -c unlimited", crash, "gdb -batch -ex bt crash core*"
    result = student.run(*commands, files={"crash.c": "int main() { return *(volatile int *)0; }"})
    assert re.match(r"0\n1\n.*#0 .* main \(\) at /src/crash.c:1", result.stdout, re.DOTALL), result.stderr

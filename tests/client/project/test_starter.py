"""The starter specs. Their commands run here in two folders that stand for /src and /build, with the real make."""

import os
import re
import subprocess
import time

import pytest
import yaml

from rai_client.project.starter import write_starter
from rai_client.reporter import SILENT
from tests.client.project.test_scanner import sent, write

RULES = "main: main.o a.o b.o\n\tcc -o main main.o a.o b.o\n"
SOURCES = {
    "main.c": '#include <stdio.h>\nint a(), b();\nint main() { printf("=%d\\n", a() + b()); }\n',
    "a.c": '#include "a.h"\n#ifndef A\n#define A 1\n#endif\nint a() { return A; }\n',
    "b.c": "int b() { return 10; }\n",
    "a.h": "// empty\n",
}
NEW_B = {"b.c": "int b() { return 20; }\n"}
ALL = {"main.c", "a.c", "b.c"}


class Lab:
    def __init__(self, root, files, *later_commands):
        self.laptop, self._src, self._build = write(root / "laptop", SOURCES | files), root / "in", root / "build"
        self._build.mkdir()
        commands = yaml.safe_load(write_starter(self.laptop, SILENT).read_text())["commands"]["build"]
        self._script = self._moved("\n".join([*commands, "./main", *later_commands]))
        self._sent = {}

    def run(self, edits=None):
        """Returns what the program printed, or None if the job failed, and the sources that were compiled."""
        self._age()
        write(self.laptop, edits or {})
        files = {name: (self.laptop / name).read_bytes() for name in sent(self.laptop)}
        files["rai_reuse.sh"] = self._moved(files["rai_reuse.sh"].decode()).encode()
        changed = {name: content for name, content in files.items() if self._sent.get(name) != content}
        write(self._src, changed)
        self._sent, now = files, time.time() - 1
        for name in changed:
            os.utime(self._src / name, (now, now))
        job = subprocess.run(["bash", "-ec", self._script], cwd=self._build, capture_output=True, text=True)
        printed = None if job.returncode else int(re.search(r"(?m)^=(\d+)", job.stdout)[1])
        return printed, set(re.findall(r"(?m)^cc .*-c .*?(\w+\.c)\b", job.stdout.partition("\n=")[0]))

    def _age(self):
        """So that an edit is newer than all that was kept, as in a job."""
        for path in [*self._src.rglob("*"), *self._build.rglob("*")]:
            os.utime(path, ns=(earlier := path.stat().st_mtime_ns - 100 * 10**9, earlier))

    def _moved(self, script):
        return script.replace("/src", str(self._src))


def test_only_the_edited_source_is_compiled_also_after_a_local_build(tmp_path):
    lab = Lab(tmp_path, {"Makefile": RULES})
    assert [lab.run(), lab.run()] == [(11, ALL), (11, set())]
    assert lab.run(NEW_B | dict.fromkeys(["main", "a.o", "b.o"], b"\xcf\xfa\xed\xfe\0")) == (21, {"b.c"})


def test_objects_in_a_folder_that_the_makefile_makes_are_used_again(tmp_path):
    rules = "main: o/main.o o/a.o o/b.o\n\tcc -o $@ $^\no/%.o: %.c MakeFile | o\n\tcc -c -o $@ $<\no:\n\tmkdir o\n"
    lab = Lab(tmp_path, {"MakeFile": rules})
    assert [lab.run(), lab.run(NEW_B), lab.run()] == [(11, ALL), (21, {"b.c"}), (21, set())]


GENERATED = "all: a2.h main\na2.h:\n\tcc gen.c -o gen && ./gen > $@\n" + RULES
GENERATOR = '#include <stdio.h>\nint main() { puts("#define A 1"); }\n'
RECURSIVE = {
    "Makefile": "main: main.o a.o\n\tcd lib && make\n\tcc -o main main.o a.o lib/o/b.o\n",
    "lib/Makefile": "o/b.o: ../b.c\n\tmkdir o\n\tcc -c ../b.c -o $@\n",
}


@pytest.mark.parametrize(
    ("files", "edits", "expected"),
    [
        pytest.param({}, {"a.h": "#define A 2"}, 12, id="a header that is not listed"),
        pytest.param({"a.h": "#define A 2"}, {"a.h": ""}, 11, id="a header that is emptied"),
        pytest.param({}, {"Makefile": "CFLAGS=-DA=2\n" + RULES}, 12, id="flags"),
        pytest.param({"a.h": '#include "k.cu"', "k.cu": ""}, {"k.cu": "#define A 2"}, 12, id="an included source"),
        pytest.param({"Makefile": RULES + "b.o:\n\tcc -c b.c\n"}, NEW_B, 21, id="a source that is not listed"),
        pytest.param({"Makefile": RULES + "b.o:\n\tcc -c z.c -o $@\n", "z.c": SOURCES["b.c"]},
                     {"z.c": NEW_B["b.c"]}, 21, id="a source of another name"),
        pytest.param({"Makefile": "main:\n\tcc *.c -o main\n"}, NEW_B, 21, id="nothing listed"),
        pytest.param({"Makefile": GENERATED, "gen.c": GENERATOR, "a.h": '#include "a2.h"'},
                     {"gen.c": GENERATOR.replace("A 1", "A 2")}, 12, id="a generated header"),
        pytest.param(RECURSIVE, NEW_B, 21, id="make called by name"),
        pytest.param({"Makefile": RULES + "\tln -s main link\n"}, NEW_B, 21, id="a recipe that works only once"),
    ],
)  # fmt: skip
def test_a_careless_makefile_gives_no_stale_result(tmp_path, files, edits, expected):
    lab = Lab(tmp_path, {"Makefile": RULES} | files)
    assert (lab.run()[0] is not None, lab.run(edits)[0]) == (True, expected)


def test_a_first_run_that_fails_halfway_leaves_none_of_the_laptops_objects_in_use(tmp_path):
    built_here = dict.fromkeys(["main", "main.o", "a.o", "b.o"], b"\xcf\xfa\xed\xfe\0")
    lab = Lab(tmp_path, {"Makefile": RULES, ".raiignore": "!*.o", "a.c": "oops"} | built_here)
    assert [lab.run()[0], lab.run({"a.c": SOURCES["a.c"]})[0]] == [None, 11]


def test_a_recipe_that_failed_after_it_compiled_fails_again(tmp_path):
    lab = Lab(tmp_path, {"Makefile": RULES + "b.o: b.c\n\tcc -c b.c\n\tfalse\n"})
    assert [lab.run()[0], lab.run()[0]] == [None, None]


def test_objects_that_a_later_command_compiled_with_other_flags_are_not_used(tmp_path):
    lab = Lab(tmp_path, {"Makefile": RULES}, "make -B CFLAGS=-DA=2")
    assert [lab.run()[0], lab.run()[0]] == [11, 11]


@pytest.mark.parametrize(
    ("name", "env"),
    [("a/train.py", {"PYTHONUNBUFFERED": "1"}), ("a.c", None), (".venv/a.py", None), ("env/bin/a.py", None)],
)
def test_pythons_buffering_is_turned_off_beside_the_users_python_files(tmp_path, name, env):
    spec = yaml.safe_load(write_starter(write(tmp_path, {name: "", "env/pyvenv.cfg": ""}), SILENT).read_text())
    assert (spec.get("env"), spec["commands"]["incremental"]) == (env, True)

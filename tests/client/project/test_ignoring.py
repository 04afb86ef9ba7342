"""A .raiignore that takes in what git ignores, and what is said of a project without one."""

import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from rai_client.cli.console import Console
from rai_client.errors import Failure
from rai_client.project.local_build import warn_of_local_build
from rai_client.project.raiignore import IgnoreRules
from rai_client.project.starter import write_starter
from rai_client.project.unwanted_files import tell_of_unwanted
from rai_client.reporter import SILENT
from tests.client.project.test_scanner import scanned, sent, write

INCLUDE = ":include .gitignore\n"


def git(folder, *words):
    return subprocess.check_output(["git", "-c", f"core.excludesFile={os.devnull}", *words], cwd=folder, text=True)


def empty(names):
    return dict.fromkeys(names.split(), "")


def visible(folder):
    return {name for name in sent(folder) if not name.endswith("ignore")}


def test_what_is_sent_is_what_git_would_list(tmp_path):
    rules = {
        ".gitignore": "*.o\n/lab/top\n/a.c\nlogs/\n[z-a]\n",
        "lab/.gitignore": b"# Zo\xeb\r\ndata/**\r\n!data/keep\r\n!sub/\r\n!logs/back\r\n",
        "lab/sub/.gitignore": "!b.o\n/x\n",
        "lab/.raiignore": INCLUDE,
    }
    lab = write(tmp_path, rules) / "lab"
    write(lab, empty("a.c a.o given.o top x data/keep data/big logs/back logs/given sub/a.o sub/b.o sub/x sub/logs"))
    git(tmp_path, "init")
    git(lab, "add", "--force", "given.o", "logs/given")
    assert sent(lab) == set(git(lab, "ls-files", "--cached", "--others", "--exclude-standard").split())
    assert visible(lab) == {"a.c", "given.o", "x", "data/keep", "logs/given", "sub/b.o", "sub/logs"}


@pytest.mark.parametrize(
    "around",
    [{".gitignore": "*.c"}, {".gitignore": "*.c", ".git": "", "lab/.git": ""}, {".gitignore": "*", ".git": ""}],
    ids=["no repository", "another repository", "a repository that ignores the project"],
)
def test_the_rules_of_a_folder_above_count_only_in_the_projects_repository(tmp_path, around):
    write(tmp_path, around | {"lab/.raiignore": INCLUDE, "lab/.gitignore": "*.o"} | empty("lab/a.c lab/a.o"))
    assert visible(tmp_path / "lab") == {"a.c"}


def test_rules_that_were_read_before_need_no_pathspec_and_an_edit_counts_at_once(tmp_path, monkeypatch):
    write(tmp_path, {".raiignore": f"{INCLUDE}*.a", ".gitignore": "b/ "} | empty("x.a b/y c/b"))
    assert visible(tmp_path) == {"c/b"}
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pathspec.patterns.gitignore.spec", None)
        assert visible(tmp_path) == {"c/b"}
    assert visible(write(tmp_path, {".raiignore": f"{INCLUDE}*.c"})) == {"x.a", "c/b"}


@given(
    lines=st.lists(st.from_regex(r"!?/?(a|b|\*|\*\*)(/(a|b|\*|\*\*)){0,2}/?", fullmatch=True), max_size=4),
    name=st.sampled_from(["a", "b", "a/a", "a/b", "b/a/b"]),
    is_folder=st.booleans(),
)
def test_a_raiignore_decides_as_pathspec_does(tmp_path, lines, name, is_folder):
    with os.scandir(write(tmp_path, {".raiignore": "\n".join(lines)})) as entries:
        [file] = IgnoreRules().inside(str(tmp_path), "", entries).files
    assert file.verdict(name, is_folder) == GitIgnoreSpec.from_lines(lines).check_file(name + "/" * is_folder).include


def test_a_repository_inside_the_project_has_its_own_rules(tmp_path):
    write(tmp_path, {".raiignore": INCLUDE, ".gitignore": "*.a"} | empty("x.a lib/.git lib/y.a"))
    assert visible(tmp_path) == {"lib/y.a"}


def test_raiignore_wins_over_git_and_the_spec_over_both(tmp_path):
    rules = {".raiignore": f"!data/\n{INCLUDE}!/big/in/small.csv\nnotes\n*.yml", ".gitignore": "*\n!notes"}
    write(tmp_path, rules | empty("data/a/b big/in/small.csv big/in/large.csv big/x notes rai_build.yml a.yml"))
    assert visible(tmp_path) == {"data/a/b", "big/in/small.csv", "rai_build.yml"}


@pytest.mark.parametrize("line", ["include .gitignore", ":include .dockerignore", ":include: gitignore"])
def test_a_mistyped_include_is_an_error(tmp_path, line):
    with pytest.raises(Failure, match=r"line 2: write `:include \.gitignore`"):
        scanned(write(tmp_path, {".raiignore": f"*.o\n{line}"}))


def told(folder, capsys):
    tell_of_unwanted(folder, scanned(folder), Console())
    return capsys.readouterr().err


def test_without_the_line_all_is_sent_with_one_notice_until_the_project_has_grown_much(tmp_path, capsys):
    files = {".gitignore": "build/\n*.log", ".raiignore": f"# {INCLUDE}", "a.c": "x"}
    assert told(write(tmp_path, files), capsys) == ""
    write(tmp_path, {"build/a/b": "x" * 2048, "a.log": "x" * 1024})
    tell_of_unwanted(tmp_path, scanned(tmp_path), SILENT)
    assert "Sending 3KiB that git ignores: build/, a.log. To leave that out, add" in told(tmp_path, capsys)
    assert (visible(tmp_path), told(write(tmp_path, {"b.log": "x"}), capsys)) == ({"a.c", "a.log", "build/a/b"}, "")
    os.truncate(tmp_path / "a.log", 20 << 20)
    assert "Sending 20MiB" in told(tmp_path, capsys)


@pytest.mark.parametrize(("rules", "warns"), [("", True), (INCLUDE, True), (".env", False), ("!api/.env", False)])
def test_a_dotenv_is_warned_of_each_time_unless_it_is_asked_for(tmp_path, capsys, rules, warns):
    write(tmp_path, {".raiignore": rules, "api/.env": "TOKEN=1"})
    assert ["api/.env is sent" in told(tmp_path, capsys) for _ in range(2)] == [warns, warns]


CLUTTER = ".env .venv/a a/__pycache__/b.pyc .a.c.swp a.c~ #a.c# .#a.c .DS_Store .vscode/a a.log"


@pytest.mark.parametrize(
    ("kept", "left_out"),
    [
        ("CMakeLists.txt a.c", "build/CMakeCache.txt build/main CMakeFiles/a cmake-build-debug/a"),
        ("CMakeLists.txt build/flags.cmake", ""),
        ("Makefile src/a.c lib/given[1].o conf.d/a", "obj/a.o obj/a.d a.c.o"),
    ],
)
def test_the_starter_leaves_out_clutter_and_what_was_built_here(tmp_path, kept, left_out):
    write_starter(write(tmp_path, empty(f"{kept} {left_out} {CLUTTER}") | {".gitignore": "*.log"}), SILENT)
    assert visible(tmp_path) - {"rai_build.yml", "rai_reuse.sh"} == set(kept.split())


@pytest.mark.parametrize(("name", "encoding"), [(".raiignore", "utf-8"), (".raiignore.txt", "utf-16")])
def test_the_starter_keeps_the_rules_that_were_there_and_is_added_once(tmp_path, name, encoding):
    write(tmp_path, {name: "big\r\n!.env".encode(encoding)} | empty("big .env .venv/a"))
    write_starter(tmp_path, SILENT).unlink()
    first = (tmp_path / name).read_bytes()
    write_starter(tmp_path, SILENT)
    assert (sent(tmp_path), (tmp_path / name).read_bytes()) == ({name, ".env", "rai_build.yml"}, first)


@pytest.mark.parametrize(
    ("made_in", "warns"),
    [("/home/ada/lab/build", True), ("C:/lab/build", True), ("/builds/lab", True), ("/build", False), (None, False)],
)
def test_output_into_a_local_cmake_build_is_warned_of(tmp_path, capsys, made_in, warns):
    if made_in:
        write(tmp_path, {"CMakeCache.txt": f"# CMake\nCMAKE_CACHEFILE_DIR:INTERNAL={made_in}\n"})
    warn_of_local_build(tmp_path, Console())
    assert ("is a CMake build folder of this machine" in capsys.readouterr().err) == warns

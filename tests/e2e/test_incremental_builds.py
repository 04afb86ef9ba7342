"""`commands.incremental`: what a job starts with, and when it starts clean. The starters have tests of their own."""

import os

import pytest

from tests.harness.clients import spec_of

SETTINGS = {"max_kept": "1MiB"}

# Like make, it rebuilds what is older than its source. What it does besides is a source too, and so no new command.
MAKE = "for f in $(ls /src | grep .c$); do [ -e $f.o -a ! /src/$f -nt $f.o ] || { cat /src/$f >$f.o; echo $f; }; done"


class Project:
    def __init__(self, student):
        self.student, self.folder = student, student.project(files={"a.c": "a", "b.c": "b"})
        self.write_spec()

    def write_spec(self, *more):
        spec = spec_of(MAKE, ". /src/then.sh", *more).replace("commands:", "commands:\n  incremental: true")
        (self.folder / "rai_build.yml").write_text(spec)

    def edit(self, name, text, date=1_000_000_000):
        (self.folder / name).write_text(text)
        os.utime(self.folder / name, (date, date))

    def run(self, *flags, then=""):
        self.edit("then.sh", then)
        return self.student.rai("-p", self.folder, *flags)

    def rebuilt(self, *flags, then=""):
        return self.run(*flags, then=then).stdout.split()

    def starts_clean(self, reason, *flags):
        result = self.run(*flags)
        assert "a.c" in result.stdout.split()
        assert f"Starting with an empty /build: {reason}." in result.stderr


@pytest.fixture
def project(student):
    project = Project(student)
    assert project.rebuilt() == ["a.c", "b.c"]
    return project


@pytest.mark.both_sizes
def test_only_what_has_changed_is_rebuilt_whatever_its_date(project):
    project.edit("a.c", "changed, and dated long ago")
    project.edit("b.c", "b", date=4_000_000_000)
    project.edit("c.c", "new")
    assert project.rebuilt(then="exit 3") == ["a.c", "c.c"]
    project.edit("a.c", "a")
    assert project.rebuilt(then="cat a.c.o") == ["a.c", "a"]
    assert project.rebuilt("--clean") == ["a.c", "b.c", "c.c"]


def test_build_comes_back_exactly(project):
    listing = "find . /src -mindepth 1 ! -name then.sh | sort | xargs stat -c '%N %F %a %s %y' | grep -v ^/src.d"
    making = "mkdir -p d/empty; printf x >$'d/\\xff'; chmod 711 d/*; ln -s /src/a.c out; ln -s ../a.c.o d/in"
    project.edit("then.sh", "")
    before = project.run(then=f"{making}; {listing} | od -c")
    assert (before.returncode, len(before.stdout) > 1000) == (0, True)
    assert project.run(then=f"{listing} | od -c").stdout == before.stdout


def test_it_starts_clean_when_the_result_could_be_stale(project):
    project.starts_clean("the last run had other variables", "-e", "MODE=fast")
    project.write_spec("true")
    project.starts_clean("the last run had other commands and other variables")
    (project.folder / "b.c").rename(project.folder / "c.c")
    project.starts_clean("'b.c' was removed or renamed")
    for then, reason in {
        "kill -9 $$": "the last run was killed",
        "head -c 2000000 /dev/zero >large": "the last run's /build is over the limit of 1MiB",
        "touch -d '2099-01-01 00:00' later": "the last run has left a file that is dated in the future",
    }.items():
        assert project.rebuilt(then=then) == []
        project.starts_clean(reason)
    project.starts_clean("the last run had another image", "--image", "rai-test/busybox:1")


def test_a_cancelled_run_is_not_built_on_and_a_run_beside_it_is_not_disturbed(project, student):
    held = project.run("--detach", then="echo half >a.c.o; echo held; sleep 600").stdout.strip()
    student.wait_for_output(held, "held")
    assert project.rebuilt(then="cat a.c.o") == ["a"]
    student.cancel(held)
    assert project.rebuilt(then="cat a.c.o") == ["a"]
    last = project.run("--detach", then="echo held; sleep 600").stdout.strip()
    student.wait_for_output(last, "held")
    student.cancel(last)
    project.starts_clean("the last run was killed")


def test_it_is_one_users_and_one_folders_and_no_sweeps(project, service, student):
    assert Project(student).rebuilt() == ["a.c", "b.c"]
    assert service.student().rai("-p", project.folder).stdout.split() == ["a.c", "b.c"]
    assert project.run("--array", "0").returncode == 0
    assert student.rai("logs").stdout.split() == ["a.c", "b.c"]
    assert student.rai("run", "-p", project.folder, "--", "ls", "/build").stdout == ""
    assert project.rebuilt() == []

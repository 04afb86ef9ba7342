"""`rai login`, `rai init`, and the words that the original's users type."""

import json
import os
import pty
import re

import pytest
import yaml

from tests.harness.clients import spec_of

SETTINGS = {"queue_aliases": "rai_course=any"}


def answers(student, **changed):
    return "{url}\n{access_key}\n{secret_key}\n".format(**student.profile | changed)


def test_login_saves_a_private_profile_that_works(student):
    (path := student.home / ".rai_profile").unlink()
    result = student.rai("login", input=answers(student), umask=0)
    assert (result.returncode, path.stat().st_mode & 0o777) == (0, 0o600)
    assert student.name in student.rai("whoami").stdout


def test_login_keeps_the_rest_of_a_profile_and_closes_it_to_others(student):
    rest = {"url": student.url, "firstname": "Zoë", "dockerhub": {"username": "ada", "password": "007"}}
    (path := student.home / ".rai_profile").write_text(yaml.safe_dump({"profile": rest | {"secret_key": "old"}}))
    path.chmod(0o644)
    assert student.rai("login", input=answers(student, url="")).returncode == 0
    assert (yaml.safe_load(path.read_text()), path.stat().st_mode & 0o777) == (
        {"profile": student.profile | rest},
        0o600,
    )


def test_login_writes_where_rai_profile_says(student):
    env = {"RAI_PROFILE": "~/courses/gpu.yml"}
    assert student.rai("login", input=answers(student), env=env).returncode == 0
    assert "courses/gpu.yml" in student.rai("whoami", env=env).stdout


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"secret_key": "wrong"}, "key is wrong"),
        ({"access_key": ""}, "No access key"),
        ({"url": "a b"}, "Write it like"),
    ],
)
def test_a_failed_login_changes_nothing(student, changed, cause):
    before = {path: path.read_bytes() for path in student.home.iterdir()}
    result = student.rai("login", input=answers(student, **changed))
    assert (result.returncode, cause in result.stderr) == (125, True)
    assert {path: path.read_bytes() for path in student.home.iterdir()} == before


def test_a_terminal_does_not_show_the_secret_key(student):
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "start_new_session": True}
    with student.started("login", **terminal) as client, open(ours, "r+b", 0) as screen:
        os.close(theirs)
        shown = b""
        for prompt, answer in zip(
            [b"Address [", b"Access key:", b"(not shown):"], answers(student).split(), strict=True
        ):
            while prompt not in shown:
                shown += screen.read(1000)
            screen.write(f"{answer}\n".encode())
        while b"is saved" not in shown:
            shown += screen.read(1000)
        assert client.wait() == 0
    assert student.profile["access_key"] in shown.decode()
    assert student.profile["secret_key"] not in shown.decode()


def test_an_address_with_an_apostrophe_and_a_plus_is_a_user_like_any_other(service, tmp_path):
    (roster := tmp_path / "roster.csv").write_text("Email address,Roles\no'neil+gpu@x.edu,Student\ng@x.edu,Guest\n")
    assert "Left out line 3" in service.raid("user", "import", roster, "--profiles", tmp_path).stdout
    student = service.student_with((tmp_path / "o'neil+gpu@x.edu.rai_profile").read_text())
    assert (student.name, student.run("echo hi").stdout) == ("o'neil+gpu@x.edu", "hi\n")


def test_the_starter_spec_runs_as_it_is_and_replaces_none(student):
    assert student.rai("init", "-p", "lab").returncode == 0
    result = student.rai("-p", "lab")
    assert (result.returncode, "rai_build.yml" in result.stdout, "Warning" in result.stderr) == (0, True, False)

    (student.home / "lab/rai_build.yml").rename(student.home / "lab/.rai-build.yaml")
    assert ".rai-build.yaml exists already" in student.rai("init", "-p", "lab").stderr
    assert sorted(os.listdir(student.home / "lab")) == [".rai-build.yaml", ".raiignore"]


MAKEFILE = """\
main: $(patsubst ./%.c,obj/%.o,$(shell find . -name '*.c'))
\tcc -o main $^
obj/%.o: %.c | obj
\tcc -MMD -c -o $@ $<
obj:
\tmkdir obj
-include obj/main.d
"""
CMAKE = """\
cmake_minimum_required(VERSION 3.13)
project(a C)
set(WORD one CACHE STRING "")
add_compile_definitions(WORD="${WORD}")
file(GLOB_RECURSE all *.c)
add_executable(main ${all})
"""
MAIN = '#include <stdio.h>\nextern char *place;\nint main(void) { printf("built %s\\n", place); }\n'
FROM_A_MAC = {
    "main": b"\xcf\xfa\xed\xfe\0",
    "obj/main.o": b"\xcf\xfa\xed\xfe\0",
    "obj/main.d": b"obj/main.o: /opt/homebrew/include/omp.h\n",
    "._util.c": b"\0\5\26\7Mac OS X",
    "CMakeCache.txt": b"CMAKE_HOME_DIRECTORY:INTERNAL=/Users/ada/lab\nCMAKE_CACHEFILE_DIR:INTERNAL=/Users/ada/lab\n",
    "build/CMakeFiles/3.30/CompilerIdC/CMakeCCompilerId.c": b"int main(void) {}\n",
}


def started_on_a_mac(student, image, name, rules, dated):
    sources = {name: rules, "main.c": MAIN, "place.c": 'char *place = "here";\n'}
    (spec := student.project(files=sources | FROM_A_MAC) / "rai_build.yml").unlink()
    for source in sources:
        os.utime(spec.parent / source, (dated, dated))
    student.rai("init", "-p", spec.parent)
    spec.write_text(re.sub("# image: .*", f"image: {image}", spec.read_text()) + "    - ./main\n")
    return spec.parent


def built(student, project, *flags, edits=None):
    """What the program prints, and the objects that were compiled for it."""
    for name, content in (edits or {}).items():
        (project / name).write_text(content)
        os.utime(project / name, (0, 0))
    result = student.rai("-p", project, *flags)
    assert (result.returncode, "warning" in result.stderr.lower()) == (0, False), result.stdout + result.stderr
    compiled = re.findall(r"(?:-c -o obj|Building C object .*)/(\w+)\.", result.stdout)
    return result.stdout.splitlines()[-1], set(compiled)


@pytest.mark.parametrize(("name", "rules"), [("MakeFile", MAKEFILE), ("CMakeLists.txt", CMAKE)], ids=["make", "cmake"])
def test_the_starter_builds_on_the_last_run_and_never_on_the_laptops(student, debian, name, rules):
    project = started_on_a_mac(student, debian, name, rules, dated=4e9)
    assert built(student, project) == ("built here", {"main", "place"})

    edits = {"place.c": 'char *place = "again";\n', "new.c": "int added;\n"}
    local_build = dict.fromkeys(["main", "obj/main.o", "obj/place.o"], "\0newer")
    assert built(student, project, edits=edits | local_build) == ("built again", {"place", "new"})

    if rules == CMAKE:
        assert built(student, project, edits={"place.c": "char *place = WORD;\n"}) == ("built one", {"place"})
        assert built(student, project, edits={name: rules.replace("one", "two")})[0] == "built two"
    else:
        assert built(student, project, "--clean") == ("built again", {"main", "place", "new"})


@pytest.mark.parametrize(("name", "rules"), [("makefile", MAKEFILE), ("CMakeLists.txt", CMAKE)], ids=["make", "cmake"])
def test_nor_does_it_use_what_a_laptop_built_without_incremental_and_raiignore(student, debian, name, rules):
    project = started_on_a_mac(student, debian, name, rules, dated=0)
    spec = (project / "rai_build.yml").read_text().replace("incremental: true", "incremental: false")
    assert built(student, project, edits={"rai_build.yml": spec, ".raiignore": ""}) == ("built here", {"main", "place"})


def test_what_git_ignores_is_sent_with_a_notice_until_rai_init_has_been_run(student):
    project = student.project("ls -A /src", files={".gitignore": "big\n", "big": "x" * 2048, ".env": "A=1"})
    result = student.rai("-p", project)
    assert {"big", ".env"} < set(result.stdout.split())
    assert ("Sending 2KiB that git ignores: big." in result.stderr, ".env is sent" in result.stderr) == (True, True)

    (project / "rai_build.yml").unlink()
    (project / "a.py").touch()
    student.rai("init", "-p", project)
    result = student.rai("run", "-p", project, "--", "sh", "-c", "echo $PYTHONUNBUFFERED; ls -A /src")
    assert set(result.stdout.split()) == {"1", ".gitignore", ".raiignore", "a.py", "rai_build.yml"}


def test_output_into_a_local_cmake_build_is_warned_of_before_anything_is_done(student):
    project = student.project("true", files={"build/CMakeCache.txt": FROM_A_MAC["CMakeCache.txt"]})
    for words in (["-p", project], ["attach"], ["download"]):
        first_line = student.rai(*words, "-o", project / "build").stderr.splitlines()[0]
        assert "build is a CMake build folder of this machine" in first_line


@pytest.mark.parametrize(
    ("files", "gpus", "image"),
    [
        (["GNUmakefile", "src/add.cu"], 1, "nvidia/cuda"),
        (["CMakeLists.txt", "add.cu"], 1, "pytorch/pytorch"),
        (["._add.cu", ".venv/a.cu", "env/lib/site-packages/a.cu", "build/CMakeFiles/a.cu"], 0, ""),
    ],
)
def test_the_starter_spec_is_strict_and_asks_for_a_gpu_and_nvcc_beside_cuda(student, files, gpus, image):
    ((project := student.project(files=dict.fromkeys(files, ""))) / "rai_build.yml").unlink()
    student.rai("init", "-p", project)
    spec = json.loads(student.rai("check", "-p", project, "--json").stdout)
    assert (spec["commands"]["strict"], spec["resources"]["gpu"]["count"]) == (True, gpus)
    assert spec["rai"].get("image", "").partition(":")[0] == image


@pytest.mark.parametrize("stem", ["rai_build", "rai-build", ".rai-build"])
@pytest.mark.parametrize("suffix", [".yml", ".yaml"])
def test_a_spec_is_found_under_each_of_its_names(student, stem, suffix):
    (student.home / (stem + suffix)).write_text(spec_of("true"))
    assert student.rai("check").stdout == f"{stem}{suffix} is valid.\n"


def test_two_specs_are_an_error_unless_one_is_chosen(student):
    project = student.project("true", files={".rai-build.yml": spec_of("true")})
    assert "has both .rai-build.yml and rai_build.yml" in student.rai("-p", project).stderr
    assert student.rai("check", "-p", project, "--build", ".rai-build.yml").returncode == 0


@pytest.mark.parametrize("name", [".rai_env", ".rai.profile", ".rai.env"])
def test_a_profile_is_found_under_each_of_the_originals_names(student, name):
    (student.home / ".rai_profile").rename(student.home / name)
    assert name in student.rai("whoami").stdout


@pytest.mark.parametrize("switches", [[], ["--force", "--ratelimit=false"], ["--ratelimit", "--force=true", "-c"]])
def test_the_originals_flags_work_and_results_replace_files_with_or_without_force(student, switches):
    arch = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]
    files = {"other.yml": spec_of("echo new > note", cpu={"architecture": "s390x"}), "out/note": "old"}
    project = student.project("false", files=files)
    flags = ["--build", "other.yml", "-o", project / "out", "--arch", arch, "-q", "rai_course", "-s", "secret"]
    result = student.rai(*switches, "-p", project, *flags)
    assert (result.returncode, (project / "out/note").read_text()) == (0, "new\n"), result.stderr


def test_the_originals_commands_answer_to_their_names(student):
    assert student.rai("buildinfo", "--json").stdout == student.rai("version", "--json").stdout != ""
    assert "No job is waiting" in student.rai("queued", "--queue", "rai_course").stdout

"""`rai login`, `rai init`, and the words that the original's users type."""

import json
import os
import pty

import pytest
import yaml

from tests.harness.clients import spec_of

SETTINGS = {"queue_aliases": "rai_course=any"}


@pytest.fixture(scope="module")
def size():
    return "embedded"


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


def test_the_starter_spec_runs_as_it_is_and_replaces_none(student):
    assert student.rai("init", "-p", "lab").returncode == 0
    result = student.rai("-p", "lab")
    assert (result.returncode, "rai_build.yml" in result.stdout, "Warning" in result.stderr) == (0, True, False)

    (student.home / "lab/rai_build.yml").rename(student.home / "lab/.rai-build.yaml")
    assert ".rai-build.yaml exists already" in student.rai("init", "-p", "lab").stderr
    assert os.listdir(student.home / "lab") == [".rai-build.yaml"]


@pytest.mark.parametrize(("name", "first"), [("CMakeLists.txt", "cmake /src"), ("Makefile", "cp -a /src/. .")])
def test_the_starter_spec_builds_what_the_folder_holds(student, name, first):
    (student.home / name).touch()
    student.rai("init")
    assert json.loads(student.rai("check", "--json").stdout)["commands"]["build"] == [first, "make"]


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

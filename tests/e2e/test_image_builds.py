"""`commands.build_image` and `commands.setup`: building, owning, pushing and sharing images."""

import base64
import os
import secrets

import pytest
from cryptography.hazmat.decrepit.ciphers.modes import CFB
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from rai_shared.settings import Settings
from tests.harness.clients import tar_of, zip_of
from tests.harness.contents import blobs_of, holding, tables_of
from tests.harness.course import hand_in, marked, publish
from tests.harness.images import BASH, BUSYBOX, import_image, root_tar
from tests.harness.processes import eventually, free_port
from tests.harness.servers import REGISTRY_LOGIN

USERNAME, PASSWORD = REGISTRY_LOGIN
SETTINGS = {"job_network": "host"}  # so that a setup reaches a server of the test's
MARK = "cat /proc/sys/kernel/random/uuid > /mark"


@pytest.fixture
def builder(service):
    return service.student(build=True)


def building(*lines, files=None, name="mine:1", **options):
    """Arguments for a job that builds from these lines."""
    files = {"Dockerfile": "\n".join([f"FROM {BUSYBOX}", *lines]), **(files or {})}
    return {"files": files, "build_image": {"image_name": name, **options}}


def with_login(student, password=PASSWORD):
    with (student.home / ".rai_profile").open("a") as profile:
        profile.write(f"  dockerhub:\n    username: {USERNAME}\n    password: {password}\n")
    return student


def test_building_is_a_grant_and_the_refusal_names_it(service, student):
    assert f"`raid user set {student.name} --build`" in student.post(**building()).detail
    service.raid("user", "set", student.name, "--build")
    assert student.finish(**building())["state"] == "succeeded"


def test_a_dockerfile_with_the_traits_of_real_ones_is_built_and_run_in(builder):
    dockerfile = f"""ARG base={BUSYBOX}
FROM $base AS tools
RUN mkdir -p /opt/mpi/bin && printf '#!/bin/sh\\necho on the path' > /opt/mpi/bin/tool && chmod +x /opt/mpi/bin/tool
FROM {BUSYBOX}
# -----–––--- Python won’t mind ---
ARG wheel
ARG flavour=plain
RUN echo "building $flavour" && \\
    # a comment inside a continued line
    echo $flavour > /flavour
COPY --from=tools /opt/mpi /opt/mpi
COPY $wheel /wheel
ENV PATH /opt/mpi/bin/:$PATH
WORKDIR /work
COPY . .
ADD . /src
"""  # noqa: RUF001
    files = {"docker/Dev": dockerfile.replace("\n", "\r\n"), "a.whl": "wheel\n", "big.bin": "", "docker/big.bin": ""}
    files[".dockerignore"] = "*.bin\nrai_build.yml"
    build = {"dockerfile": "./docker/Dev", "args": {"wheel": "a.whl"}}
    result = builder.run(
        "pwd; tool; cat /flavour /wheel; cd /work; find . -type f | sort", files=files, build_image=build
    )

    assert result.stdout == "/build\non the path\nplain\nwheel\n./a.whl\n./docker/Dev\n./docker/big.bin\n"
    assert "\nbuilding plain\n" in result.stderr
    assert "docker/Dev, line 16 puts files in /src, where the job's own /src covers them" in result.stderr


def test_a_dockerfile_written_for_buildkit_learns_its_platform(service, builder):
    lines = f"FROM --platform=$BUILDPLATFORM {BUSYBOX}", "ARG TARGETOS TARGETARCH", "RUN echo $TARGETOS/$TARGETARCH >/p"
    platform = service.engine.docker("version", "--format={{.Server.Os}}/{{.Server.Arch}}").stdout.decode()
    assert builder.run("cat /p", **building(*lines)).stdout == platform


def test_only_a_changed_image_is_built_again(builder):
    def build(content, **options):
        lines = "COPY input /", "RUN cat /proc/sys/kernel/random/uuid > /made"
        job = builder.finish("cp /made .", **building(*lines, files={"input": content}, **options))
        return zip_of(job).read("made"), "is up to date" in builder.events(job)

    first, _ = build("one")
    assert build("one") == (first, True)
    others = [build("two"), build("two", no_cache=True), build("two", nocache=True)]
    assert len({first, *(made for made, _ in others)}) == 4


def test_an_image_belongs_to_its_user(service, builder, registry):
    name, rival = f"{registry.host}/team/{builder.name}:1", service.student(build=True)
    built = builder.finish(**building("RUN echo mine > /mark", name=name))
    short_id = built["image_id"].removeprefix("sha256:")[:12]
    assert (built["state"], built["build_url"]) == ("succeeded", None)

    assert "could not be pulled" in rival.finish("cat /mark", image=name)["reason"]
    assert rival.post("cat /mark", image=f"sha256:{short_id}").status == 422
    for theft in (f"FROM {name}", f"FROM {built['image_id']}", f'COPY --fr"om"={name} /mark /'):
        assert rival.finish("cat /mark", **building(theft))["state"] == "failed"
    for taken in (name, BASH):
        assert rival.finish(**building("RUN echo rival > /mark", name=taken))["state"] == "succeeded"

    later = builder.finish("cat /mark", image=name)
    assert (builder.log(later), later["image_id"]) == (b"mine\n", built["image_id"])
    assert builder.log(builder.finish("cat /mark", **building(f"FROM {name}", name="derived"))).endswith(b"mine\n")
    assert builder.finish("test ! -e /mark", image=BASH)["state"] == "succeeded"


@pytest.mark.parametrize(
    ("lines", "limits", "state", "said"),
    [
        (["RUN echo broken; exit 7"], {}, "failed", "returned a non-zero code: 7"),
        (["RUN sleep 600"], {"time": "2s"}, "timed_out", "time limit of 2s"),
        (["RUN dd if=/dev/zero of=/dev/null bs=200M count=1"], {"memory": "32MiB"}, "out_of_memory", "32MiB"),
        (["RUN head -c 20000000 /dev/zero > a", "RUN cp a b; sleep 600"], {"disk": "32MiB"}, "out_of_disk", "32MiB"),
        (["COPY missing /"], {}, "failed", "missing"),
    ],
)
def test_a_build_that_fails_or_passes_a_limit_says_so_and_leaves_no_container(
    service, builder, lines, limits, state, said
):
    job = builder.finish("true", limits=limits, **building(*lines))
    assert (job["state"], job["attempt"], said in job["reason"]) == (state, 1, True)
    eventually(lambda: b"sleep" not in service.engine.docker("ps", "-a", "--no-trunc").stdout)


def test_a_stray_first_line_is_an_error_with_its_number(builder):
    job = builder.finish(files={"Dockerfile": f"Dockerfile\n\nFROM {BUSYBOX}"}, build_image={"image_name": "x"})
    assert job["reason"].startswith("Dockerfile, line 1: 'Dockerfile' is not an instruction")


def test_a_builds_output_is_live_and_it_can_be_cancelled(service, builder):
    job_id = builder.submit(**building("RUN echo be$()gun; sleep 600"))
    builder.wait_for_output(job_id, "begun")
    assert builder.cancel(job_id)[0]["state"] == "cancelled"
    eventually(lambda: b"sleep" not in service.engine.docker("ps", "-a", "--no-trunc").stdout)


@pytest.mark.both_sizes
def test_a_pushed_private_image_serves_only_those_who_can_pull_it(service, builder, private_registry):
    name = f"{private_registry.host}/ada/{secrets.token_hex(4)}:1"
    project = builder.project(**building("RUN echo private > /mark", name=name, push={"push": True}))
    pushed = with_login(builder).rai("-p", project)
    assert (pushed.returncode, f"Pushed {name}" in pushed.stderr) == (0, True)

    friend, stranger, impostor = (
        with_login(service.student()),
        service.student(),
        with_login(service.student(), "guess"),
    )
    assert friend.run("cat /mark", image=name).stdout == "private\n"
    by_digest = service.engine.inspect(name)["RepoDigests"][0]
    for image in (name, by_digest):
        assert "wants credentials" in stranger.run("cat /mark", image=image).stderr
    assert f"refused the login of {USERNAME}" in impostor.run("cat /mark", image=name).stderr

    assert PASSWORD not in service.logs()
    service.raid("backup", service.folder / "everything.tar")
    assert PASSWORD.encode() not in (service.folder / "everything.tar").read_bytes()


def test_a_push_that_fails_says_why(service, builder, private_registry):
    def reason(student, target):
        result = student.run(**building(push={"push": True, "image_name": target}))
        assert result.returncode == 125
        return result.stderr

    target = f"{private_registry.host}/ada/failing:1"
    assert "wants credentials, and you gave none" in reason(builder, target)
    assert "refused the login" in reason(with_login(service.student(build=True), "wrong"), target)
    assert "the connection to 127.0.0.1" in reason(builder, f"127.0.0.1:{free_port()}/ada/failing:1")
    assert "is a shared image here" in reason(builder, BASH)
    assert service.engine.docker("inspect", target, check=False).returncode


def old_value(app_secret, password):
    marker, iv = b"==AES32==", os.urandom(16)
    cipher = Cipher(algorithms.AES(app_secret.ljust(32, "=").encode()), CFB(iv))
    return (
        "==AES32=="
        + base64.b64encode(marker + iv + cipher.encryptor().update(base64.b64encode(password.encode()))).decode()
    )


def test_a_specs_password_is_sealed_for_its_user_or_old_and_never_plain(service, builder, private_registry):
    def pushing(password):
        push = {
            "push": True,
            "registry": private_registry.host,
            "credentials": {"username": USERNAME, "password": password},
        }
        return building(name="ada/from-spec:1", push=push)

    sealed = builder.rai("encrypt", input=f"{PASSWORD}\n").stdout.strip()
    assert builder.run(**pushing(sealed)).returncode == 0
    assert "sealed for another user" in service.student(build=True).run(**pushing(sealed)).stderr

    old = builder.project(**pushing(old_value("app secret", PASSWORD)))
    assert "~/.rai_secret" in builder.rai("-p", old).stderr
    assert "does not open" in builder.rai("-p", old, "-s", "another").stderr
    assert builder.rai("-p", old, "-s", "app secret").returncode == 0
    (builder.home / ".rai_secret").write_text("app secret\r\n")
    assert builder.rai("-p", old).returncode == 0

    assert "run `rai encrypt`" in builder.run(**pushing(PASSWORD)).stderr
    assert "run `rai encrypt`" in builder.post(**pushing(PASSWORD)).detail
    for path in (service.folder / "data").rglob("*"):
        assert not path.is_file() or PASSWORD.encode() not in path.read_bytes()


@pytest.mark.both_sizes
def test_the_operator_shares_a_new_version_of_a_tag_and_a_users_image(service, builder, student, registry):
    name = f"{registry.host}/course/{secrets.token_hex(4)}:latest"

    def release(version):
        import_image(service.engine, f"{name}-new", root_tar(files={"version": version}))
        old = service.engine.docker("images", "-q", name).stdout.decode().strip()
        for words in (("tag", f"{name}-new", name), ("push", name), ("tag", old, name) if old else ("rmi", name)):
            service.engine.docker(*words)

    release(b"one")
    first = student.finish("cat /version", image=name)
    release(b"two")
    assert student.log(student.finish("cat /version", image=name)) == b"one"
    assert "has it" in service.raid("image", "pull", name).stdout
    second = student.finish("cat /version", image=name)
    assert (student.log(second), second["image_id"] != first["image_id"]) == (b"two", True)

    builder.finish(**building("RUN echo staff > /mark", name=(published := f"course/{secrets.token_hex(4)}")))
    assert f"--user {builder.name}" in service.raid("image", "publish", published, check=False).stderr
    service.raid("image", "publish", published, "--user", builder.name)
    assert student.log(student.finish("cat /mark", image=published)) == b"staff\n"


def test_a_setup_has_the_network_and_runs_again_only_for_what_it_names(service, builder, student, registry):
    fetch = f"wget -qO /opt/fetched http://{registry.host}/v2/"
    setup = [f"export FETCH='{fetch}'", "$FETCH && echo fetched", 'test -z "$TOKEN"; sh setup.sh']
    files = {"setup.sh": f"cp list.txt /opt; {MARK}", "list.txt": "1", "train.py": "1"}
    project = builder.project(f"cat /opt/fetched; ! {fetch} 2>/dev/null", "cp /mark .", setup=setup, files=files)

    def mark(user=builder, **changes):
        return user.run("cat /mark", setup=setup, files=files | changes).stdout

    sweep = builder.rai("-p", project, "--array", "0-2", "-e", "TOKEN=t", "-o", builder.home / "out")
    assert sweep.returncode == 0, sweep.stderr
    [first] = {path.read_text() for path in (builder.home / "out").rglob("mark")}
    assert mark(**{"train.py": "2"}) == first
    assert builder.rai("run", "-p", project, "--", "cat", "/mark").stdout == first
    assert builder.rai("shell", "--from", "last", input="cat /mark").stdout == first
    assert len({first, mark(**{"list.txt": "2"}), mark(service.student(build=True))}) == 3
    assert f"`raid user set {student.name} --build`" in student.post("true", setup=setup).detail


def test_a_setup_that_fails_names_its_command_and_its_files_and_is_not_kept(builder):
    files = {"a": "", "unnamed": ""}
    project = builder.project("true", setup=["ls a", "cat un$()named | cat", "echo never"], files=files)
    for result in builder.rai("-p", project), builder.rai("shell", "-p", project, input=""):
        assert (result.returncode, result.stdout, "never" in result.stderr) == (1, "", False)
        assert "can't open 'unnamed'" in result.stderr
        assert "only the files that it names: 'a'." in result.stderr
        assert "in its setup, command 2 (line 11) failed with status 1" in result.stderr
    jobs = {
        "timed_out": builder.submit("true", setup=["sleep 60"], limits={"time": "1s"}),
        "out_of_memory": builder.submit(
            "true", setup=["head -c 99000000 /dev/zero | tail"], limits={"memory": "32MiB"}
        ),
    }
    assert [builder.wait(job_id)["state"] for job_id in jobs.values()] == list(jobs)


def test_an_assignments_setup_sees_no_submission_and_serves_all_and_the_grader(service):
    commands = f"{{setup: ['test ! -e run.sh', '{MARK}'], build: [cp /mark .]}}"
    grade = "grade: {run: ['cmp mark /mark && echo Score: 3']}\nscore: {pattern: 'Score: (.)', best: highest}"
    publish(service, f"name: lab1\nspec: {{commands: {commands}}}\n{grade}")
    jobs = {(student := service.student()): hand_in(student, "") for _ in range(2)}
    assert [marked(student, job_id)["score"] for student, job_id in jobs.items()] == [3, 3]
    assert len({student.job(job_id)["image_id"] for student, job_id in jobs.items()}) == 1


@pytest.mark.both_sizes
def test_a_removed_user_leaves_nothing_in_a_running_service_and_a_namesake_inherits_nothing(service):
    name, private = "leaver", secrets.token_hex(8)
    leaver = service.student_with(service.raid("user", "add", name, "--build").stdout)
    built = leaver.finish(**building(f"ENV PRIVATE={private}"))
    sealed = leaver.http("POST", "/v1/seal", {"text": "password"}).json["sealed"]
    leaver.wait_for_output(running := leaver.submit(f"echo {private} | tee out", "sleep 600"), private)

    def upload_that_outlasts_the_removal():
        yield (archive := tar_of({"diary": private, "padding": bytes(1 << 16)}, "w"))[:-1024]
        assert "Cancelling 1 job" in service.raid("user", "remove", name, "--yes").stdout
        yield archive[-1024:]

    assert "removed meanwhile" in leaver.http("POST", "/v1/sources", upload_that_outlasts_the_removal()).detail
    assert (leaver.http("GET", "/v1/whoami").status, service.containers_of(running)) == (401, [])
    assert service.engine.docker("image", "inspect", built["image_id"], check=False).returncode
    settings = Settings(**service.settings)
    eventually(lambda: not holding(blobs_of(settings), name, private, running, built["id"]))
    assert holding(tables_of(settings), name, private, running, built["id"]) <= {"facts"}  # the snapshot's `changes`

    namesake = service.student_with(service.raid("user", "add", name, "--build").stdout)
    assert namesake.http("GET", "/v1/jobs").json["jobs"] == []
    login = {"push": {"credentials": {"username": USERNAME, "password": sealed}}}
    assert "sealed for another user" in namesake.post(**building(**login)).detail

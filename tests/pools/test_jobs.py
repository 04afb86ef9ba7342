"""The same spec gives the same result in every pool. Jobs run side by side, since each takes seconds to start."""

import re
import secrets

from tests.faults.inspection import assert_held_job_succeeds
from tests.harness.autograders import MARKING_SETUP, PLAIN, graded, outputs_for, zipped_carelessly
from tests.harness.clients import http, tar_of, zip_of
from tests.harness.course import hand_in, marked, publish
from tests.harness.images import BUSYBOX, push_image, root_tar
from tests.harness.long_runs import assert_grace_is_given
from tests.harness.servers import REGISTRY_LOGIN
from tests.harness.slurm.account import Account
from tests.harness.volumes import files_in, put

SETTINGS = {"build": True, "lease": "20s"}


def test_a_folder_runs_and_build_comes_back_after_a_failure(student):
    project = student.project("cat /src/a.txt; echo oops >&2", "cp /src/a.txt copy", "exit 3", files={"a.txt": "hi\n"})
    result = student.rai("-p", project, "-o", student.home / "out")
    assert (result.returncode, result.stdout) == (3, "hi\n")
    assert "oops\n" in result.stderr
    assert (student.home / "out/copy").read_text() == "hi\n"


def test_a_terminal_is_live_before_its_line_ends(student, gates):
    gate = gates.new()
    job_id = student.submit("test -t 1 && printf 50%%", gate.command, "echo; echo done", query="?terminal=true")
    student.wait_for_output(job_id, "50%")
    gate.open()
    assert student.wait(job_id)["state"] == "succeeded"
    assert student.log(job_id).strip() == b"50%\r\ndone"


def test_each_limit_is_named_and_build_is_kept(student):
    jobs = {
        "timed_out": student.submit("touch kept; sleep 600", limits={"time": "1s"}),
        "out_of_memory": student.submit("touch kept; tail /dev/zero", limits={"memory": "32MiB"}),
        "out_of_disk": student.submit(
            "touch kept; for i in $(seq 9); do head -c 4000000 /dev/zero >$i; done; sleep 600", limits={"disk": "32MiB"}
        ),
        "cancelled": student.submit("touch kept; echo up; sleep 600"),
    }
    student.wait_for_output(jobs["cancelled"], "up")
    student.cancel(jobs["cancelled"])
    for state, job_id in jobs.items():
        job = student.wait(job_id)
        assert (job["state"], job["attempt"], "kept" in zip_of(job).namelist()) == (state, 1, True), job


def test_a_job_gets_sigterm_before_its_limit_and_on_cancel(student):
    assert_grace_is_given(student)


def test_a_jobs_variables_are_those_that_docker_gives(student, deploy, engine):
    def variables(user):
        lines = user.log(user.finish("env")).decode().splitlines()
        of_the_engine = "SHLVL=", "NVIDIA_VISIBLE_DEVICES=", "TAR_OPTIONS="
        return {
            line
            for line in lines
            if not line.startswith(("RAI_JOB_ID=", "RAI_EXECUTOR=", "RAI_DEADLINE=", *of_the_engine))
        }

    assert variables(student) == variables(deploy().student())


def test_an_image_that_cannot_be_pulled_or_has_no_shell_fails_once_as_the_users_mistake(service, student, registry):
    service.engine.reach(registry.port)
    empty = push_image(f"{registry.host}/{secrets.token_hex(4)}/empty:1", tar_of({"note": "no shell"}, mode="w"))
    jobs = {
        "could not be pulled": student.submit("true", image=f"{registry.host}/no/such:image"),
        "could not start a shell": student.submit("true", image=empty),
    }
    for reason, job_id in jobs.items():
        job = student.wait(job_id)
        assert (job["state"], job["attempt"], reason in job["reason"]) == ("failed", 1, True), job


def test_a_job_that_builds_an_image_is_refused_with_the_reason(student):
    for how in {"build_image": {"image_name": "lab:1"}}, {"setup": ["true"]}:
        answer = student.post("true", files={"Dockerfile": f"FROM {BUSYBOX}"}, **how)
        assert (answer.status >= 400, "Docker" in answer.detail) == (True, True), answer.body


def test_a_setup_runs_once_on_docker_and_its_image_reaches_the_pool(pool_engine, deploy, private_registry):
    settings = {"setup_repository": f"{private_registry.host}/setups", "setup_login": ":".join(REGISTRY_LOGIN)}
    pool_engine.reach(private_registry.port)
    fleet = deploy("cluster", build=True, max_memory="256MiB", **settings)
    pool = deploy("cluster", start=False, engine=pool_engine, **settings)
    pool.launch("executor", name="pool", labels="pool").wait_until_healthy()
    student, setup = fleet.student(), ["cat /proc/sys/kernel/random/uuid > /mark"]

    job_ids = [
        student.submit("cat /mark; echo $RAI_EXECUTOR", setup=setup, query=f"?{to}") for to in ("queue=pool", "")
    ]
    jobs = [student.wait(job_id) for job_id in job_ids]
    assert [(job["state"], job["attempt"]) for job in jobs] == [("succeeded", 2), ("succeeded", 1)], jobs
    marks, executors = zip(*(student.log(job).split()[-2:] for job in jobs), strict=True)
    assert (len(set(marks)), executors) == (1, (b"pool", b"executor-0"))

    fleet.raid("course", "set", "default", "--queues", "pool")
    (fleet.folder / "autograder.zip").write_bytes(zipped_carelessly(PLAIN | MARKING_SETUP))
    publish(fleet, "name: lab1\ngrade: {gradescope: autograder.zip}")
    receipt = graded(student, {"answer.sh": "echo 42"})
    assert receipt["score"] == 5, fleet.raid("assignment", "show", "lab1").stdout
    mark, executor, home = outputs_for(student, receipt)["answer"].split()
    assert (len(mark), executor, home) == (36, "pool", "/root")
    assert REGISTRY_LOGIN[1] not in fleet.logs() + pool.logs()


def test_a_sweep_of_a_submit_file_runs_by_its_images_entrypoint(service, student, registry):
    service.engine.reach(registry.port)
    image = f"{registry.host}/{secrets.token_hex(4)}/greeter:1"
    push_image(image, root_tar(), Entrypoint=["/bin/echo", "hello"])
    (student.home / "job.sub").write_text(
        f"docker_image = {image}\narguments = $(name)\noutput = $(name).out\nqueue name in (ada, bob)\n"
    )
    result = student.rai("condor", "submit", "job.sub")
    assert result.returncode == 0, result.stderr
    assert [(student.home / f"{name}.out").read_text() for name in ("ada", "bob")] == ["hello ada\n", "hello bob\n"]


def test_a_grader_scores_what_the_submission_has_built(service, student):
    lab = (
        "name: lab1\nspec: {commands: {build: [sh /src/run.sh]}}\nscore: {pattern: 'Score: ([0-9.]+)', best: highest}\n"
    )
    publish(service, lab + "grade: {run: ['cat out']}")
    assert marked(student, hand_in(student, "echo Score: 3 > out"))["score"] == 3


def test_with_no_docker_an_autograder_runs_unless_it_has_a_setup(service, student):
    (archive := service.folder / "autograder.zip").write_bytes(zipped_carelessly(PLAIN))
    publish(service, "name: lab2\ngrade: {gradescope: autograder.zip}")
    assert graded(student, {"answer.sh": "echo 42"}, "lab2")["score"] == 5
    archive.write_bytes(zipped_carelessly(PLAIN | MARKING_SETUP))
    refused = service.raid("assignment", "update", service.folder / "assignment.yml", check=False)
    assert "needs a Docker executor" in refused.stderr


def test_a_rerun_keeps_build_and_a_shell_there_is_entered_copied_from_and_reached_on_a_port(student):
    project = student.project("[ -e made -a ! /src/a -nt made ] || { cp /src/a made; echo rebuilt; }", files={"a": "1"})
    spec = project / "rai_build.yml"
    spec.write_text(spec.read_text().replace("commands:", "commands:\n  incremental: true"))
    assert [student.rai("-p", project).stdout for _ in range(2)] == ["rebuilt\n", ""]
    with student.terminal("shell", "--from", "last") as terminal:
        terminal.expect("# $")
        terminal.type("httpd -p 8888; stty size\r")
        terminal.expect("24 200")
        result = student.rai("exec", "--", "sh", "-c", "cat >>made; exit 9", input="2")
        assert (result.returncode, student.rai("cp", ":made", "copy").returncode) == (9, 0), result.stderr
        with student.started("forward", "0:8888") as forward:
            served = http("GET", f"{forward.stdout.readline().decode().strip()}/made").body
        assert served == (student.home / "copy").read_bytes() == b"12"
        terminal.type("exit 7\r")
        assert terminal.finish()[0] == 7


def test_a_volume_is_read_without_a_copy_and_one_is_saved_also_by_an_executor_that_adopts_its_job(
    service, student, gates
):
    put(student, "data", {"large": "x" * 40_000_000})  # more than the job's disk
    put(student, "out", {"kept": "0", "deleted": "0"})
    assert "/data overlaps /data/gates" in student.finish("true", volumes={"data": "/data"})["reason"]
    gate, volumes = gates.new(), {"data": "/data/in", "out": {"path": "/out", "write": True}}
    commands = "touch /data/in/large || echo began", gate.command, "wc -c </data/in/large >/out/size; rm /out/deleted"
    job_id = student.submit(*commands, "exit 3", volumes=volumes, limits={"disk": "32MiB"})
    student.wait_for_output(job_id, "began")
    (serve := service.services["serve"]).kill()
    serve.start().wait_until_healthy()
    gate.open()
    job = student.wait(job_id)
    assert (job["exit_code"], job["attempt"], files_in(student, "out")) == (3, 1, {"kept": "0", "size": "40000000\n"})


def test_a_restarted_executor_adopts_its_jobs_with_no_byte_lost_or_doubled(service, student, gates):
    gate, lines = gates.new(), 400
    ticking = f"for i in $(seq {lines}); do echo out $i; echo err $i >&2; [ -e /build/hurry ] || sleep 0.05; done"
    commands = f"({gate.command}; touch hurry) & {ticking}", gate.command, "echo ended | tee out"
    plain, on_terminal = student.submit(*commands), student.submit(*commands, query="?terminal=true")
    brief = student.submit("echo began", (early := gates.new()).command, "echo ended | tee out")
    for job_id, text in {plain: "out 5", on_terminal: "out 5", brief: "began"}.items():
        student.wait_for_output(job_id, text)

    (serve := service.services["serve"]).kill()
    early.open()  # so it ends while nobody listens
    serve.start().wait_until_healthy()
    assert student.rai("exec", plain, "--", "echo", "adopted", input="").stdout == "adopted\n"
    gate.open()

    assert_held_job_succeeds(student, brief, attempt=1)
    for job_id, ending in {plain: "\n", on_terminal: "\r\n"}.items():
        job, log = student.wait(job_id), student.log(job_id).decode()
        assert (job["state"], job["attempt"]) == ("succeeded", 1), job
        expected = [f"{name} {number + 1}{ending}" for name in ("out", "err") for number in range(lines)]
        seen = re.findall(r"out \d+\s+", log) + re.findall(r"err \d+\s+", log)
        assert (seen, len(log.strip())) == (expected, len("".join(expected) + "ended"))


def test_a_secret_is_in_no_record_of_the_cluster_and_stays_masked_when_its_job_is_adopted(service, student, gates):
    gate, engine = gates.new(), service.engine
    student.set_secret("KEY", f"{(line := secrets.token_hex(8))}\nsecond")
    commands = 'echo "$KEY" up; printf %s ${KEY:0:5}', gate.command, 'echo "${KEY:5}" down'
    plain, on_terminal = (student.submit(*commands, secrets=["KEY"], query=each) for each in ("", "?terminal=true"))
    for job_id in (plain, on_terminal):
        student.wait_for_output(job_id, "up")
    if isinstance(engine, Account):
        records = [engine.run("scontrol", "write", "batch_script", each, "-") for each in engine.job_containers()]
        records += [path.read_bytes() for path in service.settings["data"].glob("work/*/jobs/*/*.tar")]
    else:
        records = [*engine.pods(), engine.kubectl("get", "secrets,configmaps", "--output=yaml").stdout]
    assert (len(records) > 2, line in str(records)) == (True, False)

    student.set_secret("KEY", "changed meanwhile")
    (serve := service.services["serve"]).kill()
    serve.start().wait_until_healthy()
    gate.open()

    assert [student.wait(job_id)["attempt"] for job_id in (plain, on_terminal)] == [1, 1]
    assert (student.log(plain), student.log(on_terminal).strip()) == (b"*** up\n*** down\n", b"*** up\r\n*** down")

"""Jobs of several nodes: under `raid serve` on one engine, and in a cluster of two engines that share only a cable."""

import os
import re
import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.clients import zip_of
from tests.harness.deployment import Deployment
from tests.harness.gates import Gates
from tests.harness.hosts import swarm_of_two
from tests.harness.images import BASH, BUSYBOX, DEBIAN, MPI_EXAMPLE, import_debian, import_image, import_test_images
from tests.harness.processes import eventually

MPI = "rai-test/mpi:1"
MARK = "cat /proc/sys/kernel/random/uuid > /mark"
# As one of the images that courses use: a part of MPI that only ENV leads to, its own settings, and its own ssh key.
# Its root is locked and has no shell, and its ssh client has settings that would lead astray.
DOCKERFILE = f"""
FROM {DEBIAN}
RUN mkdir -p /.mpi/bin /root/.ssh && for each in orted prted; do mv /usr/bin/$each /.mpi/bin || true; done && \\
    printf 'btl_tcp_if_exclude = lo,docker0\\nrmaps_base_oversubscribe = true\\n' \\
    >> /etc/openmpi/openmpi-mca-params.conf && \\
    usermod --lock --shell /usr/sbin/nologin root && echo 'Port 2222' > /root/.ssh/config && \\
    ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519 && cp /root/.ssh/id_ed25519.pub /root/.ssh/authorized_keys
ENV PATH=/.mpi/bin:/usr/bin:/bin FROM_THE_IMAGE="two  words"
"""


@pytest.fixture(scope="module")
def hosts(scratch):
    with swarm_of_two(scratch) as hosts:
        for host in hosts:
            import_test_images(host.engine)
        yield hosts


@pytest.fixture(scope="module", autouse=True)
def mpi_in_the_making(request, hosts):
    """It takes a minute, in which the tests that need no MPI run."""

    def make_on(engine):
        import_debian(engine, request.config.cache.mkdir("images"))
        env = os.environ | {"DOCKER_BUILDKIT": "0"}
        engine.docker("build", "--network=none", "-t", MPI, "-", input=DOCKERFILE.encode(), env=env)

    with ThreadPoolExecutor() as pool:
        yield [pool.submit(make_on, host.engine) for host in hosts]


@pytest.fixture
def mpi(mpi_in_the_making):
    for image in mpi_in_the_making:
        image.result()
    return MPI


@pytest.fixture(scope="module")
def gates(scratch):
    return Gates(scratch / "node-gates")


@pytest.fixture(scope="module")
def service(request, size, scratch, hosts, gates):
    (folder := scratch / secrets.token_hex(4)).mkdir()
    settings = gates.settings | {"build": True, "build_network": False, "max_output": "1MiB"}
    if size == "cluster":
        settings |= {name: request.getfixturevalue(name) for name in ("amqp_url", "mongo_url")}
        settings |= {"slots": 2, "lease": "10s"}
    service = Deployment(folder, hosts[0].engine, **settings)
    try:
        service.start()
        if size == "cluster":
            own = {"name": "far", "docker_host": hosts[1].engine.url, "data": folder / "far"}
            service.launch("executor", "far", **own).wait_until_healthy()
        yield service
        eventually(lambda: not leftovers(hosts), what="the jobs' containers and networks to go")
    finally:
        service.stop()


def leftovers(hosts):
    return [each for host in hosts for each in host.engine.job_containers() + host.job_networks()]


def sums_in(output):
    return sorted(re.findall(r"(?m)^\[node-0\] (\w+) rank (\d) on (node-\d): the sum is (\d+)$", output))


def allreduce_project(student, mpi, *before):
    commands = "mpirun -np 4 ./allreduce", "mpirun -np 4 python3 /src/allreduce.py"
    folder = student.project("mpicc /src/allreduce.c -o allreduce", launch=[*before, *commands], nodes=2, image=mpi)
    for name in ("allreduce.c", "allreduce.py"):
        shutil.copy(MPI_EXAMPLE / name, folder)
    return folder


def assert_right_sums(output):
    sums = sums_in(output)
    assert [(each[0], each[1], each[3]) for each in sums] == [
        (name, rank, "10") for name in ("C", "Python") for rank in "0123"
    ]
    assert {each[2] for each in sums} == {"node-0", "node-1"}


@pytest.mark.both_sizes
def test_nodes_know_their_places_and_their_output_and_files_come_back_apart(student):
    student.set_secret("TOKEN", "hunter2")
    job = student.finish(
        'echo "$(hostname) $RAI_NODE_RANK/$RAI_NODE_COUNT $MASTER_ADDR:$MASTER_PORT $(xargs < $RAI_HOSTFILE)"',
        "mkdir empty; echo $RAI_NODE_RANK > rank; chmod +x rank; ln -s rank link",
        r"""touch -d 2001-02-03 "$(printf 'odd\377')" """,
        "if [ $RAI_NODE_RANK = 0 ]; then nc -l -p $MASTER_PORT; "
        "else until echo hello | nc $MASTER_ADDR $MASTER_PORT; do sleep 0.1; done; fi",
        "sleep $RAI_NODE_RANK; printf 'unfinished %s' $TOKEN >&2",
        secrets=["TOKEN"],
        nodes=2,
        image=BUSYBOX,
    )
    lines = student.log(job).decode().splitlines()
    assert job["state"] == "succeeded", (job, lines)
    for node in "01":
        assert f"[node-{node}] node-{node} {node}/2 node-0:29500 node-0 slots=1 node-1 slots=1" in lines
        assert f"[node-{node}] unfinished ***" in lines
    assert "[node-0] hello" in lines
    archive = zip_of(job)
    own = ["empty/", "link", "odd\xa0", "rank"]
    assert sorted(archive.namelist()) == sorted([*own, "node-1/", *(f"node-1/{name}" for name in own)])
    assert (archive.read("rank"), archive.read("node-1/rank")) == (b"0\n", b"1\n")
    for name in ("link", "rank", "odd\xa0"):
        assert archive.getinfo(name).external_attr == archive.getinfo(f"node-1/{name}").external_attr
    assert archive.getinfo("node-1/odd\xa0").date_time[:3] == (2001, 2, 3)


@pytest.mark.both_sizes
def test_launch_waits_for_the_slowest_build_also_on_a_terminal(student):
    serve = "sleep $RAI_NODE_RANK; (echo built-$RAI_NODE_RANK | nc -l -p 7000 &); sleep 0.2"
    project = student.project(serve, launch=["nc node-1 7000", "nc node-2 7000"], nodes=3)
    status, shown = student.on_a_terminal("-p", project)
    assert status == 0, shown
    assert re.findall(r"\[node-0\] (built-\d)?\r", shown) == ["built-1", "built-2"]


@pytest.mark.both_sizes
def test_a_node_reaches_neither_its_host_nor_another_job(hosts, student, gates):
    gate = gates.new()
    listen = "(nc -ll -p 7000 -e echo answered &); sleep 0.2; echo at $(grep $(hostname) /etc/hosts)"
    other = student.submit(listen, "nc $(hostname) 7000", gate.command, nodes=2)
    for node in "01":
        student.wait_for_output(other, f"[node-{node}] answered")
    targets = re.findall(r"at (\S+)", student.log(other).decode())
    targets += [address for host in hosts for address in host.addresses()]
    with hosts[0].listening(7000), hosts[1].listening(7000):
        probe = "(echo | nc -w 1 $each 7000 >/dev/null 2>&1 && echo REACHED $each || echo not $each) &"
        job = student.finish(f"for each in {' '.join(targets)}; do {probe} done; wait", nodes=2)
    gate.open()
    log = student.log(job).decode()
    assert len(targets) >= 4
    assert (log.count("] not "), log.count("REACHED")) == (2 * len(targets), 0), log
    assert student.wait(other)["state"] == "succeeded"


@pytest.mark.parametrize(
    ("commands", "options", "state", "reason"),
    [
        ("[ $RAI_NODE_RANK = 0 ] && sleep 600 || exit 3", {}, "failed", "on node-1, command 2 .* status 3"),
        ("[ $RAI_NODE_RANK = 0 ]", {"launch": ["echo launched"]}, "failed", "on node-1, command 2 .* status 1"),
        ("true", {"launch": ["exit 4"]}, "failed", "on node-0, command 3 .* status 4"),
        ("sleep 600", {"limits": {"time": "2s"}}, "timed_out", "it reached its time limit of 2s"),
        (
            "[ $RAI_NODE_RANK = 0 ] && sleep 600 || tail /dev/zero",
            {"limits": {"memory": "32MiB"}},
            "out_of_memory",
            "on node-1, it reached its memory limit",
        ),
    ],
)
@pytest.mark.both_sizes
def test_one_nodes_failure_or_limit_ends_all(student, commands, options, state, reason):
    job = student.finish("touch made; sleep 0.5", commands, nodes=2, **options)
    assert (job["state"], bool(re.match(reason, job["reason"]))) == (state, True), job
    assert b"launched" not in student.log(job)
    assert sorted(zip_of(job).namelist()) == ["made", "node-1/", "node-1/made"]


@pytest.mark.both_sizes
def test_an_image_without_a_shell_is_the_users_to_mend(hosts, student):
    for host in hosts:
        import_image(host.engine, "rai-test/empty:1", bytes(10240))
    job = student.finish("true", image="rai-test/empty:1", nodes=2)
    assert (job["state"], job["attempt"], "could not start a shell" in job["reason"]) == ("failed", 1, True), job


@pytest.mark.both_sizes
def test_a_flood_on_another_node_leaves_room_for_what_launch_prints(student):
    flood = f"[ $RAI_NODE_RANK = 0 ] || {{ yes {'y' * 79} | head -c 3000000; }}"
    # After the flood has been copied, and with more behind it than the tail of a cut output holds.
    job = student.finish(flood, launch=["sleep 0.5; echo the result; seq 25000"], nodes=2)
    assert b"[node-0] the result\n" in student.log(job)


@pytest.mark.both_sizes
def test_a_cancel_ends_all_and_leaves_nothing(hosts, student):
    job_id = student.submit(launch=["echo running", "sleep 600"], nodes=2)
    student.wait_for_output(job_id, "running")
    assert [job["state"] for job in student.cancel(job_id)] == ["cancelled"]
    eventually(lambda: not leftovers(hosts))


@pytest.mark.both_sizes
@pytest.mark.parametrize("made_by", [{"build_image": {"image_name": "marked"}}, {"setup": [MARK]}], ids=min)
def test_every_node_runs_the_image_that_was_built_once(student, made_by):
    job = student.finish("cat /mark", files={"Dockerfile": f"FROM {BASH}\nRUN {MARK}\n"}, nodes=2, **made_by)
    marks = re.findall(r"\[node-\d\] (\S{36})\n", student.log(job).decode())
    assert (job["state"], len(marks), len(set(marks))) == ("succeeded", 2, 1), job


@pytest.mark.parametrize("size", ["cluster"], indirect=True)
def test_another_engine_takes_a_setups_image_from_the_archiver(hosts, student, gates):
    spec, (near, far) = {"image": "rai-test/same-on-both:1", "setup": [MARK]}, (host.engine for host in hosts)
    near.docker("tag", BASH, spec["image"])
    far.docker("load", input=near.docker("save", spec["image"]).stdout)
    mark, gate = student.log(student.finish("cat /mark", **spec)).split()[-1], gates.new()
    job_ids = [student.submit("echo $RAI_EXECUTOR $(cat /mark)", gate.command, **spec) for _ in range(3)]
    for job_id in job_ids:  # they need more slots than one executor has
        student.wait_for_output(job_id, mark.decode())
    gate.open()
    assert len({student.log(student.wait(job_id)).split()[-2] for job_id in job_ids}) == 2


@pytest.mark.both_sizes
def test_what_cannot_be_had_is_refused_and_the_doctor_says_what_can(service, student):
    assert "room for 4 such nodes, not 5" in student.post("true", nodes=5).detail
    assert "--max-nodes 17" in student.post("true", nodes=17).detail
    assert "no way out" in service.student(network=True).post("true", nodes=2, network=True).detail
    reach = "across 2 engines" if service.is_cluster else "on one engine"
    assert re.search(f"ok +nodes +a job can have up to 4 nodes, {reach}", service.raid("doctor", check=False).stdout)


def test_htcondors_machine_count_is_a_job_of_that_many_nodes(student):
    (student.home / "run.sh").write_text("#!/bin/sh\necho $1 $_CONDOR_PROCNO of $_CONDOR_NPROCS | tee result\n")
    lines = ["universe = parallel", "executable = run.sh", "arguments = $(Node)", "output = out.$(Node)", "error = err"]
    (student.home / "job.sub").write_text("\n".join([*lines, "machine_count = 2", "queue"]))
    result = student.rai("condor", "submit", "job.sub")
    assert result.returncode == 0, result.stderr
    found = [(student.home / name).read_text() for name in ("out.0", "result", "out.1", "node-1/result", "err.node-1")]
    assert found == ["0 0 of 2\n", "0 0 of 2\n", "1 1 of 2\n", "1 1 of 2\n", ""]


@pytest.mark.both_sizes
def test_a_plain_mpirun_sums_across_nodes_with_the_images_env_and_the_jobs_own_key(service, student, mpi):
    result = student.rai(
        "-p",
        allreduce_project(
            student,
            mpi,
            """ssh node-1 'echo "$FROM_THE_IMAGE, $RAI_NODE_RANK, $PWD, $RAI_EXECUTOR"'""",
            "scp /src/allreduce.c node-1:/tmp",
            'echo "ours: $RAI_EXECUTOR, ${OMPI_MCA_rmaps_base_oversubscribe-left to the image}"',
            "! ssh -F /dev/null -o StrictHostKeyChecking=no -o BatchMode=yes node-1 true",
        ),
    )
    assert result.returncode == 0, result.stderr
    assert_right_sums(result.stdout)
    there = re.search(r"\[node-0\] two  words, 1, /build, (\S+)", result.stdout)[1]
    here = re.search(r"ours: (\S+), left to the image", result.stdout)[1]
    assert (here != there) == service.is_cluster
    assert "Permission denied (publickey" in result.stderr


@pytest.mark.parametrize("size", ["cluster"], indirect=True)
@pytest.mark.parametrize("victim", ["far", "executor-0"])
def test_a_lost_executor_restarts_the_whole_job_for_one_right_result(service, hosts, student, mpi, gates, victim):
    gate = gates.new()
    job_id = student.rai("-p", allreduce_project(student, mpi, "echo began", gate.command), "--detach").stdout.strip()
    student.wait_for_output(job_id, "began")
    service.services[victim].kill()
    service.services[victim].start().wait_until_healthy()
    eventually(lambda: student.job(job_id)["attempt"] == 2)
    gate.open()
    job = student.wait(job_id)
    assert (job["state"], job["attempt"]) == ("succeeded", 2), job
    assert_right_sums(student.log(job).decode())
    eventually(lambda: not leftovers(hosts))

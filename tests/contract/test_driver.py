"""What every driver promises of its sandboxes, on its real engine. A new driver adds its engine to `ENGINES`."""

import asyncio
import contextlib
import io
import os
import secrets
import tempfile
import time
import zipfile
from typing import NamedTuple
from unittest import mock

import pytest
import pytest_asyncio

from rai_executor.drivers import BuildResult, Exit, Mount, RegistryAuth, SandboxConfig, Script
from rai_executor.drivers.factory import open_driver
from rai_executor.output.build_zip import Choice, LeftOut
from rai_executor.output.transcript import Transcript
from rai_executor.sources.tree import Tree
from rai_executor.sources.zip_tree import ZipTree
from rai_executor.verdict import Evicted, JobOver, Shortage
from rai_executor.work_directory import claim_directory
from rai_shared.loops import alongside, both
from rai_shared.models.jobs import ImageBuild, Needs, Terminal
from rai_shared.models.messages import AttemptId
from rai_shared.models.output import Kind
from rai_shared.models.sources import NANOSECONDS, Entry
from rai_shared.settings import Settings
from rai_shared.units import MIB
from tests.harness import records
from tests.harness.images import BASH, BUSYBOX
from tests.harness.processes import eventually
from tests.harness.slurm.account import Account

# Each names a fixture with `settings`, `environment`, `listener`, `reach`, `sandboxes_of` and `kill_from_outside`.
ENGINES = {"docker": "engine", "kubernetes": "shared_namespace"}
if os.environ.get("RAI_TEST_LOGIN_NODE"):  # tests/slurm/test_contract.py runs us so, as a user who is not root
    ENGINES = {"slurm": "own_account"}
WHEN = 1_700_000_000
pytestmark = pytest.mark.asyncio(loop_scope="module")


class Ended(NamedTuple):
    stdout: bytes
    stderr: bytes
    exit: Exit


class Sandboxes(contextlib.AsyncExitStack):
    """Uses a driver as an attempt does."""

    def __init__(self, driver):
        super().__init__()
        self.driver, self.attempts = driver, {}

    async def create(self, image=BUSYBOX, attempt=None, node_name=None, auth=None, limits=(), mounts=(), **fields):
        attempt = attempt or AttemptId(job=secrets.token_hex(6), number=1)
        self.push_async_callback(self.driver.destroy, attempt)
        work = records.work(image=image, limits=records.LIMITS.but(**dict(limits)), **fields)
        image = await self.driver.image(image, ignore, auth)
        config = SandboxConfig.of(work, image, Needs(), node_name=node_name, mounts=mounts)
        sandbox = await self.driver.create(attempt, config, ignore, ignore)
        self.attempts[sandbox] = attempt
        return sandbox

    async def run(self, script, **options):
        return await run(await self.create(**options), script)

    def tree(self, files, *others):
        pack, entries = self.enter_context(tempfile.TemporaryFile(buffering=0)), []  # noqa: SIM115
        for path, content in files.items():
            entries.append(Entry(path, "file", 0o751, WHEN, len(content), pack="pack", offset=pack.tell()))
            pack.write(content)
        folders = [each for each in others if each.kind == "folder"]
        return Tree([*folders, *entries, *(each for each in others if each.kind == "link")], {"pack": pack})


def ignore(*words):
    pass


async def start(sandbox, script):
    """Returns its output, as `finish` and `read_until` take it."""
    await sandbox.start(Script({"supervisor": script}))
    return sandbox.output()


async def read_until(output, text):
    seen = b""
    while text not in seen:
        seen += (await anext(output))[1]


async def finish(sandbox, output):
    streams = {Kind.STDOUT: b"", Kind.STDERR: b""}
    async for kind, data in output:
        streams[kind] += data
    return Ended(*streams.values(), await sandbox.wait())


async def run(sandbox, script):
    return await finish(sandbox, await start(sandbox, script))


async def build_folder_of(sandbox, limits=records.LIMITS):
    notes = list((await sandbox.collect(Choice(), limits, file := io.BytesIO())).notes())
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}, notes


@pytest.fixture(scope="module")
def own_account(scratch):
    assert os.geteuid() != 0
    return Account(scratch)


@pytest.fixture(scope="module", params=ENGINES)
def backend(request, scratch):
    return request.getfixturevalue(ENGINES[request.param])


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def driver(backend, scratch):
    settings = Settings(data=scratch / secrets.token_hex(4), gpus="none", **backend.settings)
    with mock.patch.dict(os.environ, backend.environment), claim_directory(settings) as directory:
        async with open_driver(settings, directory) as driver, alongside(*driver.background_tasks()):
            yield driver
            await driver.close()


@pytest_asyncio.fixture(loop_scope="module")
async def sandboxes(driver):
    async with Sandboxes(driver) as sandboxes:
        yield sandboxes


# Its script


async def test_the_streams_stay_apart_byte_for_byte_and_the_status_is_the_scripts(sandboxes):
    ended = await sandboxes.run(r"printf 'a\0\377\r\n'; seq 50000 >&2; exit 7")
    assert ended.stdout == b"a\0\xff\r\n"
    assert ended.stderr == b"".join(b"%d\n" % number for number in range(1, 50001))
    assert (ended.exit.status, ended.exit.shortage, ended.exit.killed_from_outside) == (7, None, False)


async def test_output_is_live_and_the_script_waits_to_be_resumed(sandboxes):
    sandbox = await sandboxes.create()
    output = await start(sandbox, "echo waiting; read -r _; echo resumed")
    await read_until(output, b"waiting\n")
    await sandbox.resume()
    assert (await finish(sandbox, output)).stdout == b"resumed\n"
    await sandbox.resume()


async def test_with_a_terminal_all_is_stdout(sandboxes):
    ended = await sandboxes.run("[ -t 1 ] && [ -t 2 ] && echo out && echo err >&2", terminal=True)
    assert (ended.stdout.strip(), ended.stderr) == (b"out\r\nerr", b"")


async def test_the_script_is_root_in_build_with_the_images_environment(sandboxes):
    ended = await sandboxes.run('id -u; pwd; hostname; echo "$FROM_THE_IMAGE $RAI $IMAGE_NAME"', image=BASH)
    assert ended.stdout.decode().split() == ["0", "/build", "rai", "kept", "true", BASH]


async def test_its_end_is_dated_between_its_start_and_now(sandboxes):
    sandbox = await sandboxes.create()
    began = await sandbox.start(Script({"supervisor": "sleep 1"}))
    ended = await finish(sandbox, sandbox.output())
    assert began + 0.9 < ended.exit.at <= time.monotonic()


# Its files


async def test_a_tree_keeps_its_modes_times_links_and_names(sandboxes):
    sandbox, long_name = await sandboxes.create(), "ü -" * 60
    others = Entry("lib", "folder", 0o750, WHEN), Entry("link", "link", 0o777, WHEN, target="lib/a")
    await sandbox.put(sandboxes.tree({"lib/a": b"one\n", long_name: b"two\n"}, *others), "/src")
    ended = await run(sandbox, f"cd /src; stat -c '%a %Y' lib lib/a; readlink link; cat link './{long_name}'")
    assert ended.stdout.decode().splitlines() == [f"750 {WHEN}", f"751 {WHEN}", "lib/a", "one", "two"]


async def test_times_go_in_and_come_out_exact_or_in_a_pod_as_whole_seconds(sandboxes, driver):
    sandbox, name, late = await sandboxes.create(), "\udcff" + "ü" * 100, WHEN * NANOSECONDS + 999_999_990
    tree = sandboxes.tree({f"lib/{name}": b"one"}, Entry("lib", "folder", 0o750, WHEN))
    tree.entries = [entry.dated(late) for entry in tree.entries]
    await sandbox.put(tree, "/build")
    ended = await run(sandbox, "stat -c %y lib lib/*")
    await sandbox.collect(Choice(), records.LIMITS, file := io.BytesIO())
    pool = driver.machine.pool
    expected = WHEN * NANOSECONDS if pool and pool.engine == "kubernetes" else late
    assert ended.stdout.count(b":20.%09d " % (expected % NANOSECONDS)) == 2
    assert {entry.path: entry.mtime_ns for entry in ZipTree(file, []).entries} == {
        entry.path: expected for entry in tree.entries
    }
    assert late - expected < sandbox.file_time_step


async def test_the_script_the_staffs_files_and_a_tree_at_any_path_can_only_be_read(sandboxes):
    odd = "/data/new/ü+@="
    sandbox = await sandboxes.create(grades=True, mounts=(Mount(odd), Mount("/empty")))
    await sandbox.put(sandboxes.tree({"answers": b"42\n"}), "/staff")
    await sandbox.put(sandboxes.tree({"input": b"7\n", "large": bytes(5 * MIB)}), odd)
    script = f"""cat /staff/answers '{odd}/input'; ls -A /empty; stat -c %a /.rai/key
        for folder in /staff /.rai /src /empty '{odd}'; do touch "$folder/x" && echo $folder; done"""
    await sandbox.start(Script({"supervisor": script}, {"key": "private"}))
    assert (await finish(sandbox, sandbox.output())).stdout == b"42\n7\n600\n/src\n"
    assert await sandbox.disk_used() >= 5 * MIB
    with pytest.raises(JobOver, match=f"at /etc/passwd, where the image {BUSYBOX} has a file"):
        await run(await sandboxes.create(mounts=(Mount("/etc/passwd"),)), "true")


async def test_build_and_a_writable_mount_come_back_after_a_failure_whatever_their_modes(sandboxes):
    sandbox = await sandboxes.create(mounts=(Mount("/data/out", writable=True),))
    await sandbox.put(sandboxes.tree({"given": b"one\n", "deleted": b""}), "/data/out")
    script = """mkdir a; echo kept > a/file; chmod 0 a/file a; ln -s a/file link
        cd /data/out; echo two >> given; chmod 0 given; rm deleted; ln -s /etc link; exit 1"""
    await run(sandbox, script)
    async with sandbox.retrieve("/data/out", records.LIMITS, LeftOut()) as folder:
        assert (sorted(os.listdir(folder)), (folder / "given").read_text()) == (["given", "link"], "one\ntwo\n")
        assert os.readlink(folder / "link") == "/etc"
    assert await build_folder_of(sandbox) == ({"a/": b"", "a/file": b"kept\n", "link": b"a/file"}, [])


async def test_collecting_follows_no_link_out_and_opens_no_fifo(sandboxes):
    sandbox = await sandboxes.create()
    await run(sandbox, "ln -s /etc/passwd out; ln -s / root; mkfifo fifo; touch plain")
    files, notes = await build_folder_of(sandbox)
    assert (files, len(notes)) == ({"plain": b""}, 2)


async def test_collecting_keeps_to_the_limits(sandboxes):
    sandbox = await sandboxes.create()
    await run(sandbox, "truncate -s 500M sparse; echo 1 > small")
    files, [note] = await build_folder_of(sandbox, records.LIMITS.but(disk=32 * MIB))
    assert (files, "'sparse'" in note) == ({"small": b"1\n"}, True)


async def test_no_sandbox_is_used_twice(sandboxes, driver):
    first = await sandboxes.create()
    await run(first, "touch /build/mine /src/mine /tmp/mine")
    await driver.destroy(sandboxes.attempts[first])
    driver.prewarm(first.config)
    assert (await sandboxes.run("find /build /src /tmp -name mine")).stdout == b""


# Its limits


async def test_it_reaches_no_listener_on_its_machine(sandboxes, backend):
    with backend.listener() as listener:
        address, port = listener.getsockname()
        ended = await sandboxes.run(f"nc -w 1 {address} {port} </dev/null")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert ended.exit.status == 1


async def test_root_has_few_capabilities_and_gains_none(sandboxes):
    ended = await sandboxes.run("grep -E 'CapEff|NoNewPrivs|Seccomp:' /proc/self/status")
    assert ended.stdout == b"CapEff:\t000000000000000b\nNoNewPrivs:\t1\nSeccomp:\t2\n"  # CHOWN, DAC_OVERRIDE, FOWNER


async def test_passing_the_memory_limit_is_the_jobs_shortage(sandboxes):
    sandbox = await sandboxes.create(limits={"memory": 32 * MIB})
    output = await start(sandbox, "dd if=/dev/zero of=/dev/null bs=200M count=1; echo killed; read -r _")
    with contextlib.suppress(StopAsyncIteration):  # an engine may kill all of its processes at once
        await read_until(output, b"killed\n")
        await sandbox.examine_oom_kill()
        await sandbox.resume()
    assert (await finish(sandbox, output)).exit.shortage is Shortage.JOB


async def test_a_scripts_word_of_an_oom_kill_is_not_taken_for_one(sandboxes):
    sandbox = await sandboxes.create()
    output = await start(sandbox, "echo killed; read -r _; exit 137")
    await read_until(output, b"killed\n")
    await sandbox.examine_oom_kill()
    await sandbox.resume()
    assert (await finish(sandbox, output)).exit.shortage is None


async def test_disk_use_is_measured_after_the_end_too_and_no_file_passes_the_limit(sandboxes):
    sandbox = await sandboxes.create(limits={"disk": 32 * MIB})
    ended = await run(sandbox, "head -c 5000000 /dev/zero > /src/a; head -c 40000000 /dev/zero > b; stat -c %s b")
    assert int(ended.stdout) == 32 * MIB
    assert await sandbox.disk_used() >= 32 * MIB + 5_000_000


# Its end


async def test_a_kill_ends_it_whatever_it_ignores_and_build_is_kept(sandboxes):
    sandbox = await sandboxes.create()
    output = await start(sandbox, "trap '' TERM INT HUP; touch so-far; echo up; sleep 200")
    await read_until(output, b"up\n")
    await sandbox.kill()
    ended = await finish(sandbox, output)
    await sandbox.kill()
    assert (ended.exit.status, ended.exit.killed_from_outside) == (137, False)
    assert await build_folder_of(sandbox) == ({"so-far": b""}, [])


async def test_no_process_outlives_the_script(sandboxes, driver):
    sandbox = await sandboxes.create()
    output = await start(sandbox, "setsid sh -c 'for i in $(seq 2000); do echo >> ticks; sleep 0.05; done' & sleep 0.2")
    is_known_early = await sandbox.until_empty()
    assert is_known_early == (not driver.machine.pool)
    if not is_known_early:
        await finish(sandbox, output)
    before = await build_folder_of(sandbox)
    assert before[0]["ticks"]
    await asyncio.sleep(0.3)
    assert await build_folder_of(sandbox) == before


async def test_a_kill_from_outside_is_told_from_the_jobs_own(sandboxes, backend):
    sandbox = await sandboxes.create()
    output = await start(sandbox, "echo up; sleep 200")
    await read_until(output, b"up\n")
    await asyncio.to_thread(backend.kill_from_outside, sandboxes.attempts[sandbox])
    with contextlib.suppress(Evicted):
        assert (await finish(sandbox, output)).exit.killed_from_outside
    assert not (await sandboxes.run("kill -9 $$; exit 137")).exit.killed_from_outside


async def test_destroying_leaves_nothing_and_may_be_repeated(sandboxes, driver, backend):
    sandbox = await sandboxes.create()
    await read_until(await start(sandbox, "echo up; sleep 200"), b"up\n")
    attempt, freed = sandboxes.attempts[sandbox], asyncio.Event()
    assert backend.sandboxes_of(attempt)
    await driver.destroy(attempt, freed.set)
    await driver.destroy(attempt)
    assert freed.is_set()
    await asyncio.to_thread(eventually, lambda: not backend.sandboxes_of(attempt))


# Its image


async def said_by(process):
    streams = {Kind.STDOUT: bytearray(), Kind.STDERR: bytearray()}
    async for kind, data in process.output():
        streams[kind] += data
    return tuple(streams.values())


async def test_a_second_process_is_confined_as_the_script_is_and_ends_with_it(sandboxes):
    facts = """(env | grep -Ev '^(SHLVL|_|PWD|OLDPWD)=' | sort; id -u; ulimit -f; ulimit -n; cat /proc/self/cgroup
        grep -E '^(Cap|Seccomp|NoNewPrivs|SigIgn)' /proc/self/status
        for namespace in /proc/self/ns/*; do readlink $namespace; done)"""
    sandbox = await sandboxes.create(BASH)
    output = await start(sandbox, f"{facts} >facts; echo ready; read -r _")
    await read_until(output, b"ready")
    async with sandbox.exec(
        ["/bin/sh", "-c", f"({facts}) | diff /build/facts - && kill -0 -$$ && echo same"], None
    ) as one:
        assert await said_by(one) == (b"same\n", b"")
    async with sandbox.exec(["/bin/sh", "-c", "echo up; sleep 600"], None) as lasting:
        await read_until(its_output := lasting.output(), b"up")
        await sandbox.resume()
        assert (await finish(sandbox, output)).exit.status == 0
        assert [chunk async for chunk in its_output] == []
        await lasting.write(b"too late")
        await lasting.end_input()


async def test_processes_carry_bytes_both_ways_side_by_side_and_on_a_terminal(sandboxes):
    sandbox, data = await sandboxes.create(BASH), os.urandom(3 * MIB)
    await read_until(await start(sandbox, "echo ready; read -r _"), b"ready")

    async def echo():
        async def send():
            await process.write(data)
            await process.end_input()

        async with sandbox.exec(["/bin/sh", "-c", 'cat; echo "$0" >&2; sleep 1', "it's $odd\n"], None) as process:
            assert (await both(send(), said_by(process)))[1] == (data, b"it's $odd\n\n")

    async def type_on_a_terminal():
        script = "trap 'stty size' WINCH; trap 'echo stopped >&2' INT; read; stty size; while :; do sleep .1; done"
        async with sandbox.exec(["bash", "-c", script], Terminal(rows=30, columns=100)) as process:
            await process.write(b"\x10\x11\n")
            await read_until(output := process.output(), b"30 100\r\n")
            await process.resize(40, 120)
            await read_until(output, b"40 120")
            await process.write(b"\x03")
            await read_until(output, b"stopped\r\n")

    # Of 200 MiB that nobody reads, the connections in between hold only a part.
    flood = "head -c 200m /dev/zero && touch flooded"
    async with sandbox.exec(["/bin/sh", "-c", flood], None):
        await both(echo(), type_on_a_terminal())
        async with sandbox.exec(["ls"], None) as listing:
            assert await said_by(listing) == (b"", b"")


async def test_an_image_that_does_not_exist_is_the_users_mistake(sandboxes, backend, registry):
    backend.reach(registry.port)
    with pytest.raises(JobOver, match="could not be pulled"):
        await sandboxes.create(f"{registry.host}/no/such:image")


async def test_a_private_image_serves_only_those_who_can_pull_it(sandboxes, backend, private_registry, private_image):
    backend.reach(private_registry.port)
    name, login = private_image
    assert (await sandboxes.run("echo in", image=name, auth=RegistryAuth(*login))).stdout == b"in\n"
    with pytest.raises(JobOver, match="could not be pulled"):
        await sandboxes.create(name)


# Abilities that a driver may lack


async def test_a_built_image_is_its_owners_alone_where_images_are_built(sandboxes, driver):
    building = driver.image_building
    assert bool(building) == (driver.machine.pool is None)
    if not building:
        return
    work = records.work(image="lab:1", namespace=secrets.token_hex(4))
    tree = sandboxes.tree({"Dockerfile": f"FROM {BUSYBOX}\nRUN touch /built".encode()})
    build = ImageBuild(dockerfile="Dockerfile", network=False)
    image = await building.build(work, build, tree, None, Transcript(MIB), BuildResult())
    assert (await building.own(work.namespace, "lab:1")).id == image.id
    assert await building.own("another", "lab:1") is None


async def test_the_nodes_of_a_job_reach_each_other_by_name_where_there_are_nodes(sandboxes, driver):
    multi_node, job, pool = driver.multi_node, secrets.token_hex(6), driver.machine.pool
    assert bool(multi_node) != bool(pool and pool.engine == "slurm")
    if not multi_node:
        return
    attempts = {f"node{number}": AttemptId(job=job, number=1, node=number) for number in range(2)}
    await multi_node.create_network(attempts["node0"], spans_engines=False)
    head, worker = [await sandboxes.create(attempt=attempt, node_name=name) for name, attempt in attempts.items()]
    addresses = {name: await multi_node.address_of(attempt) for name, attempt in attempts.items()}
    for attempt in attempts.values():
        await multi_node.set_hosts(attempt, addresses)
    await start(worker, "hostname | nc -l -p 5000")
    ended = await run(head, "for i in $(seq 100); do nc node1 5000 </dev/null && break; sleep 0.1; done")
    assert ended.stdout == b"node1\n"

"""Volumes as jobs see them."""

from tests.harness.volumes import files_in, put

SETTINGS = {"volume_cache": "8MiB"}
OUT = {"out": {"path": "/data/out", "write": True}}


def test_a_job_reads_the_latest_version_from_the_cache_and_cannot_change_it(student):
    put(student, "data", files := {"large": "x" * 5_000_000, "note": "one\n"})
    look = "cat /data/in/note; stat -c %i /data/in/large; (echo >>/data/in/large || touch /data/in/new) 2>&- || echo no"
    first = student.log(student.finish(look, volumes={"data": "/data/in"})).split()
    put(student, "data", files | {"note": "two\n"})
    second = student.finish(look, volumes={"data": "/data/in"})
    assert (first[::2], student.log(second).split()) == ([b"one", b"no"], [b"two", first[1], b"no"])

    put(student, "huge", {"file": "x" * 9_000_000})
    job = student.finish("true", volumes={"huge": "/in"})
    assert (job["state"], job["attempt"], "does not fit on its machine" in job["reason"]) == ("failed", 1, True), job
    assert "/usr would cover /usr/bin" in student.post("true", volumes={"data": "/usr"}).detail


def test_a_writable_volume_is_saved_however_the_job_ends(student):
    ends = {
        "failed": ("exit 3", {}),
        "timed_out": ("sleep 600", {"time": "1s"}),
        "out_of_memory": ("tail /dev/zero", {"memory": "32MiB"}),
        "out_of_disk": ("cd /data/out; truncate -s 2M a; truncate -s 31M b; truncate -s 1G /c", {"disk": "32MiB"}),
        "cancelled": ("echo up; sleep 600", {}),
    }
    jobs = {
        state: student.submit(f"echo 1 >/data/out/{state}", command, limits=limits, volumes=OUT)
        for state, (command, limits) in ends.items()
    }
    student.wait_for_output(jobs["cancelled"], "up")
    student.cancel(jobs["cancelled"])
    assert {state: student.wait(job_id)["state"] for state, job_id in jobs.items()} == {state: state for state in ends}
    assert files_in(student, "out").keys() == {*ends, "a"}
    assert "to keep it within the disk limit of 32" in student.events(jobs["out_of_disk"])

    project = student.project("cd /data/out; rm a; echo 2 >>failed; ln -s /etc/passwd link; mkfifo fifo", volumes=OUT)
    said = student.rai("-p", project).stderr
    assert f"Saved the volume {student.name}/out as version 6: 1 added, 1 changed, 1 removed." in said
    assert "as a FIFO, socket or device: 'fifo'" in said
    shell = student.rai("shell", "--from", "last", input="cat /data/out/failed; readlink /data/out/link")
    assert shell.stdout == "1\n2\n/etc/passwd\n"


def test_only_the_first_node_writes(student):
    put(student, "out", {"given": "1"})
    job = student.finish("cat /data/out/given && (hostname >/data/out/$(hostname) || true)", nodes=2, volumes=OUT)
    assert (job["state"], files_in(student, "out").keys()) == ("succeeded", {"given", "node-0"})
    assert b"/data/out/node-1: Read-only file system" in student.log(job)

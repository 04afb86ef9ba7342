"""What is particular to a job on Slurm. tests/pools has what every pool does."""

import re
import secrets
import subprocess

from tests.harness.clients import zip_of
from tests.harness.images import BUSYBOX, import_image, push_image, root_tar
from tests.harness.pools import waits_for
from tests.harness.processes import eventually

SETTINGS = {"slurm_args": "--comment='for a class'", "keep_images": "3s", "lease": "10s"}


def conversions_of(service, image):
    return [call for call in service.engine.cluster.calls("apptainer") if image.rpartition(":")[0] in call]


def test_a_job_is_root_in_a_writable_image_with_its_variables_whatever_they_hold(student, registry):
    image = push_image(f"{registry.host}/{secrets.token_hex(4)}/odd:1", root_tar(), Env=["A=`b` $c \"d'", "a.b=c"])
    job = student.finish(
        "id -u", 'echo "$A"', "touch /bin/new /tmp/new /root/new", "grep SigIgn /proc/self/status", image=image
    )
    assert student.log(job) == b"0\n`b` $c \"d'\nSigIgn:\t0000000000000000\n"


def test_an_image_is_converted_once_however_many_wait_for_it_and_expires(service, student, registry):
    image = push_image(f"{registry.host}/{secrets.token_hex(4)}/lab:1", root_tar())
    jobs = [student.submit("true", image=image) for _ in range(4)]
    assert {student.wait(job_id)["state"] for job_id in jobs} == {"succeeded"}
    assert len(conversions_of(service, image)) == 1
    [folder] = service.settings["data"].glob("work/*/images")
    (folder / "damaged.json").touch()
    eventually(lambda: not list(folder.iterdir()))
    assert (service.engine.folder / "bash.sif").exists()


def test_a_published_image_needs_no_registry(service, student, engine):
    import_image(engine, name := f"lab/{secrets.token_hex(4)}:1", root_tar(files={"opt/note": b"published\n"}))
    subprocess.run(["chmod", "o+rw", socket := engine.folder / "docker.sock"], check=True)
    try:
        assert "has it" in service.raid("image", "publish", name, docker_host=engine.url).stdout
    finally:
        subprocess.run(["chmod", "o-rw", socket], check=True)
    assert student.log(student.finish("cat /opt/note", image=name)) == b"published\n"


def test_a_gpu_is_asked_for_by_the_type_that_suits_and_the_job_waits_with_slurms_reason(service, student, gates):
    ampere = {"count": 1, "architecture": "ampere"}
    first, gate = gates.held_job(student, gpu=ampere)
    second = student.submit("echo $CUDA_VISIBLE_DEVICES", gpu=ampere)
    waits_for(student, second, "waiting in Slurm's queue (Resources), which expects to start it by 20")
    assert student.finish("true", gpu={"count": 1})["state"] == "succeeded"  # on the other node's
    gate.open()
    assert (student.wait(first)["state"], student.log(student.wait(second))) == ("succeeded", b"0\n")
    cluster = service.engine.cluster
    assert any("--gres=gpu:a100:1" in call and "--comment=for a class" in call for call in cluster.calls("sbatch"))
    assert any(" --nv " in call for call in cluster.calls("apptainer"))


def test_all_that_enters_a_job_shares_one_step_which_names_no_users_word_and_may_be_refused(service, student, gates):
    cluster, (job_id, gate) = service.engine.cluster, gates.held_job(student)
    earlier = len(cluster.calls("srun"))
    with cluster.fault("srun", "echo srun: error: Access/permission denied >&2; exit 1"):
        assert "(srun: error: Access/permission denied)" in student.rai("exec", "--", "true", input="").stderr
    for word in ("$(first)", "`second`"):
        assert student.rai("exec", "--", "echo", word, input="").stdout == f"{word}\n"
    refused, step = cluster.calls("srun")[earlier:]
    assert step == refused
    gate.open()
    assert student.wait(job_id)["state"] == "succeeded"


def test_what_no_node_has_and_several_nodes_are_refused_with_the_reason(student):
    assert "Slurm pool of" in student.post("true", gpu={"count": 1, "architecture": "hopper"}).detail
    assert "The Slurm pool cannot run a job of several nodes" in student.post("true", nodes=2, image=BUSYBOX).detail


def test_output_of_several_segments_arrives_whole_and_the_shared_folder_keeps_little(service, student, gates):
    gate, size = gates.new(), 15_000_000  # a segment ends with the frame that fills it, and one holds up to 4 MiB
    small_segments = r"""exec "$real" "$@" < <(sed 's/^segment_size=.*/segment_size=1000000/')"""
    (student.home / "job.sub").write_text("executable = flood\noutput = out\nqueue\n")
    (student.home / "flood").write_text(f"#!/bin/sh\nyes 123456789 | head -c {size}\n{gate.command}\n")

    def segments():
        return [int(log.suffix[1:]) for log in service.settings["data"].glob("work/*/jobs/*/log.*")]

    with (
        service.engine.cluster.fault("sbatch", small_segments),
        student.started("condor", "submit", "job.sub", stdout=subprocess.DEVNULL) as client,
    ):
        eventually(lambda: max(segments(), default=0) >= 2, 120)
        eventually(lambda: 0 not in segments())
        gate.open()
        assert client.wait() == 0
    assert (student.home / "out").read_bytes() == b"123456789\n" * (size // 10)


def test_files_of_any_mode_and_in_the_images_folders_count_against_the_disk_limit(student):
    hidden = "mkdir /opt/a; chmod 0 /opt/a; for i in $(seq 9); do head -c 4000000 /dev/zero >/opt/a/$i; done; sleep 600"
    assert student.finish(hidden, limits={"disk": "32MiB"})["state"] == "out_of_disk"


def test_an_archive_with_other_owners_unpacks(student, registry):
    image = push_image(f"{registry.host}/{secrets.token_hex(4)}/tar:1", root_tar("tar", "bash"))
    job = student.finish("touch a; tar -cf /tmp/a.tar --owner=1234 a; rm a; tar -xf /tmp/a.tar", image=image)
    assert (job["state"], zip_of(job).namelist()) == ("succeeded", ["a"])


def test_a_partitions_time_limit_shortens_a_jobs_and_both_user_and_operator_are_told(deploy, slurm_account):
    service = deploy(engine=slurm_account, slurm_partition="brief")
    result = service.student().run("true")
    assert (result.returncode, "Its time limit is 30s" in result.stderr) == (0, True), result.stderr
    assert re.search(r"warn .*Lower RAID_MAX_TIME.*\nok +sandbox", service.raid("doctor").stdout, re.DOTALL)

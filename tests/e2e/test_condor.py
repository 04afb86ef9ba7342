"""`rai condor`, as a researcher uses it."""

import importlib
import json
import platform
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests.harness.images import BUSYBOX, import_image, root_tar
from tests.harness.processes import eventually

SETTINGS = {"slots": 2, "max_memory": "512MiB"}
EXAMPLE = Path(__file__).parents[2] / "examples/htcondor"


@pytest.fixture
def read_log(monkeypatch):
    """With HTCondor's own reader: the events of each job."""
    monkeypatch.setenv("CONDOR_CONFIG", "/dev/null")
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        pytest.skip("HTCondor has no wheel for this system")
    htcondor = importlib.import_module("htcondor2")

    def read_log(path):
        jobs = {}
        with htcondor.JobEventLog(str(path)) as log:
            for event in log.events(stop_after=0):
                jobs.setdefault(f"{event.cluster}.{event.proc}", []).append(event)
        return jobs

    return read_log


def kinds(events):
    return " ".join(event.type.name.removeprefix("JOB_") for event in events)


def write(student, files):
    for name, text in files.items():
        (student.home / name).parent.mkdir(parents=True, exist_ok=True)
        (student.home / name).write_bytes(text.encode())


def submit(student, text, *flags, files=None, **options):
    write(student, {"job.sub": text, **(files or {})})
    return student.rai("condor", "submit", "job.sub", *flags, **options)


def text_of(student, name):
    return (student.home / name).read_text()


def states(student, number=1):
    return student.http("GET", f"/v1/groups/{number}").json.get("states", [])


def test_the_example_is_refused_over_the_ceiling_and_runs_once_the_operator_has_raised_it(service, student, debian):
    folder = shutil.copytree(EXAMPLE, student.home / "pi")
    (folder / "pi.sub").write_text((folder / "pi.sub").read_text().replace("256MB", "1GB\n+WantFlocking = true"))
    words = ("condor", "submit", f"image={debian}", "pi.sub")

    refused = student.rai(*words, cwd=folder)
    assert (refused.returncode, "Uploaded" in refused.stderr) == (125, False)
    assert "request_memory asks for 1GiB, and your limit is 512MiB" in refused.stderr
    service.raid(*re.search("`raid (.*)`", refused.stderr)[1].split())

    result = student.rai(*words, cwd=folder)
    assert result.returncode == 0, result.stderr
    assert "3 job(s) submitted to cluster 1." in result.stderr  # the refusal took no number
    assert re.findall("Warning: .*", result.stderr) == ["Warning: ignored here: +WantFlocking"]
    assert re.match(r"Job 1\.2 is on slot1@[\w.-]+, in /build\n\d+ of 100000", (folder / "logs/pi_1_2.out").read_text())
    assert (folder / "logs/pi_1_2.err").read_text() == ""
    assert (folder / "logs/pi_1.log").read_text().count("return value 0") == 3
    assert [round(float(path.read_text())) for path in (folder / "results").iterdir()] == [3, 3, 3]
    assert {path.name for path in folder.iterdir()} == {"pi.sub", "pi.sh", "pi.py", "logs", "results"}


def test_htcondor_reads_our_log_of_each_kind_of_end(student, read_log):
    text = """
        shell = echo began; $(line)
        output = $(Process).out
        log = all.log
        request_memory = 32
        queue line from (
            true
            exit 3
            sleep 600
            exec tail /dev/zero
        )"""
    assert submit(student, text, "--detach").stdout == "1\n"
    sleeper = student.http("GET", "/v1/groups/1/jobs/2").json["id"]
    student.wait_for_output(sleeper, "began")
    assert student.rai("condor", "rm", "1.2").stdout == "Job 1.2 marked for removal\n"
    assert kinds(read_log(student.home / "all.log")["1.2"]) == "SUBMIT EXECUTE ABORTED"

    result = student.rai("condor", "wait", 1)
    assert result.returncode == 3
    assert "Job 1.1 exited with status 3" in result.stderr
    log = read_log(student.home / "all.log")
    ends = [kinds(events).removeprefix("SUBMIT EXECUTE ") for events in log.values()]
    assert ends == ["TERMINATED", "TERMINATED", "ABORTED", "HELD ABORTED"]
    assert (log["1.0"][2]["ReturnValue"], log["1.1"][2]["ReturnValue"], log["1.3"][2]["HoldReasonCode"]) == (0, 3, 34)
    assert log["1.0"][1]["SlotName"].startswith("slot1@")
    assert [text_of(student, f"{process}.out") for process in range(4)] == ["began\n"] * 4
    assert re.search(r"\n1 +job.sub +\S+ \S+ +1 +_ +_ +2 +1 +4\n", student.rai("condor", "q").stdout)
    assert re.search(r"\n1\.3 +\w+ +out_of_memory", student.rai("condor", "q", 1).stdout)


def test_inputs_lie_in_a_scratch_folder_and_what_is_new_or_changed_comes_back(student):
    script = """#!/bin/bash\r
        find . -type f | sort | xargs; cat; echo "$1|$2|$A|$KEPT|$RAI_PATIENCE|$OMP_NUM_THREADS|$BATCH_SYSTEM"\r
        grep ProcId "$_CONDOR_JOB_AD"; echo oops >&2\r
        echo new >new; echo more >>changed; echo deep >whole/deep\r
    """
    text = """
        executable = bin/run
        arguments = "'a  b' $HOME"
        environment = A=1 2;not-a-name=3
        getenv = true
        initialdir = run$(Process)
        input = ../typed
        output = both
        error = both
        transfer_input_files = whole, contents/, changed, ../shared file
        queue"""
    files = dict.fromkeys(("run0/whole/a", "run0/contents/b", "run0/contents/c/d", "run0/changed", "shared file"), "x")
    files |= {"bin/run": script, "typed": "stdin\n"}
    result = submit(student, text, files=files, env={"KEPT": "kept", "RAI_PATIENCE": "30"})

    assert result.returncode == 0, result.stderr
    assert "not-a-name" in result.stderr
    assert text_of(student, "run0/both").splitlines() == [
        "./.job.ad ./.machine.ad ./b ./c/d ./changed ./run ./shared file ./typed ./whole/a",
        *("stdin", "a  b|$HOME|1 2|kept||1|HTCondor", "ProcId = 0", "oops"),
    ]
    assert {path.name for path in (student.home / "run0").iterdir()} == {"whole", "contents", "changed", "new", "both"}
    assert text_of(student, "run0/changed") == "xmore\n"
    assert not (student.home / "run0/whole/deep").exists()


def test_listed_outputs_are_remapped_and_a_missing_one_hides_no_failure(student, read_log):
    text = """
        shell = mkdir -p d/e f; echo 1 >d/e/one; echo 2 >f/two; echo 3 >three; echo 4 >four; $(last)
        transfer_output_files = d/e, f/, three, wanted
        transfer_output_remaps = "three = kept/$(Process).txt"
        log = log
        queue last from (
            exit 7
            true
        )"""
    result = submit(student, text)
    assert result.returncode == 7
    assert "Job 1.0 exited with status 7. Also, its output did not come back: wanted." in result.stderr
    assert "Job 1.1 ran well, but its output did not come back: wanted." in result.stderr
    assert [text_of(student, name) for name in ("e/one", "two", "kept/0.txt")] == ["1\n", "2\n", "3\n"]
    assert not any((student.home / name).exists() for name in ("three", "four", "d", "f"))
    log = read_log(student.home / "log")
    assert (log["1.0"][2]["ReturnValue"], log["1.1"][2]["HoldReasonCode"]) == (7, 12)


def test_the_entrypoint_is_kept_unless_overridden_and_an_absolute_executable_may_be_the_images(student, engine):
    root = root_tar(files={"opt/only-in-the-image": b'#!/bin/sh\necho image "$@"'})
    import_image(engine, "rai-test/entry:1", root, 'ENTRYPOINT ["echo", "entry"]', 'CMD ["default"]')
    text = f"""
        container_image = docker://rai-test/entry:1
        output = $(Process).out
        queue
        arguments = a
        queue
        executable = /opt/only-in-the-image
        queue
        docker_override_entrypoint = true
        queue
        executable = {student.home}/mine
        queue"""
    result = submit(student, text, files={"mine": '#!/bin/sh\necho "$0"'})
    assert result.returncode == 0, result.stderr
    printed = [text_of(student, f"{process}.out").strip() for process in range(5)]
    assert printed == ["entry default", "entry a", "entry /opt/only-in-the-image a", "image a", "./mine"]


def test_a_job_is_retried_until_it_exits_with_the_success_code(student):
    text = f"docker_image = {BUSYBOX}\nshell = exit $(c)\nmax_retries = 1\nsuccess_exit_code = 4\nqueue c in 4 0"
    result = submit(student, text, "--json")
    assert (result.returncode, json.loads(result.stdout)["counts"]) == (1, {"succeeded": 1, "failed": 1})
    assert [student.http("GET", f"/v1/groups/1/jobs/{index}").json["attempt"] for index in (0, 1)] == [1, 2]


def test_ctrl_c_leaves_the_jobs_running_and_wait_collects_each_once(student, read_log):
    write(student, {"job.sub": "shell = echo $(s) >$(s).txt; sleep $(s)\nlog = log\nqueue s in 0 600"})
    with student.started("condor", "submit", "job.sub", text=True) as client:
        eventually(lambda: (student.home / "0.txt").exists() and "001 (001.001" in text_of(student, "log"))
        assert "Another rai is collecting cluster 1" in student.rai("condor", "wait", 1).stderr
        client.send_signal(signal.SIGINT)
        assert "`rai condor wait 1` collects" in client.communicate()[1]
    assert (client.returncode, states(student)) == (130, ["succeeded", "running"])

    student.http("DELETE", "/v1/groups/1")
    assert student.rai("condor", "wait", 1).returncode == 130
    (student.home / "0.txt").write_text("edited since")
    assert "Cluster 1: 1 succeeded, 1 cancelled." in student.rai("condor", "wait", 1).stderr
    assert text_of(student, "0.txt") == "edited since"
    log = read_log(student.home / "log")
    assert list(map(kinds, log.values())) == ["SUBMIT EXECUTE TERMINATED", "SUBMIT EXECUTE ABORTED"]


def test_a_thousand_jobs_upload_their_inputs_once_and_let_another_user_in(service, student):
    text = "shell = cat data; sleep 600\ntransfer_input_files = data\nlog = log\nqueue 1000"
    result = submit(student, text, "--detach", "-d", files={"data": "began" + " " * (1 << 20)})
    assert result.stderr.count("POST /v1/sources:") == 1
    assert re.search(r"Uploaded the inputs \(1,002 entries, 1.1MiB", result.stderr), result.stderr
    eventually(lambda: states(student).count("running") == 2)

    other = service.student()
    job = other.submit("echo in; sleep 600")
    student.rai("condor", "rm", f"1.{states(student).index('running')}")
    other.wait_for_output(job, "in")
    assert states(student).count("queued") == 998
    assert "All jobs in cluster 1" in student.rai("condor", "rm", 1).stdout
    assert text_of(student, "log").count("Job was aborted") == 1000
    other.cancel(job)


def test_a_profile_that_is_named_as_an_input_is_not_sent(student):
    files = {"mine.txt": text_of(student, ".rai_profile"), "data.txt": "1"}
    result = submit(
        student, "shell = ls *.txt\ntransfer_input_files = mine.txt, data.txt\noutput = o\nqueue", files=files
    )
    assert (text_of(student, "o"), "mine.txt: a profile's keys" in result.stderr) == ("data.txt\n", True)


def test_an_image_may_be_an_expression_and_its_cluster_is_not_taken_for_a_job(student):
    image = f'$$([ifThenElse(1 > 0, "docker://{BUSYBOX}", "absent.sif")])'
    text = f"container_image = {image}\nshell = echo $IMAGE_NAME\noutput = o\nqueue"
    assert json.loads(submit(student, text, "--dry-run").stdout)["jobs"][0]["image"] == f"docker://{BUSYBOX}"
    assert (submit(student, text).returncode, BUSYBOX in text_of(student, "o")) == (0, True)
    for command in "logs", "download":
        assert "1 is a group, not a job. `rai results 1`" in student.rai(command, 1).stderr
        assert "is a group" not in student.rai(command, 2).stderr
    assert "`rai results 1` shows its job's id" in student.rai("status", "1.0").stderr


@pytest.mark.parametrize(
    ("image", "cause"),
    [('$$([strcat("a", ".sif")])', "a.sif is an Apptainer image"), ("docker://$$(Site)/a", "$$(Site) has no value")],
)
def test_a_dry_run_foretells_the_refusal_of_an_image(student, image, cause):
    for flags, status in (["--dry-run"], 0), ([], 125):
        result = submit(student, f"container_image = {image}\nqueue", *flags)
        assert (result.returncode, cause in result.stderr) == (status, True), result.stderr


def test_what_cannot_run_is_refused_by_name_before_anything_is_submitted(student):
    for lines, words in {
        "container_image = osdf:///site/python.sif": "osdf:///site/python.sif is an Apptainer image",
        "transfer_input_files = absent": "absent to send",
        "request_gpus = 1\ngpus_minimum_capability = 8.0": "No machine can run a job that needs",
        'requirements = Arch == "ppc64le"': "ppc64le",
        "output = job.sub": "give each a name of its own",
        "docker_image = Not An Image": "docker_image",
    }.items():
        result = submit(student, f"shell = true\n{lines}\nqueue")
        assert (result.returncode, words in result.stderr) == (125, True), result.stderr
    assert student.rai("condor", "q").stdout == "You have no clusters yet.\n"
    assert "You have no cluster 1" in student.rai("condor", "wait", 1).stderr

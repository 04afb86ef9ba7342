"""A grade is never wrong or lost, whatever a student, a typo or the service does."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from rai_admin.bootstrap.adapters import open_store
from rai_shared.models.jobs import MAX_ATTEMPTS
from rai_shared.settings import Settings
from tests.harness.clients import http, tar_of
from tests.harness.course import grades, hand_in, marked, publish
from tests.harness.deployment import run_async
from tests.harness.gates import Gates
from tests.harness.images import BUSYBOX
from tests.harness.processes import eventually

RUNS_THE_SCRIPT = "spec: {commands: {build: [sh /src/run.sh]}}\n"
SCORED = "score: {pattern: 'Score: ([0-9.]+)', best: highest}\n"


def shown(service, name="lab1"):
    """Once nothing is left to mark."""
    return eventually(lambda: "; 0 runs not" in (text := service.raid("assignment", "show", name).stdout) and text)


def kill_each_attempt(service):
    """Of the job that waits at a gate. A kill from outside is the service's fault."""

    def waiting():
        containers = set(service.engine.job_containers()) - killed
        return [each for each in containers if b"sleep 0.1" in service.engine.docker("top", each, check=False).stdout]

    killed = set()
    while len(killed) < MAX_ATTEMPTS:
        killed.update(containers := eventually(waiting))
        service.engine.docker("kill", *containers)


def test_a_students_image_never_stands_in_for_the_staffs(deploy):
    service = deploy()
    student = service.student(build=True)
    publish(
        service, f"name: lab1\nspec: {{rai: {{image: '{BUSYBOX}'}}, commands: {{build: [sh /src/run.sh]}}}}\n{SCORED}"
    )
    dockerfile = {"Dockerfile": f"FROM {BUSYBOX}\nENV SCORE=99"}
    assert student.finish(build_image={"image_name": BUSYBOX}, files=dockerfile)["state"] == "succeeded"
    assert student.log(student.finish("echo $SCORE", image=BUSYBOX)) == b"99\n"

    assert marked(student, job_id := hand_in(student, "echo Score: ${SCORE:-1}"))["score"] == 1
    service.raid("assignment", "rerun", "lab1")
    assert marked(student, job_id)["score"] == 1


def test_a_typo_in_a_grader_costs_no_score_and_the_staff_see_why(deploy):
    service = deploy()
    student = service.student()
    lab = "name: lab1\n" + RUNS_THE_SCRIPT + SCORED + "grade: {run: ['cat %s']}"
    publish(service, lab % "out")
    assert marked(student, first := hand_in(student, "echo Score: 3 > out"))["score"] == 3

    publish(service, lab % "uot", "update")
    second = hand_in(student, "echo Score: 4 > out")
    assert marked(student, second)["note"] == "the grader did not succeed"
    report = shown(service)
    assert "failed:      2 submissions" in report
    assert "can't open 'uot': No such file or directory (the earlier score stands)" in report
    assert (marked(student, first)["score"], marked(student, first)["failure"]) == (3, None)
    row = grades(service)[1][student.name]
    assert (row["score"], "1 other submission" in row["note"], "uot" in row["note"]) == ("3.0", True, True)

    publish(service, lab % "out", "update")
    assert "failed:" not in shown(service)
    assert [marked(student, each)["score"] for each in (first, second)] == [3, 4]

    # A stricter rule takes a score away only on the staff's word.
    publish(service, (lab % "out").replace("best:", "require: 'Score: 3', best:"), "update")
    assert "lacks what the assignment requires of it (the earlier score stands)" in shown(service)
    assert "Dropped 1 score" in service.raid("assignment", "regrade", "lab1", "--drop-kept-scores").stdout
    assert [marked(student, each)["score"] for each in (first, second)] == [3, None]


def test_a_grader_reads_the_zip_where_it_lies_and_gets_no_link_that_leads_out(deploy):
    service = deploy()
    student = service.student()
    grade = "grade: {run: ['test ! -L answers', 'test $(wc -c < zeros) = 9000000', './shut/score']}"
    publish(service, "name: lab1\nspec: {commands: {build: [sh /src/run.sh], incremental: true}}\n" + SCORED + grade)
    script = "head -c 9000000 /dev/zero > zeros; ln -s /staff answers; mkdir shut; echo echo Score: 3 > shut/score"

    assert marked(student, hand_in(student, f"{script}; chmod 100 shut/score; chmod 0 shut"))["score"] == 3
    assert sum(each.stat().st_size for each in (service.settings["data"] / "blobs").glob("packs/*")) < 1_000_000


def test_a_grader_or_a_job_that_ends_by_our_fault_is_run_again(deploy, tmp_path):
    gates = Gates(tmp_path / "gates")
    service = deploy(pool_size=0, **gates.settings)
    student, grading, running = service.student(), gates.new(), gates.new()
    lab = f"name: lab1\n{RUNS_THE_SCRIPT}{SCORED}grade: {{run: ['{grading.command}', cat out]}}"
    publish(service, lab)

    first = hand_in(student, "echo Score: 1 > out")
    kill_each_attempt(service)
    eventually(lambda: service.logs().count('"job placed"') == 1 + MAX_ATTEMPTS + 1, what="a new grader")
    service.raid("cancel", "--user", "+staff")
    assert "not your fault" in marked(student, first)["note"]

    second = hand_in(student, f"{running.command}; echo Score: 2 > out")
    kill_each_attempt(service)
    assert marked(student, second)["state"] == "error"
    assert "failed:      2 submissions" in shown(service)

    grading.open()
    running.open()
    assert "Trying 2 runs again" in publish(service, lab, "update").stdout
    assert "failed:" not in shown(service)
    assert [marked(student, each)["score"] for each in (first, second)] == [1, 2]


def test_one_submission_that_cannot_be_marked_holds_up_no_other(deploy):
    service = deploy()
    unlucky, blocked, other = (service.student() for _ in range(3))
    publish(service, lab := "name: lab1\n" + RUNS_THE_SCRIPT + SCORED)
    logs = service.settings["data"] / "blobs/logs"
    damaged, cut, unreadable = (
        hand_in(each, "echo Score: 1; sleep 0.1; echo Score: 2") for each in (unlucky, unlucky, blocked)
    )
    for job_id in damaged, cut, unreadable:
        eventually((logs / f"{job_id}-1").exists)
    shown(service)
    run_async(until_no_output_is_in_the_store(service))
    (logs / f"{damaged}-1").write_bytes(b"\xff" * 100)
    (logs / f"{cut}-1").write_bytes((logs / f"{cut}-1").read_bytes()[:-1])
    (logs / f"{unreadable}-1").rename(saved := service.folder / "log")
    (logs / f"{unreadable}-1").symlink_to(f"{unreadable}-1")

    publish(service, lab.replace("Score: (", "Score: +("), "update")
    assert [marked(other, hand_in(other, "echo Score: 5"))["score"] for _ in range(4)] == [5] * 4
    eventually(lambda: "; 1 run not yet graded" in service.raid("assignment", "show", "lab1").stdout)
    saved.replace(logs / f"{unreadable}-1")
    report = shown(service)
    assert f"stored output is damaged (the earlier score stands); see job {damaged}" in report
    assert f"see job {cut}" in report
    assert [marked(unlucky, damaged)["score"], marked(unlucky, cut)["score"]] == [3, 3]


async def until_no_output_is_in_the_store(service):
    async with open_store(Settings(**service.settings)) as store:
        while await store.output.attempts():  # noqa: ASYNC110
            await asyncio.sleep(0.1)


def test_requests_at_once_do_not_pass_max_submissions_even_by_two_gateways(deploy):
    service = deploy("cluster", max_submissions=3)
    second = service.launch("gateway", "second").wait_until_healthy()
    student = service.student()
    publish(service, "name: lab1\n" + RUNS_THE_SCRIPT)

    def submit(url):
        return http("POST", f"{url}/v1/jobs?assignment=lab1", tar_of({"run.sh": "true"}), student.keys).status

    with ThreadPoolExecutor(20) as pool:
        assert sorted(pool.map(submit, [service.url, second.url] * 10)) == [201] * 3 + [403] * 17


def test_an_empty_required_file_is_taken_with_a_warning_and_a_hollow_one_is_not(deploy):
    service = deploy()
    student = service.student()
    publish(service, "name: lab1\nrequire: [report.pdf, '*.cu']")
    hollow = {"report.pdf/x": "x", "._main.cu": "x"}
    assert "needs report.pdf, *.cu." in student.post("true", files=hollow, query="?assignment=lab1").detail
    said = student.rai("-p", student.project("true", files=hollow), "--submit", "lab1").stderr
    assert "Nothing was sent: lab1 needs report.pdf (report.pdf is a folder), *.cu." in said
    result = student.rai("-p", student.project("true", files={"report.pdf": "", "a.cu": "x"}), "--submit", "lab1")
    assert (result.returncode, "report.pdf is empty" in result.stderr) == (0, True)

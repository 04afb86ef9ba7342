"""`rai shell`: on a terminal, from a pipe, where a job has ended, and after a lost connection."""

import re

import pytest
from yarl import URL

from tests.harness.course import hand_in, publish
from tests.harness.images import BUSYBOX
from tests.harness.processes import eventually
from tests.harness.proxy import Relay

PROMPT = r"# $"


def last_job(student):
    return student.job("last")


@pytest.mark.both_sizes
def test_a_shell_is_a_real_terminal_and_its_build_comes_back(student):
    (project := student.home / "no-spec").mkdir()
    (project / "a.txt").write_text("from the laptop\n")
    with student.terminal("shell", "-p", project, "-e", "WHO=ada", "-o", "out") as terminal:
        terminal.expect(PROMPT)
        assert terminal.is_raw
        terminal.type("stty size; cp a.txt /build/$WHO\r")
        terminal.expect("24 200")
        terminal.resize(50, 120)
        terminal.type(
            "until [ \"$(stty size)\" = '50 120' ]; do sleep 0.05; done; sh -c 'echo re$0; sleep 600' sized\r"
        )
        terminal.expect("resized")
        terminal.type("\x03")
        terminal.expect(PROMPT)
        terminal.type("echo status $?; exit 7\r")
        terminal.expect("status 130")
        status, shown = terminal.finish()
        assert (status, terminal.is_raw, "its shell exited with status 7" in shown) == (7, False, True)
    assert (student.home / "out/ada").read_text() == "from the laptop\n"


def test_piped_commands_keep_their_streams_apart_and_lose_no_byte(student):
    project = student.project("false", image=BUSYBOX, files={"a": "hi\n"})
    commands = "cat a; echo $IMAGE_NAME >&2; seq 300000; exit 3"
    result = student.rai("shell", "-p", project, input=commands)
    assert (result.returncode, result.stdout) == (3, "hi\n" + "".join(f"{n + 1}\n" for n in range(300000)))
    assert f"\n{BUSYBOX}\n" in result.stderr
    assert student.rai("shell", "-p", project, input="").returncode == 0


@pytest.mark.both_sizes
def test_it_opens_where_a_job_has_failed(student):
    project = student.project("cp /src/a b", "exit 1", image=BUSYBOX, files={"a": "then\n"}, limits={"time": "1s"})
    student.rai("-p", project, "-e", "SEED=7")
    failed = last_job(student)["id"]
    (project / "a").write_text("now\n")
    result = student.rai("shell", "--from", failed[:6], input="sleep 1.2; pwd; cat /src/a b; echo $SEED $IMAGE_NAME >c")
    assert (result.returncode, result.stdout) == (0, "/build\nthen\nthen\n")
    assert student.rai("shell", "--from", input="cat c").stdout == f"7 {BUSYBOX}\n"


def test_a_dropped_connection_is_attached_again_and_so_is_a_closed_window(service, student):
    with (
        Relay(URL(service.url).port) as relay,
        student.terminal("shell", "-p", student.project(), env={"RAI_URL": relay.url}) as first,
    ):
        first.expect(PROMPT)
        first.type("kept=42; echo set$?\r")
        first.expect("set0")
        relay.cut()
        first.expect("attaching again")
        first.expect(PROMPT)
        first.type("echo got $kept; sleep 1; seq 200000; touch /build/done\r")
        first.expect("got 42")
    eventually(lambda: not student.rai("exec", "--", "test", "-e", "/build/done").returncode)
    assert "only from a terminal" in student.rai("attach", input="").stderr
    with student.terminal("attach") as second:
        second.expect("199999\r\n200000")
        with student.terminal("attach", "last") as third:
            assert "attached from somewhere else" in second.finish()[1]
            third.type("exit $kept\r")
            assert third.finish()[0] == 42


def test_a_cancel_ends_it_and_gives_the_terminal_back(student):
    with student.terminal("shell", "-p", student.project()) as terminal:
        terminal.expect(PROMPT)
        assert "has not ended" in student.rai("shell", "--from", "last").stderr
        student.cancel("last")
        status, shown = terminal.finish()
        assert (status, terminal.is_raw, "was cancelled" in shown) == (130, False, True)


def test_it_is_held_to_a_jobs_limits_and_opens_no_submission_and_nobody_elses_job(service, student):
    assert "No machine can run" in student.rai("shell", "-p", student.project(), "--gpus", "1").stderr
    publish(service, "name: lab1\nspec: {commands: {build: [sh /src/run.sh]}}")
    submission = student.wait(hand_in(student, "true"))["id"]
    assert "Nobody may enter a submission" in student.rai("shell", "--from", submission).stderr
    job_id = student.finish("true")["id"]
    assert "You have no job" in service.student().rai("shell", "--from", job_id).stderr


def test_an_idle_shell_is_warned_and_then_ended(deploy):
    student = deploy(max_shell_idle="3s").student()
    with student.terminal("shell", "-p", student.project()) as terminal:
        terminal.expect("This shell is idle")
        terminal.type("touch /build/kept\r")
        terminal.expect("This shell is idle")
        status, shown = terminal.finish()
    assert (status, bool(re.search("its shell was idle for 3s.*Results", shown))) == (124, True)


def test_the_operator_can_turn_it_off(deploy):
    student = deploy(shell="false").student()
    student.submit("sleep 600")
    for words in (["shell", "-p", student.project()], ["exec", "--", "true"]):
        result = student.rai(*words, input="")
        assert (result.returncode, "The operator has turned off" in result.stderr) == (125, True)

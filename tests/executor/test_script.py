"""How each shell takes a failure inside a step. The commands are harmless, so the shells run outside a container."""

import subprocess
from typing import NamedTuple

import pytest

from rai_executor import script
from rai_executor.output.step_markers import MarkerReader
from rai_shared.models.jobs import Step
from rai_shared.models.output import Kind
from tests.harness import records

BASH, BUSYBOX, DASH = "bash", "busybox sh", "dash"
shells_with_traps = pytest.mark.parametrize("shell", [BASH, BUSYBOX])
all_shells = pytest.mark.parametrize("shell", [BASH, BUSYBOX, DASH])

FAILING_LINES = [
    "(exit 3)\necho on",
    "(exit 3); echo on",
    "true && (exit 3)\necho on",
    "false || (exit 3)\necho on",
    "for i in 1 2; do (exit 3); true; done\necho on",
    "if true; then\n  (exit 3)\nfi\necho on",
    "x=$(exit 3)\necho on",
    "cat >file <<EOF\ncout << 1;\nEOF\n(exit 3)\necho on",
]
FAILING_PIPELINES = [
    "(exit 3) | tee log",
    "(exit 3) 2>&1 | cat | cat # why",
    "(exit 3) | tee log\necho on",
    "(exit 3) |\n  tee log && echo on",
    "cat >file <<EOF\ncout << 1;\nEOF\n(exit 3) | tee log",
    "yes | head -n 0; sh -c 'exit 3' | cat",
]
NO_FAILURES = [
    "if false; then :; fi",
    "false || true",
    "! true",
    "false && true",
    "while false; do :; done",
    "false & wait",
]
HARMLESS_PIPELINES = [
    "yes | head -n 0",
    "x=$(yes | head -n 0; echo on); test $x = on",
    "if false | cat; then :; fi",
    "false | cat || true",
    "echo a | grep b && true",
]


class Run(NamedTuple):
    status: int
    stdout: str
    stderr: str
    markers: MarkerReader


@pytest.fixture
def run(tmp_path):
    def run(shell, *commands, **fields):
        work = records.work(*commands, **fields)
        for name, text in (
            script.support_files(work, "nonce", {}) | {"commands": script.render(work, None, {})}
        ).items():
            (tmp_path / name).write_text(text.replace("/.rai/", f"{tmp_path}/"))
        result = subprocess.run([*shell.split(), "commands"], cwd=tmp_path, capture_output=True, input=b"")
        output = dict.fromkeys(Kind, "")
        markers = MarkerReader(work, "nonce", lambda kind, data: output.update({kind: output[kind] + data.decode()}))
        markers.feed(Kind.STDOUT, result.stdout)
        markers.feed(Kind.STDERR, result.stderr)
        markers.finish()
        status = markers.first_failure[1] if markers.first_failure else result.returncode
        return Run(status, output[Kind.STDOUT], output[Kind.STDERR], markers)

    return run


@all_shells
@pytest.mark.parametrize("command", FAILING_LINES)
def test_strict_ends_the_job_at_a_failing_line(run, shell, command):
    assert run(shell, command, "echo next", strict=True)[:3] == (3, "", "")


@shells_with_traps
@pytest.mark.parametrize("command", FAILING_PIPELINES)
def test_strict_fails_with_an_early_part_of_a_pipeline(run, shell, command):
    assert run(shell, command, "echo next", strict=True)[:3] == (3, "", "")


@all_shells
@pytest.mark.parametrize(
    "command", ["f() { (exit 3); echo on; }; f", "( (exit 3); echo on )", "trap : ERR 2>&- || :; (exit 3); :"]
)
def test_strict_reaches_into_functions_and_subshells_and_past_a_trap(run, shell, command):
    assert run(shell, command, strict=True)[:2] == (3, "")


@shells_with_traps
@pytest.mark.parametrize(
    "command", [*FAILING_LINES, *FAILING_PIPELINES, "( (exit 3); echo on )", "f() { (exit 3); echo on; }; f; echo on"]
)
def test_strict_with_keep_going_leaves_the_step_and_keeps_the_shell(run, shell, command):
    commands = "N=1", command, "(exit 4); echo on", "echo $N"
    assert run(shell, *commands, strict=True, keep_going=True)[:3] == (3, "1\n", "")


@shells_with_traps
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("line", NO_FAILURES + HARMLESS_PIPELINES)
def test_a_tested_status_and_a_closed_pipe_are_no_failures(run, shell, line, strict):
    result = run(shell, f"{line}\necho on", "yes | head -n 1", strict=strict)
    assert (*result[:3], result.markers.ignored_failure) == (0, "on\ny\n", "", None)


@pytest.mark.parametrize("command", ["(yes | head -n 0; echo on)", "{ yes | head -n 0; echo on; } | cat"])
def test_a_closed_pipe_never_cuts_a_subshell_short_in_silence(run, command):
    assert run(BASH, command, strict=True)[:2] == (0, "on\n")
    assert run(BUSYBOX, command, strict=True)[:2] == (141, "")


@shells_with_traps
def test_strict_holds_again_after_a_closed_pipe_and_can_be_turned_off(run, shell):
    assert run(shell, "yes | head -n 0", "(exit 141); echo on", strict=True)[:2] == (141, "")
    assert run(shell, "set +e; (exit 3); echo $?; set -e", "(exit 4); echo on", strict=True)[:2] == (4, "3\n")


@pytest.mark.parametrize(("command", "fields"), [("echo on | cat", {}), ("echo on", {"keep_going": True})])
def test_strict_is_refused_by_a_shell_that_cannot_give_it(run, tmp_path, command, fields):
    (tmp_path / "old").write_text(
        'command() { case $* in *pipefail* | *ERR*) false ;; *) "$@" ;; esac; }; . ./commands'
    )
    result = run("dash old", command, strict=True, **fields)
    assert (result.stdout, result.markers.is_shell_unfit) == ("", True)


@pytest.mark.parametrize(
    ("shell", "command"),
    [*((BASH, each) for each in FAILING_LINES + FAILING_PIPELINES), *((BUSYBOX, each) for each in FAILING_LINES)],
)
def test_without_strict_the_status_stays_and_the_failure_is_noted(run, shell, command):
    for commands in ["true", command], ["true", command, "false; true"]:
        result = run(shell, *commands)
        assert (result.status, result.stderr, result.markers.ignored_failure) == (0, "", (1, 3))


@all_shells
def test_a_step_that_fails_has_no_ignored_failure(run, shell):
    result = run(shell, "true | (exit 3)", "true", keep_going=True)
    assert (result.status, result.markers.ignored_failure) == (3, None)


@all_shells
@pytest.mark.parametrize(
    "command",
    [
        "true | cat; mkdir -p a && echo $_; false; echo $? $_",
        "false | true; echo ${PIPESTATUS-} $?",
        "set -eu; IFS=0; false | cat; echo on; false; echo never",
        "set -o pipefail; (exit 3) | cat",
        "trap 'echo bye $? >&2' EXIT; true | (exit 3)",
        "cat <<EOF | cat\nnever closed",
        "echo a | cat &&",
        "echo a | cat \\",
        "echo 'a | cat",
        "echo a | cat; }; echo b; {",
        "true | cat; (exit 5) && true",
        "i=0; while [ $i -lt 2000 ]; do i=$((i + 1)); done; echo $i | cat",
    ],
)
def test_watching_for_failures_changes_nothing(run, tmp_path, shell, command):
    plain = subprocess.run(
        [*shell.split(), "-c", 'command eval "$0"', command], cwd=tmp_path, capture_output=True, text=True
    )
    result = run(shell, command)
    assert (result.status, result.stdout, "bye" in result.stderr) == (
        plain.returncode,
        plain.stdout,
        "bye" in plain.stderr,
    )


@pytest.mark.parametrize("fields", [{}, {"strict": True}, {"strict": True, "keep_going": True}])
def test_a_trace_hides_our_functions_and_an_error_names_the_specs_line(run, fields):
    steps = [Step(text="set -x", line=3), Step(text="true | cat\ntrue", line=4), Step(text="missing | cat", line=9)]
    stderr = run(BASH, steps=steps, **fields).stderr
    assert "line 9: missing: command not found" in stderr
    assert "_rai_status" not in stderr
    assert "_rai_failure" not in stderr


def test_watching_pipelines_ends_with_the_step_or_a_long_loop_and_spares_the_users_trap(run):
    loop = "for i in {1..1000}; do :; done; trap -p DEBUG; true | cat"
    result = run(BASH, "true | cat", "trap -p DEBUG", loop, "trap : DEBUG", "true | cat", "trap -p DEBUG")
    assert result.stdout == "trap -- ':' DEBUG\n"


@pytest.mark.parametrize(("shell", "strict"), [(BASH, False), (BUSYBOX, False), (BUSYBOX, True)])
def test_keep_going_outlasts_a_syntax_error(run, shell, strict):
    assert run(shell, "echo 'a | b", "if", "echo on", keep_going=True, strict=strict)[:2] == (2, "on\n")

"""The shell scripts that run a job's steps, and write a marker where each begins. What is fixed is in the .sh files."""

import functools
import math
import re
import shlex
from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import NamedTuple

from rai_executor.drivers import Image, Script
from rai_shared.models.jobs import Program, Step, Work

NODE_SCRIPT = "node.sh"

_PIPE = re.compile(r"(?<![|>])\|(?!\|)")  # or one in quotes, which only a shell could tell apart
_SUBSHELL = re.compile(r"(?<!\$)\(|(?:\}|\bdone|\bfi|\besac)[^\n;]*[|&]")
_TESTS_A_STATUS = re.compile(r"^\s*(?:if|elif|while|until|!)\s|\|\|")

_WORD = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\s\\'";&|<>()])+|[\n;&|<>()]""", re.DOTALL)
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_INNER_SHELL = re.compile(r"(?:.*/)?(?:ba|da)?sh")


class NodeSetup(NamedTuple):
    """What a node adds to its script."""

    files: Mapping[str, str] = {}
    private_files: Mapping[str, str] = {}
    variables: Mapping[str, str] = {}
    hold_before: int | None = None  # the index of the step before which it waits for the others


def for_job(
    work: Work, image: Image, nonce: str, facts: Mapping[str, str], secrets: Mapping[str, str], node: NodeSetup
) -> Script:
    facts = {**facts, **node.variables}
    commands = render(work, image, facts, len(work.steps) if work.shell else node.hold_before)
    private_files = {**node.private_files, **({"secrets": _exports(secrets.items())} if secrets else {})}
    public_files = {**node.files, **_autograders_files(work), **support_files(work, nonce, facts), "commands": commands}
    return Script(public_files, private_files)


def support_files(work: Work, nonce: str, facts: Mapping[str, str]) -> dict[str, str]:
    """By their names in /.rai. `facts` are the variables that were not known when the sandbox was made."""
    variables = [*((name, _filled_in(value, facts)) for name, value in work.environment), *facts.items()]
    supervisor = _shell_variables(nonce=nonce, seconds=int(work.limits.time), grace=math.ceil(work.limits.grace))
    prelude = _shell_variables(
        nonce=nonce,
        terminal=work.terminal,
        keep_going=work.keep_going,
        has_pipelines=any(_PIPE.search(step.text) for step in work.steps),
    )
    return {
        "variables": (". /.rai/secrets\n" if work.secrets else "") + _exports(variables),
        "supervisor": supervisor + _shell_file("supervisor"),
        "prelude": prelude + _shell_file("steps") + _shell_file("strict" if work.strict else "lenient"),
    }


def render(work: Work, image: Image, facts: Mapping[str, str], hold_before: int | None = None) -> str:
    """Where it can, a step stands on the line that it has in the spec, so the shell's errors name that line."""
    setup = f". /.rai/{NODE_SCRIPT} </dev/null;" if work.nodes else ""
    lines = [f". /.rai/variables; {setup} . /.rai/prelude;"]
    loop, end_of_loop = (" for _rai_once in 1; do", " done;") if work.strict and work.keep_going else ("", "")
    for index, step in enumerate(work.steps):
        text = _text_of(step, work, image, facts)
        # At the end of the line before: after a syntax error, bash does not know a `{` that starts a line.
        lines[-1] += _hold(index, hold_before) + _quietly(f"_rai_step {index}{_about_pipelines(work, text)}") + loop
        lines += [""] * ((step.line or 0) - 1 - len(lines))
        # Inside eval, an unclosed quote is this step's error and cannot swallow the next steps.
        lines += f'command eval {shlex.quote(text)}"${{_rai_ending-}}" 7<&- 8>&- 9>&-;{end_of_loop}'.split("\n")
    lines[-1] += _hold(len(work.steps), hold_before) + _quietly(f"_rai_finish {len(work.steps)} && :")
    return "\n".join(lines) + "\n"


def _autograders_files(work: Work) -> dict[str, str]:
    if not work.autograder:
        return {}
    return {"autograder": _shell_file("autograder"), "submission_metadata.json": work.autograder.metadata}


@functools.cache
def _shell_file(name: str) -> str:
    return files(__package__).joinpath(f"{name}.sh").read_text()


def _exports(variables: Iterable[tuple[str, str]]) -> str:
    return "".join(f"command export {name}={shlex.quote(value)} 2>/dev/null\n" for name, value in variables)


def _shell_variables(**values: object) -> str:
    """False is the empty text."""
    return "".join(f"_rai_{name}={value or ''}\n" for name, value in values.items())


def _quietly(commands: str) -> str:
    """Unseen under `set -x`."""
    return f" {{ {commands}; }} 2>/dev/null;"


def _hold(index: int, hold_before: int | None) -> str:
    return _quietly(f"_rai_hold {index}") if index == hold_before else ""


def _about_pipelines(work: Work, text: str) -> str:
    if work.program or not (piped := list(filter(_PIPE.search, text.split("\n")))):
        return ""
    if work.strict:
        return "; _rai_piped_in_subshell" if _SUBSHELL.search(text) else "; _rai_piped"
    if all(map(_TESTS_A_STATUS.search, piped)):
        return "; _rai_piped"
    on_one_line = '"$_rai_newline"'.join(map(shlex.quote, text.split("\n")))
    return f"; _rai_piped; _rai_watch_pipelines {on_one_line}"


def _text_of(step: Step, work: Work, image: Image, facts: Mapping[str, str]) -> str:
    if work.program:
        return f"cd {shlex.quote(work.folder)} || exit; {_exec(work.program, image, facts)}"
    return ":" if work.shell else leave_to_inner_shell(step.text)  # a shell runs beside the script, which holds


def _exec(program: Program, image: Image, facts: Mapping[str, str]) -> str:
    own = [_filled_in(word, facts) for word in program.argv] or image.command
    if not (argv := [*(image.entrypoint if program.entrypoint else ()), *own]):
        return "echo 'The job names no program, and neither does its image.' >&2; exit 127"
    if argv[0].startswith("-"):  # bash would take it for an option
        return f"echo {shlex.quote(argv[0])}': not a program' >&2; exit 127"
    reading = f" < {shlex.quote(program.stdin)}" if program.stdin else ""
    # Two streams reach us in no fixed order, so those that share a file must be one from the start.
    merging = " 2>&1" if program.stdout and program.stdout == program.stderr else ""
    return f"exec {shlex.join(argv)}{reading}{merging}"


def _filled_in(text: str, facts: Mapping[str, str]) -> str:
    return re.sub(r"\$\((RAI_\w+)\)", lambda found: facts.get(found[1], found[0]), text)


def leave_to_inner_shell(command: str) -> str:
    """Keeps our shell from expanding the double-quoted text after `sh -c`, which the inner shell is meant to."""
    in_shell = has_c_flag = takes_value = False

    def rewrite(match: re.Match[str]) -> str:
        nonlocal in_shell, has_c_flag, takes_value
        word = match[0]
        if not in_shell:
            in_shell, has_c_flag = bool(_INNER_SHELL.fullmatch(word.strip("\"'"))), False
        elif takes_value or word == "\\\n":
            takes_value = False
        elif word.startswith(("-", "+")):
            has_c_flag |= bool(re.fullmatch(r"-[A-Za-z]*c[A-Za-z]*", word))
            takes_value = bool(re.fullmatch(r"[-+][A-Za-z]*[oO]|--rcfile|--init-file", word))
        else:
            in_shell = False
            if has_c_flag:
                return _QUOTED.sub(_unexpanded, word)
        return word

    return _WORD.sub(rewrite, command)


def _unexpanded(quoted: re.Match[str]) -> str:
    if not quoted[0].startswith('"'):
        return quoted[0]
    return re.sub(r"\\.|([$`])", lambda found: f"\\{found[1]}" if found[1] else found[0], quoted[0], flags=re.DOTALL)

"""`rai completion`, in the shells themselves."""

import os
import shlex
import subprocess
import sys

import pytest

from tests.harness.forks import RAI
from tests.harness.servers import program

BASH = """
source ./script; read -ra COMP_WORDS <<<"$1."; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
COMP_WORDS[COMP_CWORD]=${COMP_WORDS[COMP_CWORD]%.}
$(complete -p rai | sed 's/.*-F \\([^ ]*\\).*/\\1/'); printf '%s\\n' "${COMPREPLY[@]}"
"""
# zsh completes only at a prompt, so it is given one, and a key that prints the line as Tab has left it.
ZSH = """
zmodload zsh/zpty; zpty shell zsh -fi
zpty -w shell 'autoload compinit; compinit -uD; source ./script; show() { print "\\nGOT" $BUFFER END; }; zle -N show'
zpty -w shell 'bindkey "^T" show; print RE""ADY'; zpty -r shell seen '*READY*'
zpty -wn shell "$1"$'\\t\\C-t'; zpty -r shell seen '*GOT*END*'; print -r -- ${${=${seen% END*}}[-1]}
"""


@pytest.fixture(params=["bash", "zsh", "fish"])
def complete(request, tmp_path):
    program(shell := request.param)
    (tmp_path / "script").write_bytes(subprocess.check_output([RAI, "completion", shell]))

    def complete(line):
        fish = f"source ./script; complete -C {shlex.quote(line)} | cut -f1"
        words = {"bash": [BASH, "-", line], "zsh": [ZSH, "-", line], "fish": [fish]}[shell]
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TERM": "xterm"}
        return subprocess.check_output([shell, "-c", *words], cwd=tmp_path, env=env, text=True, timeout=60).split()

    return complete


def test_commands_their_flags_and_their_choices_are_completed(complete):
    assert complete("rai -v hist") == ["history"]
    assert complete("rai --keep") == ["--keep-going"]
    assert complete("rai logs abc --fo") == ["--follow"]
    assert complete("rai completion z") == ["zsh"]
    assert "--follow" not in complete("rai status --fo")
    assert "--submit" not in complete("rai logs abc --su")
    assert complete("rai download abc --outp") == ["--output"]
    assert "history" not in complete("rai -p hist")


def test_a_submission_imports_nothing_that_only_other_commands_need():
    code = "import sys, rai_client.cli, rai_client.cli.commands.run, rai_client.api.upload; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "rai_client.project.tarball" in loaded
    assert not {
        "rai_client.cli.commands.completion",
        "rai_client.cli.commands.account",
        "rai_client.project.starter",
        "rai_client.project.gitignore",
        "pathspec",
        "rai_client.api.download",
        "rai_client.api.group",
        "pkgutil",
        "getpass",
    } & set(loaded)

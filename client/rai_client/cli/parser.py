"""The command line's grammar. Flags may stand before or after the command."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
from collections.abc import Container
from typing import TYPE_CHECKING, Any, Callable, NamedTuple, NoReturn

from rai_client.cli import commands
from rai_client.errors import REFUSED
from rai_client.version import __version__

if TYPE_CHECKING:
    from rai_client.cli.console import Console

Handler = Callable[[argparse.Namespace, "Console"], int]  # returns the exit status

_SWITCH_VALUES = {"true": True, "1": True, "false": False, "0": False}
_SWITCHES = ("-c", "--color", "--force", "--ratelimit")  # each stands alone or takes true or false


class Command(NamedTuple):
    summary: str
    load_handler: Callable[[], Handler] | None  # None where a subcommand has it
    flags: str = ""  # the common ones that it uses. It accepts the others in silence, as the original did


_TALKING = "--color --verbose --debug"
_ASKING = f"--json {_TALKING}"
_IN_A_COURSE = f"--course {_ASKING}"
_PLACING = f"--path --arch --queue {_IN_A_COURSE}"
_STARTING = f"--build --output --name --env --image --gpus --after --input --resume {_PLACING}"
COMMANDS = {
    "login": Command(
        "ask for the address and your keys, check them, and save your profile", lambda: commands.account.login, _TALKING
    ),
    "init": Command("write a starter rai_build.yml", lambda: commands.init.init, "--path"),
    "run": Command(
        "run one command in /src, with no spec needed",
        lambda: commands.run.run_program,
        f"--detach --array --sweep {_STARTING}",
    ),
    "shell": Command("open a shell in a job's sandbox", lambda: commands.shell.shell, f"--detach {_STARTING}"),
    "exec": Command("run one more command in your running job", lambda: commands.running_job.execute, _TALKING),
    "cp": Command(
        "copy a file or folder out of your running job, or into it", lambda: commands.running_job.copy, _TALKING
    ),
    "forward": Command(
        "reach a port of your running job from this computer", lambda: commands.running_job.forward, _TALKING
    ),
    "attach": Command(
        "follow a job from its first line, or return to its shell; Ctrl-C cancels it",
        lambda: commands.run.attach,
        f"--output {_ASKING}",
    ),
    "logs": Command("print a job's output so far", lambda: commands.run.logs, _TALKING),
    "status": Command("show where a job stands", lambda: commands.queries.status, _ASKING),
    "cancel": Command("cancel a job", lambda: commands.queries.cancel, _ASKING),
    "download": Command(
        "save a job's zip, or unpack it with --output, and print a new link",
        lambda: commands.run.download,
        f"--output {_ASKING}",
    ),
    "results": Command(
        "print a group's jobs with their variables and metrics.json", lambda: commands.results.results, _ASKING
    ),
    "retry": Command("run a group's failed jobs again", lambda: commands.sweep.retry, f"--detach --output {_ASKING}"),
    "history": Command("list your jobs", lambda: commands.queries.history, _ASKING),
    "volume": Command("keep folders of data on the service, for jobs to mount", None),
    "queue": Command("show the fleet and what waits for it", lambda: commands.queries.queue, _ASKING),
    "submitted": Command("list what you and your team have submitted", lambda: commands.course.submitted, _IN_A_COURSE),
    "grade": Command("show your score in an assignment, test by test", lambda: commands.grade.grade, _IN_A_COURSE),
    "ranking": Command("show an assignment's leaderboard", lambda: commands.course.ranking, _IN_A_COURSE),
    "staff": Command("run a course: its roster, assignments, extensions and grades", None),
    "web": Command("open the web page, signed in", lambda: commands.course.web, _ASKING),
    "whoami": Command("check your keys and show your limits", lambda: commands.queries.whoami, _IN_A_COURSE),
    "check": Command(
        "read the spec as the service does, and run nothing", lambda: commands.queries.check, f"--build {_PLACING}"
    ),
    "encrypt": Command(
        "seal a registry password, typed or piped in, for a spec or profile", lambda: commands.account.encrypt, _TALKING
    ),
    "secret": Command("keep tokens and passwords for your jobs", None),
    "bench": Command(
        "load the service with many runs of the project, and time them",
        lambda: commands.bench.bench,
        f"--build --keep-going --env --submit {_PLACING}",
    ),
    "condor": Command("run HTCondor submit files", None),
    "version": Command("print the client's version", lambda: commands.about.version, "--json"),
    "buildtime": Command("print when the client was built", lambda: commands.about.buildtime, "--json"),
    "completion": Command(
        "print a script that completes rai's words in your shell", lambda: commands.completion.completion
    ),
}
_VOLUME_COMMANDS = {
    "put": Command("make a folder the volume's next version", lambda: commands.volumes.put, _TALKING),
    "get": Command("write the volume's files into a folder", lambda: commands.volumes.get, _TALKING),
    "list": Command("list your volumes, or the versions of one", lambda: commands.volumes.show, _ASKING),
    "share": Command(
        "let a user, a team or a course read the volume, or write to it", lambda: commands.volumes.share, _IN_A_COURSE
    ),
    "remove": Command("remove the volume, with all its versions", lambda: commands.volumes.remove, _ASKING),
}
_CONDOR_COMMANDS = {
    "submit": Command(
        "submit a file's jobs, follow them, and bring their results back",
        lambda: commands.condor.submit,
        f"--detach --name --env {_PLACING}",
    ),
    "wait": Command(
        "follow a cluster, and bring back the results that are not here yet", lambda: commands.condor.wait, _ASKING
    ),
    "q": Command("list your clusters, or the jobs of one", lambda: commands.condor.q, _ASKING),
    "rm": Command("cancel a cluster, or one job of it", lambda: commands.condor.rm, _TALKING),
}
_SECRET_COMMANDS = {
    "set": Command("store a secret, whose value is typed or piped in", lambda: commands.secrets.put, _TALKING),
    "list": Command("list the names of your secrets", lambda: commands.secrets.names, _ASKING),
    "remove": Command("remove a secret", lambda: commands.secrets.remove, _TALKING),
}
_STAFF_COMMANDS = {
    "roster": Command("import a class list, or list who is in the course", lambda: commands.staff.roster, _IN_A_COURSE),
    "invite": Command("make links that let people on the roster in, once", lambda: commands.staff.invite, _IN_A_COURSE),
    "assignment": Command(
        "publish the assignment that a file describes, or change it",
        lambda: commands.staff_grading.assignment,
        _IN_A_COURSE,
    ),
    "show": Command("show an assignment, and how far the class has come", lambda: commands.staff.show, _IN_A_COURSE),
    "tests": Command("show which tests the class fails most", lambda: commands.staff.tests, _IN_A_COURSE),
    "extend": Command("give a user or a team a later deadline", lambda: commands.staff.extend, _IN_A_COURSE),
    "override": Command("give a student or a team a score by hand", lambda: commands.staff.override, _IN_A_COURSE),
    "regrade": Command("grade every submission again", lambda: commands.staff_grading.regrade, _IN_A_COURSE),
    "rerun": Command("run the counted submissions again on whole machines", lambda: commands.staff.rerun, _IN_A_COURSE),
    "publish-grades": Command(
        "show the tests that wait for it, and thaw the leaderboard", lambda: commands.staff.publish_grades, _IN_A_COURSE
    ),
    "free-days": Command("show or set the term's free late days", lambda: commands.staff.free_days, _IN_A_COURSE),
    "source": Command(
        "get the files that a student has handed in", lambda: commands.staff_files.source, f"--output {_IN_A_COURSE}"
    ),
    "export": Command(
        "write the grades and each team's work, or fill in Canvas's gradebook",
        lambda: commands.staff_files.export,
        f"--output {_IN_A_COURSE}",
    ),
    "limits": Command(
        "show the limits of the course's jobs, or change some", lambda: commands.staff.limits, _IN_A_COURSE
    ),
    "log": Command("show who has changed what in the course", lambda: commands.staff.log, _IN_A_COURSE),
}
_TAKE_A_PROGRAM = {"run", "exec"}
_OLD_NAMES = {"queue": ["queued"], "version": ["buildinfo"]}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # Not argparse's 2, which a job's command could have returned.
        self.exit(REFUSED, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def parse(words: list[str]) -> argparse.Namespace:
    cut = words.index("--") if "--" in words else len(words)
    ours = [_with_value(word, following) for word, following in zip(words[:cut], [*words[1:], ""])]
    parser, _ = grammar(ours)
    if not _TAKE_A_PROGRAM.intersection(ours):
        ours += words[cut:]
    arguments = parser.parse_args(ours)  # argparse would drop each `--` among a program's words
    if "program" in arguments:
        arguments.program += words[cut + 1 :]
        if not arguments.program:
            parser.error("name a program after `--`, as in `-- python3 train.py`")
    return arguments


def grammar(words: Container[str]) -> tuple[_Parser, dict[str, _Parser]]:
    """The parser and those of its commands. Only a command among the words gets its arguments."""
    parser = _Parser(
        "rai",
        description="Run a folder in a container on a remote machine. With no command, submit the project.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"rai {__version__}")
    parser.set_defaults(load_handler=lambda: commands.run.run)
    _add_common_flags(parser)
    subparsers = parser.add_subparsers(metavar="COMMAND", title="commands")
    for name, (summary, load_handler, flags) in COMMANDS.items():
        aliases = _OLD_NAMES.get(name, [])
        command = subparsers.add_parser(name, aliases=aliases, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(load_handler=load_handler)
        if any(word in words for word in (name, *aliases)):  # building all of them would slow every start
            _add_own_arguments(name, command)
            _add_common_flags(command, flags.split())
    return parser, {name: subparsers.choices[name] for name in COMMANDS}


def _add_common_flags(parser: argparse.ArgumentParser, used: Container[str] | None = None) -> None:
    """To rai itself, or to a command, whose help lists only those that it has `used`."""

    def flag(*names: str, **options: Any) -> None:
        if used is not None:
            options["default"] = argparse.SUPPRESS  # or it would undo a flag that stands before the command
            if names[-1] not in used:
                options["help"] = argparse.SUPPRESS
        parser.add_argument(*names, **options)

    def repeatable(*names: str, **options: Any) -> None:
        prefix = "" if used is None else "later_"  # or a command's list would replace the one before it
        flag(*names, dest=prefix + names[-1].removeprefix("--"), action="append", default=[], **options)

    flag("-p", "--path", default=".", metavar="DIR", help="the project's folder (default: the current one)")
    flag("-f", "--build", dest="spec", metavar="SPEC", help="the spec (default: the project's rai_build.yml)")
    flag("-o", "--output", metavar="DIR", help="put the files, such as a job's /build, in this folder")
    flag("--detach", action="store_true", help="print the job's id and return")
    flag("--submit", metavar="ASSIGNMENT", help="hand the project in")
    flag("--course", type=str.lower, metavar="NAME", help="which of your courses, if several fit; or set RAI_COURSE")
    flag("--array", metavar="RANGE", help="run the spec once for each RAI_ARRAY_INDEX, such as 0-99")
    meaning = "run once for each value; with several of these, for each combination"
    repeatable("--sweep", type=_swept, metavar="NAME=A,B", help=meaning)
    flag("--name", metavar="TEXT", help="what the history and the page call the job")
    repeatable("-e", "--env", type=_variable, metavar="NAME=VALUE", help="set a variable; NAME alone passes on yours")
    repeatable("--after", type=_job_id, metavar="ID", help="start once that job or group has succeeded")
    repeatable("--input", type=_input, metavar="ID:PATH", help="likewise, and see its /build at PATH")
    flag("--resume", type=_job_id, metavar="ID", help="start with that job's /build, once it has ended")
    flag("--clean", action="store_true", help="start with an empty /build, in spite of commands.incremental")
    flag("--image", metavar="NAME", help="the image, in place of the spec's")
    flag("--gpus", type=_between(0, 1000, int), metavar="N", help="how many GPUs, in place of the spec's count")
    flag("--keep-going", action="store_true", help="run the remaining commands after one fails")
    flag("--arch", metavar="NAME", help="the CPU architecture, in place of the spec's")
    flag("-q", "--queue", metavar="NAME", help="run on the executors that carry this label")
    flag("--json", action="store_true", help="print JSON on stdout, and nothing else there")
    flag("-c", "--color", type=_switch, default=True, metavar="false", help="no colour and no progress bars")
    flag("-v", "--verbose", action="store_true", help="say more, with the time on each line")
    flag("-d", "--debug", action="store_true", help="show each request")
    # The original's, for the scripts that pass them. --output always replaces files, and the service keeps the rate.
    flag("--force", type=_switch, help=argparse.SUPPRESS)
    flag("--ratelimit", type=_switch, help=argparse.SUPPRESS)
    flag("-s", "--secret", help=argparse.SUPPRESS)


def _add_own_arguments(name: str, parser: argparse.ArgumentParser) -> None:
    if name in ("attach", "logs", "status", "cancel", "download", "exec", "forward"):
        or_a_group = ", or a group's number" * (name in ("attach", "status", "cancel"))
        meaning = f"a job's id or its start{or_a_group} (default: last)"
        parser.add_argument("id", nargs="?", default="last", type=_job_id, metavar="ID", help=meaning)
    if name in _TAKE_A_PROGRAM:
        parser.add_argument("program", nargs="*", metavar="-- PROGRAM", help="with its arguments; no shell reads them")
    if name in ("results", "retry"):
        meaning = "a group's number (default: last)"
        parser.add_argument("group", nargs="?", default="last", type=_job_id, metavar="GROUP", help=meaning)
    if name == "results":
        parser.add_argument("--sort", default="index", metavar="COLUMN", help="sort by this column, lowest first")
        parser.add_argument("-r", "--reverse", action="store_true", help="highest first")
        parser.add_argument("--csv", action="store_true", help="print CSV, for a spreadsheet")
    if name == "retry":
        parser.add_argument("--cancelled", action="store_true", help="also those that were cancelled")
    if name == "shell":
        meaning = "in that job's image, with its /src and /build (default: last)"
        parser.add_argument("--from", dest="base", nargs="?", const="last", type=_job_id, metavar="ID", help=meaning)
    if name == "cp":
        parser.add_argument("origin", metavar="FROM", help="ID:PATH in a job, or a path here")
        parser.add_argument("destination", metavar="TO", help="the other of the two")
    if name == "forward":
        parser.add_argument("ports", type=_ports, metavar="[LOCAL:]PORT", help="a LOCAL of 0 takes any free port")
    if name in ("submitted", "ranking"):
        parser.add_argument("assignment", nargs="?", metavar="ASSIGNMENT")
    if name == "grade":
        parser.add_argument("assignment", metavar="ASSIGNMENT")
        parser.add_argument("--job", metavar="ID", help="another submission than the one that counts, or `last`")
    if name == "login":
        parser.add_argument("--sso", action="store_true", help="type no keys: approve this device in a browser")
    if name == "web":
        parser.add_argument("--link", action="store_true", help="only print the link")
    if name == "encrypt":
        parser.add_argument("text", nargs="?", help="the password, if your shell's history may hold it")
    if name == "logs":
        parser.add_argument("--follow", action="store_true", help="go on until the job ends")
    if name == "download":
        parser.add_argument("--link", action="store_true", help="only print the link")
    if name == "completion":
        parser.add_argument("shell", nargs="?", choices=("bash", "zsh", "fish"), default="bash")
        parser.set_defaults(whole_grammar=lambda: grammar(COMMANDS))
    if name == "history":
        parser.add_argument("-n", "--count", type=int, default=20, help="how many (default: 20)")
    if name == "volume":
        _add_subcommands(parser, _VOLUME_COMMANDS, _add_volume_arguments)
    if name == "bench":
        _add_load_flags(parser)
    if name == "condor":
        _add_subcommands(parser, _CONDOR_COMMANDS, _add_condor_arguments)
    if name == "staff":
        from rai_client.cli.staff_grammar import add_arguments

        _add_subcommands(parser, _STAFF_COMMANDS, add_arguments)
    if name == "secret":
        _add_subcommands(parser, _SECRET_COMMANDS, _add_secret_arguments)


def _add_subcommands(
    parser: argparse.ArgumentParser,
    subcommands: dict[str, Command],
    add_arguments: Callable[[str, argparse.ArgumentParser], None],
) -> None:
    subparsers = parser.add_subparsers(metavar="COMMAND", title="commands", required=True)
    for name, (summary, load_handler, flags) in subcommands.items():
        command = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(load_handler=load_handler)
        add_arguments(name, command)
        _add_common_flags(command, flags.split())


def _add_condor_arguments(name: str, parser: argparse.ArgumentParser) -> None:
    if name == "submit":
        parser.add_argument("words", nargs="+", metavar="FILE", help="the submit file, and any NAME=VALUE macros")
        parser.add_argument(
            "--dry-run",
            dest="load_handler",
            action="store_const",
            const=lambda: commands.condor.dry_run,
            help="print the jobs as JSON, and submit nothing",
        )
    elif name == "rm":
        parser.add_argument("targets", nargs="+", type=_cluster_or_job, metavar="CLUSTER[.PROCESS]")
    else:
        parser.add_argument("cluster", nargs="?" if name == "q" else None, type=_cluster, metavar="CLUSTER")


def _add_secret_arguments(name: str, parser: argparse.ArgumentParser) -> None:
    if name != "list":
        parser.add_argument("secret_name", type=_secret_name, metavar="NAME", help="of the variable that holds it")
    if name == "set":  # only to say where a value goes
        parser.add_argument("value", nargs="*", help=argparse.SUPPRESS)


def _add_load_flags(parser: argparse.ArgumentParser) -> None:
    from rai_client.bench import MAX_CONCURRENCY

    def count(name: str, default: int, most: int, meaning: str) -> None:
        spellings, text = (f"--{name}_count", f"--{name}-count"), f"{meaning} (default: {default})"
        parser.add_argument(*spellings, type=_between(1, most, int), default=default, metavar="N", help=text)

    count("iteration", 1000, 100_000, "jobs in all")
    count("concurrency", 100, MAX_CONCURRENCY, "jobs at a time, unless --rate is given")
    meaning = "submit N jobs a second, however many are under way"
    parser.add_argument("--rate", type=_between(0.001, 1000, float), metavar="N", help=meaning)
    parser.add_argument("--profiles", metavar="DIR", help="with --submit: play a deadline night as these students")
    meaning = "within which they all hand in (default: 60)"
    parser.add_argument("--seconds", type=_between(0, 3600, float), default=60, metavar="N", help=meaning)


def _add_volume_arguments(name: str, parser: argparse.ArgumentParser) -> None:
    parser.add_argument("volume", nargs="?" if name == "list" else None, metavar="NAME", help="or OWNER/NAME")
    if name in ("put", "get"):
        parser.add_argument("folder", metavar="DIR")
    if name == "get":
        parser.add_argument("--version", type=_between(1, 10**9, int), metavar="N", help="an earlier one")
    if name == "share":
        grantee, right = parser.add_mutually_exclusive_group(), parser.add_mutually_exclusive_group()
        grantee.add_argument("named_user", nargs="?", metavar="USER", help="short for --user")
        grantee.add_argument("--user", metavar="NAME", help="as their `rai whoami` shows it")
        grantee.add_argument("--team", metavar="NAME", help="whoever is in it at the time")
        right.add_argument("--write", action="store_true", help="they may also change it")
        right.add_argument("--revoke", action="store_true", help="take their share back")


def _with_value(word: str, following: str) -> str:
    return f"{word}=true" if word in _SWITCHES and following.lower() not in _SWITCH_VALUES else word


def _switch(text: str) -> bool:
    if text.lower() not in _SWITCH_VALUES:
        raise argparse.ArgumentTypeError("write =false or =true after it")
    return _SWITCH_VALUES[text.lower()]


def _between(least: float, most: int, kind: type[float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        with contextlib.suppress(ValueError):
            if least <= (value := kind(text)) <= most:
                return value
        raise argparse.ArgumentTypeError(f"write a {'whole ' * (kind is int)}number from {least} to {most}")

    return number


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise argparse.ArgumentTypeError(f"{name[:80]!r} is no variable's name; write it like SEED=7")
    if not equals and name not in os.environ:
        raise argparse.ArgumentTypeError(f"{name} is not set here; write {name}=VALUE")
    return name, value if equals else os.environ[name]


def _swept(text: str) -> tuple[str, list[str]]:
    name, _, values = text.partition("=")
    if "" in values.split(","):
        lack = "an empty value" if values else "no values"
        raise argparse.ArgumentTypeError(f"{text[:80]!r} has {lack}; write it like LR=0.1,0.01")
    return name, values.split(",")


def _secret_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII):
        raise argparse.ArgumentTypeError("write only a variable's name, like HF_TOKEN; its value is typed or piped in")
    return text


def _ports(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(?:([0-9]{1,5}):)?([1-9][0-9]{0,4})", text)
    if not found or max(ports := (int(found[1] or found[2]), int(found[2]))) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port; write it like 8888, or 9000:8888")
    return ports


def _job_id(text: str) -> str:
    if member := re.fullmatch(r"([0-9]+)\.[0-9]+", text):
        raise argparse.ArgumentTypeError(f"{text} is a place in a group; `rai results {member[1]}` shows its job's id")
    if not re.fullmatch(r"[A-Za-z0-9]+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a job's id; `rai history` lists yours")
    return text.lower()


def _input(text: str) -> tuple[str, str]:
    name, _, path = text.partition(":")
    if not path.startswith("/"):
        raise argparse.ArgumentTypeError(f"{text[:200]!r} is not an id and a whole path; write it like last:/model")
    return _job_id(name), path


def _cluster(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a cluster's number; `rai condor q` lists yours")
    return int(text)


def _cluster_or_job(text: str) -> tuple[int, int | None]:
    job = re.fullmatch(r"(.*)\.([0-9]{1,6})", text)
    return (_cluster(job[1]), int(job[2])) if job else (_cluster(text), None)

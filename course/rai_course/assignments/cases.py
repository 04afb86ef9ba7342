"""The keys `tests` and `contest` of an assignment's file, and the files that they name."""

import math
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import yaml

from rai_course.assignments.nodes import Nodes
from rai_course.grading.suites import place_of
from rai_shared.models.assignments import Assignment, Contest, ScoredCase
from rai_shared.models.reports import Visibility
from rai_shared.units import HOUR, duration_text, parse_duration

CASE_KEYS = "tests", "contest"
MAX_TESTS, MAX_RUNS, MAX_POINTS = 200, 25, 10**6
_TIMES = 0.1, HOUR
_LONGEST_NAME = 100
_MOST_FILES = 20  # of one test; a folder counts as one
_TEST_KEYS = tuple(ScoredCase.model_fields)


class NamedPath(NamedTuple):
    """A file or a folder that the tests need. All of them are uploaded as one tree."""

    path: str  # from the assignment's file
    place: str  # in that tree
    is_optional: bool = False  # a word of a `check`, which may as well be no path


def tests_in(reader: Nodes, nodes: Mapping[str, yaml.Node]) -> tuple[ScoredCase, ...]:
    if not (listed := nodes.get("tests")):
        return ()
    for other in "grade", "score":
        if other in nodes:
            raise reader.error(nodes[other], f"`tests:` give the score, so `{other}:` cannot; remove one of the two")
    if len(items := reader.items(listed)) > MAX_TESTS:
        raise reader.error(items[MAX_TESTS], f"an assignment has at most {MAX_TESTS} tests; join some")
    tests: dict[str, ScoredCase] = {}
    for number, node in enumerate(items, 1):
        test = _test(reader, node, number)
        if tests.setdefault(test.name, test) is not test:
            raise reader.error(node, f"there is another test named {test.name!r}; rename one")
    answers = [test.expect for test in tests.values() if test.expect]
    for node, test in zip(items, tests.values(), strict=True):
        for answer in answers:
            if any(answer.startswith(f"{folder}/") for folder in test.files):
                raise reader.error(node, f"`files:` would give the program the answer {answer}; move that elsewhere")
    return tuple(tests.values())


def contest_in(reader: Nodes, nodes: Mapping[str, yaml.Node], tests: Sequence[ScoredCase]) -> Contest | None:
    if not (node := nodes.get("contest")):
        return None
    if not tests:
        raise reader.error(node, "a contest times one of the tests; add `tests:`")
    given = reader.keys(node, ("test", "runs"), needed="test")
    contest = Contest(test=reader.word(given["test"]))
    if contest.test not in (names := [test.name for test in tests]):
        raise reader.error(given["test"], f"no test is named {contest.test[:100]!r}; write one of: {', '.join(names)}")
    if not (runs := given.get("runs")):
        return contest
    if not re.fullmatch("[0-9]{1,3}", count := reader.word(runs)) or not 1 <= int(count) <= MAX_RUNS:
        raise reader.error(runs, f"`runs:` takes a whole number from 1 to {MAX_RUNS}")
    return contest.but(runs=int(count))


def paths_of(tests: Sequence[ScoredCase]) -> list[NamedPath]:
    needed = {path for test in tests for path in (test.stdin, test.expect, *test.files) if path}
    mentioned = {path for test in tests for path in _possible_paths_in(test.check or "")}
    return [NamedPath(path, place_of(path), path not in needed) for path in sorted(needed | mentioned)]


def doubts_about(assignment: Assignment) -> Iterator[str]:
    if unjudged := [test.name for test in assignment.tests if not (test.expect or test.check)]:
        names = ", ".join(unjudged[:5]) + " and others" * (len(unjudged) > 5)
        yield f"with no `expect` and no `check`, any program that exits with 0 passes {names}."
    if assignment.tests and not assignment.spec:
        yield "with no `spec`, each student's own spec builds their work, and the tests run in the default image."


def cases_document(assignment: Assignment) -> dict[str, Any]:
    """As a file would have them."""
    tests = [test.model_dump(mode="json", exclude_defaults=True) for test in assignment.tests]
    return {"tests": tests or None, "contest": assignment.contest and assignment.contest.model_dump()}


def _test(reader: Nodes, node: yaml.Node, number: int) -> ScoredCase:
    if not isinstance(node, yaml.MappingNode):
        raise reader.error(node, "write each test like `- {name: small, run: ./sum, stdin: 1.in, expect: 1.out}`")
    given, fields = reader.keys(node, _TEST_KEYS, needed="run"), dict[str, Any](name=f"test {number}")
    for key, value in given.items():
        with reader.at(value):
            fields[key] = _value(reader, key, value)
    if "tolerance" in given and ("expect" not in given or "check" in given):
        raise reader.error(given["tolerance"], "a tolerance is for comparing with `expect:`, without a `check:`")
    return ScoredCase(**fields)


def _value(reader: Nodes, key: str, node: yaml.Node) -> object:
    match key:
        case "name":
            return _name(reader.word(node))
        case "args":
            return _arguments(reader, node)
        case "stdin" | "expect":
            return _path(reader.word(node))
        case "files":
            return _files([_path(reader.word(each)) for each in reader.items(node)])
        case "output":
            return _path_in_build(reader.word(node))
        case "tolerance":
            return _number(reader.word(node), most=1, example="1e-4")
        case "points":
            return _number(reader.word(node), most=MAX_POINTS, example="2.5")
        case "time":
            return _time(reader.word(node))
        case "visibility":
            return reader.choice(node, *Visibility)
    return reader.word(node)


def _name(text: str) -> str:
    if not (0 < len(text) <= _LONGEST_NAME and text.isprintable()):
        raise ValueError(f"a test's name is one line of up to {_LONGEST_NAME} characters")
    return text


def _arguments(reader: Nodes, node: yaml.Node) -> list[str]:
    if isinstance(node, yaml.SequenceNode):
        for each in node.value:
            reader.word(each)
        return [each.value for each in node.value]  # with their spaces
    try:
        return shlex.split(reader.word(node))
    except ValueError:
        raise ValueError("a quote is not closed; or list the arguments, as in [-n, 10]") from None


def _path(text: str) -> str:
    path = posixpath.normpath(text.replace("\\", "/"))
    if re.match("/|[A-Za-z]:/", path) or posixpath.basename(path) in (".", "..") or not path.isprintable():
        raise ValueError(f"{text[:200]!r} cannot be used; give a path from the assignment's file, such as tests/1.in")
    return path


def _files(paths: list[str]) -> list[str]:
    if len(paths) > _MOST_FILES:
        raise ValueError(f"a test names at most {_MOST_FILES} files; put them in a folder, and name that")
    if len(set(map(posixpath.basename, paths))) < len(paths):
        raise ValueError("two of these would have the same name in /build; rename one")
    return paths


def _path_in_build(text: str) -> str:
    path = posixpath.normpath(text).removeprefix("/build/")
    if path.startswith(("/", "../")) or path in (".", ".."):
        raise ValueError(f"{text[:200]!r} is not in /build; name the file that the program writes there")
    return path


def _number(text: str, most: float, example: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number <= most:
        raise ValueError(f"{text[:80]!r} is not a number from 0 to {most:,}; write it like {example}")
    return number


def _time(text: str) -> float:
    if not _TIMES[0] <= (seconds := parse_duration(text)) <= _TIMES[1]:
        raise ValueError(f"a test's time is from {' to '.join(map(duration_text, _TIMES))}")
    return seconds


def _possible_paths_in(command: str) -> Iterator[str]:
    """A checker starts in /staff, which has nothing above it."""
    for word in re.findall(r"[\w./+@-]{1,200}", command)[:100]:
        path = posixpath.normpath(word).removeprefix("/staff/")
        if not path.startswith(("/", "-")) and path.split("/")[0] not in (".", ".."):
            yield path

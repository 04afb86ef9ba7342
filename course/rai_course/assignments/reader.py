"""Reads the file that describes an assignment. Unlike in a spec, an unknown key is an error: grades depend on it."""

import contextlib
import dataclasses
import difflib
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import regex
import yaml

from rai_course.assignments.deadlines import parse_moment
from rai_shared.models.course import NAME_PATTERN, Assignment, Extension, Grading, Scoring, entrant_named
from rai_shared.models.courses import Participant
from rai_shared.models.images import image_named
from rai_shared.spec import Spec, SpecError
from rai_shared.spec.document import parse
from rai_shared.spec.keys import switch
from rai_shared.spec.reader import spec_in

_KEYS = "name", "deadline", "extensions", "require", "counts", "teams", "spec", "grade", "score"
_GRADE_KEYS = "files", "run", "image"


class Needs(NamedTuple):
    """The paths that the file names, as it writes them. Whoever has the file sends those along."""

    name: str  # of the assignment
    files: list[str]
    folders: list[str]


class Described(NamedTuple):
    assignment: Assignment
    grader_folder: str | None
    warnings: Sequence[str]


def needs_of(name: str, content: bytes) -> Needs:
    return _Reader(name, content, {}, ()).needs()


def read_assignment(name: str, content: bytes, files: Mapping[str, bytes], people: Sequence[Participant]) -> Described:
    return _Reader(name, content, files, people).read()


def entrant_for(kind: str | None, name: str, people: Sequence[Participant]) -> str:
    """`kind` is user, team, or None for either."""
    wanted = name.casefold()
    found = {entrant_named(user.name, None) for user in people if kind != "team" and user.name.casefold() == wanted}
    found |= {
        entrant_named("", user.team)
        for user in people
        if kind != "user" and user.team and user.team.casefold() == wanted
    }
    if not found:
        raise ValueError(f"there is no {kind or 'user or team'} {name} in this course; see its roster")
    if len(found) > 1:
        raise ValueError(f"{name} could be {' or '.join(sorted(found))}; list it under `users:` or `teams:`")
    return found.pop()


class _Reader:
    def __init__(self, name: str, content: bytes, files: Mapping[str, bytes], people: Sequence[Participant]) -> None:
        self._document, self._files, self._people = parse(name, content), files, people
        self._warnings: list[str] = []
        if not (root := self._document.root):
            raise SpecError(name, None, "it is empty; start with `name: lab1`")
        self._nodes = self._keys(root, _KEYS, needed="name")

    def needs(self) -> Needs:
        spec, folder = self._nodes.get("spec"), self._grader_folder()
        files = [self._word(spec)] if isinstance(spec, yaml.ScalarNode) else []
        return Needs(self._name(self._nodes["name"]), files, [folder] if folder else [])

    def read(self) -> Described:
        nodes = self._nodes
        fields: dict[str, Any] = {"name": self._name(nodes["name"])}
        if node := nodes.get("deadline"):
            with self._at(node):
                fields["deadline"], fields["zone"] = parse_moment(self._word(node))
        if node := nodes.get("extensions"):
            if "deadline" not in fields:
                raise self._document.error(node, "there is no deadline to extend; add `deadline:`")
            fields["extensions"] = tuple(self._extensions(node, fields["zone"]))
        if node := nodes.get("require"):
            fields["require"] = tuple(map(self._required_path, _items(node)))
        if node := nodes.get("counts"):
            fields["counts"] = self._choice(node, "best", "last")
        if node := nodes.get("teams"):
            with self._at(node):
                fields["teams"] = switch(self._word(node))
        if node := nodes.get("spec"):
            fields["spec"] = yaml.safe_dump(self._spec(node).as_document(), sort_keys=False)
        if node := nodes.get("grade"):
            fields["grade"] = self._grading(node)
        if node := nodes.get("score"):
            fields["score"] = self._scoring(node)
        return Described(Assignment(**fields), self._grader_folder(), self._warnings)

    def _name(self, node: yaml.Node) -> str:
        if not re.fullmatch(NAME_PATTERN, name := self._word(node).lower()):
            raise self._document.error(node, f"{name!r} cannot be a name; use up to 64 letters, digits and . _ -")
        return name

    def _extensions(self, node: yaml.Node, zone: str, kind: str | None = None) -> Iterator[Extension]:
        for key, value in self._pairs(node):
            name = self._word(key)
            if not kind and name.lower() in ("users", "teams") and isinstance(value, yaml.MappingNode):
                yield from self._extensions(value, zone, name.lower()[:-1])
                continue
            with self._at(key):
                deadline, _ = parse_moment(self._word(value), zone)
                entrant = entrant_for(kind, name, self._people)
            yield Extension(entrant=entrant, deadline=deadline)

    def _required_path(self, node: yaml.Node) -> str:
        path = posixpath.normpath(self._word(node).replace("\\", "/")).removeprefix("/src/")
        if path.startswith(("/", "../")) or path in (".", ".."):
            raise self._document.error(node, f"{path!r} is not in a project; give a path from its top")
        if ", " in path:
            raise self._document.error(node, "put a list in brackets, as in [report.pdf, README]")
        return path

    def _spec(self, node: yaml.Node) -> Spec:
        if isinstance(node, yaml.ScalarNode):
            if (path := self._word(node)) not in self._files:
                raise self._document.error(node, f"{path!r} was not sent along; send it, or write the spec here")
            spec = spec_in(parse(posixpath.basename(path), self._files[path]))
        else:
            spec = spec_in(dataclasses.replace(self._document, root=node))
        if spec.volumes or spec.secrets:
            cause = "a submission gets no volumes and no secrets"
            raise self._document.error(node, f"{cause}; put what it needs in the image or a data set")
        self._warnings += spec.warnings
        return spec

    def _grader_folder(self) -> str | None:
        grade = self._nodes.get("grade")
        files = grade and self._keys(grade, _GRADE_KEYS, needed="run").get("files")
        return self._word(files) if files else None

    def _grading(self, node: yaml.Node) -> Grading:
        nodes = self._keys(node, _GRADE_KEYS, needed="run")
        # Read as a spec's commands are, so that `echo Score: 1` is one here too.
        run = yaml.SequenceNode("", _items(nodes["run"]), nodes["run"].start_mark)
        commands = _mapping("commands", _mapping("build", run))
        grading = Grading(
            run=tuple(step.text for step in spec_in(dataclasses.replace(self._document, root=commands)).build)
        )
        if image := nodes.get("image"):
            with self._at(image):
                return grading.but(image=image_named(self._word(image)))
        return grading

    def _scoring(self, node: yaml.Node) -> Scoring:
        nodes = self._keys(node, ("pattern", "require", "best"), needed="pattern")
        if "best" not in nodes:
            raise self._document.error(node, "say which score wins: add `best: lowest` or `best: highest`")
        patterns = {key: self._pattern(nodes[key]) for key in ("pattern", "require") if key in nodes}
        if patterns["pattern"].groups != 1:
            cause = "put the number, and nothing else, in parentheses; for other groups write (?:...)"
            raise self._document.error(nodes["pattern"], cause)
        best = self._choice(nodes["best"], "lowest", "highest")
        return Scoring.model_validate({"best": best} | {key: each.pattern for key, each in patterns.items()})

    def _pattern(self, node: yaml.Node) -> regex.Pattern[str]:
        self._word(node)
        try:
            return regex.compile(node.value.rstrip("\n"))
        except (regex.error, RecursionError) as error:
            raise self._document.error(node, f"this is not a regular expression: {error}") from None

    def _keys(self, node: yaml.Node, known: Sequence[str], needed: str) -> dict[str, yaml.Node]:
        nodes: dict[str, yaml.Node] = {}
        for key, value in self._pairs(node):
            if (name := self._word(key).lower()) not in known:
                [nearest] = difflib.get_close_matches(name[:80], known, n=1, cutoff=0)
                raise self._document.error(key, f"there is no key {name[:80]!r} here; the nearest is {nearest!r}")
            if name in nodes:
                raise self._document.error(key, f"`{name}:` is there twice; remove one")
            if value.value not in ("", "~", "null", []):
                nodes[name] = value
        if needed not in nodes:
            raise self._document.error(node, f"`{needed}:` is missing; add it")
        return nodes

    def _pairs(self, node: yaml.Node) -> list[tuple[yaml.Node, yaml.Node]]:
        if isinstance(node, yaml.SequenceNode):
            raise self._document.error(node, "this is a list; write one set of `key: value` lines, without - or [ ]")
        if not isinstance(node, yaml.MappingNode):
            raise self._document.error(node, "write this as lines of `key: value`, with a space after each colon")
        return list(node.value)

    def _choice(self, node: yaml.Node, one: str, other: str) -> str:
        if (word := self._word(node).lower()) not in (one, other):
            raise self._document.error(node, f"{word!r} is not a choice here; write {one} or {other}")
        return word

    def _word(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode) or re.search("[\0\ud800-\udfff]", node.value):
            raise self._document.error(node, "this takes a single value; if it is one, put it in 'single quotes'")
        return str(node.value).strip()

    @contextlib.contextmanager
    def _at(self, node: yaml.Node) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self._document.error(node, str(error)) from None


def _items(node: yaml.Node) -> list[yaml.Node]:
    return list(node.value) if isinstance(node, yaml.SequenceNode) else [node]


def _mapping(key: str, value: yaml.Node) -> yaml.Node:
    return yaml.MappingNode("", [(yaml.ScalarNode("", key, value.start_mark), value)], value.start_mark)

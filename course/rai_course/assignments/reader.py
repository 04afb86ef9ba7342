"""Reads the file that describes an assignment. Unlike in a spec, an unknown key is an error: grades depend on it."""

import dataclasses
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import regex
import yaml

from rai_course.assignments.autograder import doubts_about_image, gradescope_in, with_commands
from rai_course.assignments.cases import CASE_KEYS, NamedPath, contest_in, doubts_about, paths_of, tests_in
from rai_course.assignments.deadlines import parse_moment
from rai_course.assignments.nodes import Nodes
from rai_course.assignments.rules import RULE_KEYS, with_rules
from rai_shared.models.assignments import NAME_PATTERN, Assignment, Extension, Grading, Scoring, entrant_named
from rai_shared.models.courses import Participant
from rai_shared.models.images import image_named
from rai_shared.spec import Spec, SpecError
from rai_shared.spec.document import parse
from rai_shared.spec.keys import switch
from rai_shared.spec.reader import spec_in

_KEYS = "name", "deadline", "extensions", "require", "counts", "teams", "spec", "grade", "score", *RULE_KEYS, *CASE_KEYS
_GRADE_KEYS = "files", "run", "image", "gradescope", "points"


class Needs(NamedTuple):
    """The paths that the file names, as it writes them. Whoever has the file sends those along."""

    name: str  # of the assignment
    files: list[str]
    folders: list[str]  # each may also be a zip
    test_files: list[NamedPath]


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


class _Reader(Nodes):
    def __init__(self, name: str, content: bytes, files: Mapping[str, bytes], people: Sequence[Participant]) -> None:
        super().__init__(parse(name, content))
        self._files, self._people = files, people
        self._warnings: list[str] = []
        if not (root := self.document.root):
            raise SpecError(name, None, "it is empty; start with `name: lab1`")
        self._nodes = self.keys(root, _KEYS, needed="name")
        self._grade = self.keys(self._nodes["grade"], _GRADE_KEYS) if "grade" in self._nodes else {}

    def needs(self) -> Needs:
        spec, folder = self._nodes.get("spec"), self._grader_folder()
        files = [self.word(spec)] if isinstance(spec, yaml.ScalarNode) else []
        return Needs(
            self._name(self._nodes["name"]), files, [folder] if folder else [], paths_of(tests_in(self, self._nodes))
        )

    def read(self) -> Described:
        nodes = self._nodes
        fields: dict[str, Any] = {"name": self._name(nodes["name"])}
        if node := nodes.get("deadline"):
            with self.at(node):
                fields["deadline"], fields["zone"] = parse_moment(self.word(node))
        if node := nodes.get("extensions"):
            if "deadline" not in fields:
                raise self.error(node, "there is no deadline to extend; add `deadline:`")
            fields["extensions"] = tuple(self._extensions(node, fields["zone"]))
        if node := nodes.get("require"):
            fields["require"] = tuple(map(self._required_path, self.items(node)))
        if node := nodes.get("counts"):
            fields["counts"] = self.choice(node, "best", "last")
        if node := nodes.get("teams"):
            with self.at(node):
                fields["teams"] = switch(self.word(node))
        if spec := self._staffs_spec():
            fields["spec"] = yaml.safe_dump(spec.as_document(), sort_keys=False)
        if node := nodes.get("grade"):
            fields["grade"] = self._grading(node)
        if node := nodes.get("score"):
            fields["score"] = self._scoring(node)
        fields["tests"] = tests_in(self, nodes)
        fields["contest"] = contest_in(self, nodes, fields["tests"])
        assignment = with_rules(Assignment(**fields), self, nodes)
        return Described(assignment, self._grader_folder(), [*self._warnings, *doubts_about(assignment)])

    def _name(self, node: yaml.Node) -> str:
        if not re.fullmatch(NAME_PATTERN, name := self.word(node).lower()):
            raise self.error(node, f"{name!r} cannot be a name; use up to 64 letters, digits and . _ -")
        return name

    def _extensions(self, node: yaml.Node, zone: str, kind: str | None = None) -> Iterator[Extension]:
        for key, value in self.pairs(node):
            name = self.word(key)
            if not kind and name.lower() in ("users", "teams") and isinstance(value, yaml.MappingNode):
                yield from self._extensions(value, zone, name.lower()[:-1])
                continue
            with self.at(key):
                deadline, _ = parse_moment(self.word(value), zone)
                entrant = entrant_for(kind, name, self._people)
            yield Extension(entrant=entrant, deadline=deadline)

    def _required_path(self, node: yaml.Node) -> str:
        path = posixpath.normpath(self.word(node).replace("\\", "/")).removeprefix("/src/")
        if path.startswith(("/", "../")) or path in (".", ".."):
            raise self.error(node, f"{path!r} is not in a project; give a path from its top")
        if ", " in path:
            raise self.error(node, "put a list in brackets, as in [report.pdf, README]")
        return path

    def _staffs_spec(self) -> Spec | None:
        node = self._nodes.get("spec")
        if "gradescope" not in self._grade:
            return self._spec(node) if node else None
        spec = self._spec(node, needs_commands=False) if node else Spec()
        self._warnings += doubts_about_image(spec, self._grade)
        return with_commands(spec)

    def _spec(self, node: yaml.Node, *, needs_commands: bool = True) -> Spec:
        if isinstance(node, yaml.ScalarNode):
            if (path := self.word(node)) not in self._files:
                raise self.error(node, f"{path!r} was not sent along; send it, or write the spec here")
            document = parse(posixpath.basename(path), self._files[path])
        else:
            document = dataclasses.replace(self.document, root=node)
        spec = spec_in(document, needs_commands=needs_commands)
        if spec.volumes or spec.secrets:
            cause = "a submission gets no volumes and no secrets"
            raise self.error(node, f"{cause}; put what it needs in the image or a data set")
        self._warnings += spec.warnings
        return spec

    def _grader_folder(self) -> str | None:
        files = self._grade.get("gradescope") or self._grade.get("files")
        return self.word(files) if files else None

    def _grading(self, node: yaml.Node) -> Grading:
        gradescope = gradescope_in(self, self._grade, self._nodes.get("score"))
        run = () if gradescope else self._commands(self.keys(node, _GRADE_KEYS, needed="run")["run"])
        grading = Grading(run=run, gradescope=gradescope)
        if image := self._grade.get("image"):
            with self.at(image):
                return grading.but(image=image_named(self.word(image)))
        return grading

    def _commands(self, node: yaml.Node) -> tuple[str, ...]:
        """Read as a spec's are, so that `echo Score: 1` is one here too."""
        commands = _mapping("commands", _mapping("build", yaml.SequenceNode("", self.items(node), node.start_mark)))
        return tuple(step.text for step in spec_in(dataclasses.replace(self.document, root=commands)).build)

    def _scoring(self, node: yaml.Node) -> Scoring:
        nodes = self.keys(node, ("pattern", "require", "best"), needed="pattern")
        if "best" not in nodes:
            raise self.error(node, "say which score wins: add `best: lowest` or `best: highest`")
        patterns = {key: self._pattern(nodes[key]) for key in ("pattern", "require") if key in nodes}
        if patterns["pattern"].groups != 1:
            cause = "put the number, and nothing else, in parentheses; for other groups write (?:...)"
            raise self.error(nodes["pattern"], cause)
        best = self.choice(nodes["best"], "lowest", "highest")
        return Scoring.model_validate({"best": best} | {key: each.pattern for key, each in patterns.items()})

    def _pattern(self, node: yaml.Node) -> regex.Pattern[str]:
        self.word(node)
        try:
            return regex.compile(node.value.rstrip("\n"))
        except (regex.error, RecursionError) as error:
            raise self.error(node, f"this is not a regular expression: {error}") from None


def _mapping(key: str, value: yaml.Node) -> yaml.Node:
    return yaml.MappingNode("", [(yaml.ScalarNode("", key, value.start_mark), value)], value.start_mark)

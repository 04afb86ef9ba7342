"""Walks a spec's tree and fills in a Spec. A key that we do not know is a warning, never a refusal."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

import yaml

from rai_shared.models.jobs import VARIABLE_NAME, Step
from rai_shared.spec.document import MAX_NESTING, Document, SpecError, line_of, parse
from rai_shared.spec.keys import ALIASES, KEYS, Spec
from rai_shared.spec.volumes import volumes_in

MAX_STEPS = 2000
_MAX_WARNINGS = 20
_QUOTES_CLOSED = re.compile(r"""(?:[^'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*+")*+""")  # as a shell reads them
_SECTIONS = {path.rsplit(".", cut)[0] for path in KEYS for cut in range(1, path.count(".") + 1)}


def read_spec(name: str, content: bytes, *, needs_commands: bool = True) -> Spec:
    return _Reader(parse(name, content)).read(needs_commands=needs_commands)


def spec_in(document: Document, *, needs_commands: bool = True) -> Spec:
    return _Reader(document).read(needs_commands=needs_commands)


class _Reader:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._fields: dict[str, Any] = {}
        self._lines: dict[str, int] = {}
        self._warnings: list[str] = []
        self._empty_build_image: yaml.Node | None = None

    def read(self, *, needs_commands: bool) -> Spec:
        if self._document.root:
            self._section("", self._document.root)
        fields = self._fields
        if fields.get("builds_image") and fields.get("setup"):
            cause = "`setup` and `build_image` each make the job's image; move these commands into the Dockerfile"
            raise SpecError(self._document.name, self._lines["setup"], cause)
        if fields.get("builds_image"):
            fields.setdefault("dockerfile", "Dockerfile")
        elif needs_commands and not (fields.get("build") or fields.get("launch")):
            cause = "there is nothing to run; list your commands under `build:`, inside `commands:`."
            raise SpecError(self._document.name, None, "\n  ".join([cause, *self._warnings[:3]]))
        if "gpus" not in fields and (named := fields.keys() & {"gpu_generation", "gpu_memory"}):
            self._warn(self._lines[min(named)], "the job gets no GPU until you add `count: 1` under `gpu:`")
        return Spec(**fields, warnings=tuple(self._warnings))

    def _section(self, section: str, node: yaml.Node, merges: int = 0) -> None:
        if merges > MAX_NESTING:
            raise self._document.error(node, f"`<<` is nested more than {MAX_NESTING} deep")
        for key, value in self._pairs(section, node):
            name = key.value.strip().lower().replace("-", "_")
            path = f"{section}.{name}".lstrip(".")
            path = ALIASES.get(path, path)
            if name == "<<":
                for merged in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
                    self._section(section, merged, merges + 1)
            elif path == "commands.build_image" and _is_empty(value):
                self._empty_build_image = key
            elif path == "commands.build_image.push" and isinstance(value, yaml.ScalarNode):
                self._value(f"{path}.push", key, value)  # `push: true`
            elif path in _SECTIONS:
                self._fields["builds_image"] = self._fields.get("builds_image") or path == "commands.build_image"
                self._section(path, value)
            elif path in KEYS:
                self._value(path, key, value)
            elif self._empty_build_image and section == "commands" and f"commands.build_image.{name}" in KEYS:
                raise self._document.error(key, f"indent `{name}:` further than `build_image:`, to which it belongs")
            elif len(self._warnings) < _MAX_WARNINGS:
                self._warn(line_of(key), f"unknown key {path[:80]!r} is ignored; the nearest is {_nearest(path)!r}")

    def _pairs(self, section: str, node: yaml.Node) -> Iterator[tuple[yaml.Node, yaml.Node]]:
        if isinstance(node, yaml.MappingNode):
            # What `<<` merges in comes first, so that the section's own keys win.
            for key, value in sorted(node.value, key=lambda pair: pair[0].value != "<<"):
                if not isinstance(key, yaml.ScalarNode):
                    raise self._document.error(key, "a key must be a plain word")
                yield key, value
        elif isinstance(node, yaml.ScalarNode) and re.fullmatch(r"\w+:\S+( \w+:\S+)*", node.value):
            for pair in node.value.split():  # `architecture:amd64`, which YAML reads as one word
                key, value = (yaml.ScalarNode("", text, node.start_mark) for text in pair.split(":", 1))
                yield key, value
        elif not _is_empty(node):
            inside = next(path for path in KEYS if path.startswith(section)).removeprefix(section)
            example = inside.lstrip(".").partition(".")[0]
            what = f"`{section}`" if section else "the file"
            raise self._document.error(node, f"{what} must hold keys, such as `{example}:`, one on each line")

    def _value(self, path: str, key: yaml.Node, node: yaml.Node) -> None:
        field, read, _ = KEYS[path]
        if _is_empty(node):
            return
        if read == "commands":
            value: object = self._steps(path, node)
        elif read == "arguments":
            value = self._assignments(path, node, r"[\w.-]+")
        elif read == "variables":
            value = self._assignments(path, node, VARIABLE_NAME)
        elif read == "volumes":
            value = volumes_in(self._document, node)
        elif read == "secrets":
            value = self._secrets(node)
        elif isinstance(node, yaml.ScalarNode):
            try:
                value = read(self._text(node).strip())
            except ValueError as error:
                raise self._document.error(node, f"{path}: {error}") from None
        else:
            raise self._document.error(node, f"`{path}` takes a single value, on the same line")
        if self._fields.get(field, value) != value:
            self._warn(line_of(key), f"`{path}` replaces what line {self._lines[field]} said")
        self._fields[field], self._lines[field] = value, line_of(key)

    def _steps(self, path: str, node: yaml.Node) -> tuple[Step, ...]:
        if not isinstance(node, yaml.SequenceNode):
            raise self._document.error(node, f"`{path}` is a list: start each command's line with a dash and a space")
        if len(node.value) > MAX_STEPS:
            raise self._document.error(node, f"there are more than {MAX_STEPS} commands; move some into a script")
        steps = (Step(text=self._command(item), line=line_of(item)) for item in node.value)
        return tuple(step for step in steps if step.text)

    def _assignments(self, path: str, node: yaml.Node, names: str) -> tuple[tuple[str, str], ...]:
        """As a mapping, or as Compose also takes them: a list of `NAME=value`."""
        variables = {}
        for item in node.value if isinstance(node, yaml.CollectionNode) else [node]:
            parts = item if isinstance(item, tuple) else [item]
            scalars = [self._text(part) for part in parts if isinstance(part, yaml.ScalarNode)]
            name, equals, value = "=".join(scalars).partition("=")
            if not equals:
                raise self._document.error(parts[0], f"`{path}` takes lines such as `NAME: value`")
            if not re.fullmatch(names, name):
                raise self._document.error(parts[0], f"{name[:80]!r} is no name; use letters, digits and _")
            variables[name] = value
        return tuple(variables.items())

    def _secrets(self, node: yaml.Node) -> tuple[str, ...]:
        """A wrong name is not quoted, since it may hold the value."""
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        for item in items:
            if not (isinstance(item, yaml.ScalarNode) and re.fullmatch(VARIABLE_NAME, item.value)):
                rule = "`secrets` lists names of letters, digits and _, as in `secrets: [HF_TOKEN]`"
                raise self._document.error(item, f"{rule}; `rai secret set NAME` gives one its value")
        return tuple(dict.fromkeys(item.value for item in items))

    def _command(self, node: yaml.Node) -> str:
        typed = self._document.as_typed(node)
        if not _QUOTES_CLOSED.fullmatch(typed) and "\n" not in typed:
            whole = typed + self._document.comment_after(node)
            if whole != typed and typed[0] not in "'\"" and _QUOTES_CLOSED.fullmatch(whole):
                return whole  # to YAML, `echo "Step #1"` ends in a comment
        if isinstance(node, yaml.ScalarNode) and not re.match("![^!]", typed):
            if not node.style and re.search(r"\n *-( |$)", typed):
                self._warn(line_of(node), "the next line's dash is indented further, so it joins this command")
            return self._text(node).strip()
        # To YAML, `echo Result: ok` is a mapping, `[ -f x ]` a list, and `! grep x` has a tag.
        if "\n" in typed or (isinstance(node, yaml.SequenceNode) and not node.flow_style):
            raise self._document.error(node, "this is not one command; check the indentation, or start it with `>-`")
        return typed

    def _text(self, node: yaml.ScalarNode) -> str:
        if re.search("[\0\ud800-\udfff]", node.value):
            raise self._document.error(node, "an escape here gives a NUL or half a character; use 'single quotes'")
        return str(node.value)

    def _warn(self, line: int, text: str) -> None:
        if len(self._warnings) < _MAX_WARNINGS:
            self._warnings.append(f"{self._document.name}, line {line}: {text}")


def _is_empty(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.value in ("", "~", "null", "Null", "NULL")


def _nearest(path: str) -> str:
    """A known key of the same name elsewhere, as when it is indented wrongly; else the closest spelling."""
    known = sorted(KEYS.keys() | _SECTIONS)
    namesakes = [other for other in known if other.rpartition(".")[2] == path.rpartition(".")[2]]
    return difflib.get_close_matches(path[:80], namesakes or known, n=1, cutoff=0)[0]

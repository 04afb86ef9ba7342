"""The values in an assignment's file. Each is refused with its line if it has the wrong shape."""

import contextlib
import difflib
import re
from collections.abc import Iterator, Sequence

import yaml

from rai_shared.spec import SpecError
from rai_shared.spec.document import Document


class Nodes:
    def __init__(self, document: Document) -> None:
        self.document = document

    def keys(self, node: yaml.Node, known: Sequence[str], needed: str | None = None) -> dict[str, yaml.Node]:
        """Those that have a value."""
        nodes: dict[str, yaml.Node] = {}
        for key, value in self.pairs(node):
            if (name := self.word(key).lower()) not in known:
                [nearest] = difflib.get_close_matches(name[:80], known, n=1, cutoff=0)
                raise self.error(key, f"there is no key {name[:80]!r} here; the nearest is {nearest!r}")
            if name in nodes:
                raise self.error(key, f"`{name}:` is there twice; remove one")
            if value.value not in ("", "~", "null", []):
                nodes[name] = value
        if needed and needed not in nodes:
            raise self.error(node, f"`{needed}:` is missing; add it")
        return nodes

    def pairs(self, node: yaml.Node) -> list[tuple[yaml.Node, yaml.Node]]:
        if isinstance(node, yaml.SequenceNode):
            raise self.error(node, "this is a list; write one set of `key: value` lines, without - or [ ]")
        if not isinstance(node, yaml.MappingNode):
            raise self.error(node, "write this as lines of `key: value`, with a space after each colon")
        return list(node.value)

    def items(self, node: yaml.Node) -> list[yaml.Node]:
        """A single one needs no brackets."""
        return list(node.value) if isinstance(node, yaml.SequenceNode) else [node]

    def choice(self, node: yaml.Node, *choices: str) -> str:
        if (word := self.word(node).lower()) not in choices:
            listed = f"{', '.join(choices[:-1])} or {choices[-1]}"
            raise self.error(node, f"{word[:80]!r} is not a choice here; write {listed}")
        return word

    def word(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode) or re.search("[\0\ud800-\udfff]", node.value):
            raise self.error(node, "this takes a single value; if it is one, put it in 'single quotes'")
        return str(node.value).strip()

    def error(self, node: yaml.Node, cause: str) -> SpecError:
        return self.document.error(node, cause)

    @contextlib.contextmanager
    def at(self, node: yaml.Node) -> Iterator[None]:
        """A ValueError is blamed on this node."""
        try:
            yield
        except ValueError as error:
            raise self.error(node, str(error)) from None

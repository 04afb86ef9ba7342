"""A spec's YAML as a bounded tree of nodes, which keep their text and line. No value is guessed at."""

import json
import re
from dataclasses import dataclass
from typing import Any

import yaml

from rai_shared.errors import Refusal
from rai_shared.units import KIB, size_text

MAX_SPEC_SIZE = 128 * KIB  # also with every alias written out
MAX_NESTING = 20
_HINTED_WIDTH = 500  # of a line; the patterns below are slow on a very long one
_COMMENT = re.compile(" +#.*")

# What is most often wrong on or just above the line where YAML gives up.
_HINTS = (
    ("^```", "remove the ``` that came along when the text was copied"),
    (r"^ *\t|^\s*-\t|:\t", "YAML takes no tabs here: use spaces"),
    ("[\u00a0\u200b]", "there is an invisible non-breaking space: retype the spaces on this line"),
    (r"^\s*[\w-]+:[^\s/]", "put a space after the colon"),
    (r"^\s*-[^\s-]", "put a space after the dash"),
    (r"^\s*- +(?:.*: |[\[{\"'*&%@`])", "if the command is as you meant it, put it in 'single quotes'"),
)


class SpecError(Refusal):
    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(422, f"{file}, line {line}: {cause}" if line else f"{file}: {cause}")


@dataclass(frozen=True)
class Document:
    name: str
    text: str
    root: yaml.Node | None

    def error(self, node: yaml.Node, cause: str) -> SpecError:
        return SpecError(self.name, line_of(node), cause)

    def as_typed(self, node: yaml.Node) -> str:
        last = node
        while isinstance(last, yaml.MappingNode) and not last.flow_style:
            last = last.value[-1][1]  # a block's own end lies past the comments that follow it
        return self.text[node.start_mark.index : last.end_mark.index].strip()

    def comment_after(self, node: yaml.Node) -> str:
        """With the spaces before it."""
        comment = _COMMENT.match(self.text, node.start_mark.index + len(self.as_typed(node)))
        return comment[0].rstrip() if comment else ""


def line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def parse(name: str, content: bytes) -> Document:
    if len(content) > MAX_SPEC_SIZE:
        raise SpecError(name, None, f"it is larger than {size_text(MAX_SPEC_SIZE)}; move commands into a script")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise SpecError(name, line, "this is not UTF-8 text; save the file as UTF-8") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Editors leave tabs on blank lines and at the ends of lines, where YAML would trip over them.
    text = "\n".join(line.rstrip(" \t") if line.rstrip(" ").endswith("\t") else line for line in text.split("\n"))
    try:
        return Document(name, text, yaml.compose(text, _BoundedLoader))
    except yaml.MarkedYAMLError as error:
        raise _explained(name, text, error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise SpecError(name, line, f"remove the control character U+{error.character:04X}") from None
    except (ValueError, OverflowError):
        raise SpecError(name, None, "a \\U escape in a quoted text names no character") from None


def _explained(name: str, text: str, error: yaml.MarkedYAMLError) -> SpecError:
    lines = text.split("\n")
    line = error.problem_mark.line if error.problem_mark else 0
    if error.context_mark and re.search("quoted scalar|flow|simple key", error.context or ""):
        line = error.context_mark.line  # where the thing that never ends began
    cause = " ".join(filter(None, [error.problem, error.context and f"({error.context})"]))
    if astray := re.match(r"( *)build_image: *(?:#.*)?\n\1(\w+):", "\n".join(lines[max(line - 2, 0) : line])):
        hint = f"indent `{astray[2]}:` as far as the line after it, so that it is inside `build_image:`"
        return SpecError(name, line + 1, f"{cause}. On line {line}, {hint}.")
    for suspect in (line, max(line - 1, 0)):
        for pattern, hint in _HINTS:
            if re.search(pattern, lines[min(suspect, len(lines) - 1)][:_HINTED_WIDTH]):
                return SpecError(name, line + 1, f"{cause}. On line {suspect + 1}, {hint}.")
    return SpecError(name, line + 1, f"{cause}. Check that this line and the one above are indented as they belong.")


class _BoundedLoader(yaml.BaseLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._nesting = 0
        self._expanded = 0
        self._weights: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise yaml.MarkedYAMLError(None, None, f"nested more than {MAX_NESTING} deep", event.start_mark)
        before = self._expanded
        node = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            self._expanded += self._weights.get(node, MAX_SPEC_SIZE + 1)  # unknown: it contains itself
        else:
            self._expanded += max(1, len(node.value)) if isinstance(node, yaml.ScalarNode) else 1
            self._weights[node] = self._expanded - before
        if self._expanded > MAX_SPEC_SIZE:
            cause = f"its aliases expand to more than {size_text(MAX_SPEC_SIZE)}"
            raise yaml.MarkedYAMLError(None, None, cause, event.start_mark)
        self._nesting -= 1
        return node
